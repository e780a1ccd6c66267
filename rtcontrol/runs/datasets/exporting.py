"""What the writers of datasets share."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from rtcontrol.config.description import Description
from rtcontrol.control.step import Records
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.blocks import unbroken
from rtcontrol.runs.datasets.run_folders import read_run
from rtcontrol.runs.folder import RunFolder


@contextlib.contextmanager
def whole_folder(folder: Path) -> Iterator[Path]:
    """Write into what it gives. The folder appears only once it is whole."""
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        partial.replace(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def episodes_of(run: RunFolder, description: Description, notify: Callable[[str], None]) -> Iterator[Records]:
    """Each unbroken run of learnable steps. Raises UserError if there is none."""
    kept = 0
    left_out = 0
    for _, records, _ in read_run(run, description, notify):
        kept += int(records["learnable"].sum())
        left_out += int((~records["learnable"]).sum())
        yield from unbroken(records)
    if not kept:
        raise UserError(f"{run.path} holds no step that can be learned from")
    if left_out:
        notify(f"left out {left_out:,} of the steps, which cannot be learned from, as while blending in")
