"""Bringing `--demos` or `--offline` into a run."""

from rich.markup import escape
from rich.progress import Progress

from rtcontrol.cli.printing import say, warn
from rtcontrol.config.description import Description
from rtcontrol.errors import UserError, printable
from rtcontrol.runs.datasets import gather
from rtcontrol.runs.folder import RunFolder, RunSettings


def bring_in(run: RunFolder, description: Description, settings: RunSettings) -> None:
    if not settings.data or run.data_file.exists():
        return
    with Progress(transient=True) as bar:
        task = bar.add_task("", total=1)

        def show(name: str, share: float) -> None:
            bar.update(task, completed=share, description=f"reading {escape(printable(name))}")

        try:
            steps = gather(settings.data, description, run.data_file, warn, show)
        except OSError as error:
            raise UserError(f"cannot copy the data into {run.path}: {error.strerror}") from None
    say(f"read {steps:,} steps")
