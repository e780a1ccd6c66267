"""Draw the pictures of sim-to-real.md: `python docs/make_fit_pictures.py`."""

import io
import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

DOCS = Path(__file__).parent
sys.path.append(str(DOCS.parent / "benchmarks"))

from common import scratch  # noqa: E402

from real_robots import record, write_real  # noqa: E402

from rtcontrol.catalog import find_robot  # noqa: E402
from rtcontrol.identification.procedure import identify  # noqa: E402
from rtcontrol.identification.run_takes import run_takes  # noqa: E402
from rtcontrol.report import charts  # noqa: E402
from rtcontrol.report.fit_page import motion  # noqa: E402
from rtcontrol.runs.folder import RunFolder  # noqa: E402

SEED = 3
SECONDS = 20


def commands(runs: dict[str, Path]) -> Figure:
    """The first command of each."""
    figure, plots = charts.panels(len(runs), len(runs), 1.9)
    for (name, run), plot in zip(runs.items(), plots, strict=True):
        robot = find_robot(name, {})
        take = next(run_takes(RunFolder(run), robot, print))
        is_shown = take.command_times < SECONDS
        plot.plot(take.command_times[is_shown], take.commands[is_shown, 0], linewidth=0.9)
        interface = robot.actions.parts[0].spec.interface
        plot.set(title=f"{name}: the {interface} command of {robot.actions.joints[0]}", xlabel="seconds")
    return figure


def save(figure: Figure, name: str) -> None:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=90)
    picture = Image.open(data).convert("RGB").quantize(48, Image.Quantize.FASTOCTREE)
    picture.save(DOCS / name, optimize=True)


def main() -> None:
    with scratch() as folder, charts.style():
        runs = {}
        for name in "pendulum", "quadruped":
            runs[name] = record(name, write_real(name, SEED, folder / name), SEED, folder / f"{name}-run")
            fit = identify([str(runs[name])], find_robot(name, {}), print)
            save(motion(fit, fit.signals.columns("joints.position")[:3]), f"fit-{name}.png")
        save(commands(runs), "test-motions.png")


if __name__ == "__main__":
    main()
