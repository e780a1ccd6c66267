"""`rtcontrol identify`."""

import os
import shutil
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from rich.progress import Progress

from rtcontrol.catalog import find_robot, robot_file_of
from rtcontrol.cli.printing import command, say, warn
from rtcontrol.config.loading import parse_assignments
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.runs.files import write_output

if TYPE_CHECKING:
    from rtcontrol.identification.result import Fit


def run(args: Namespace) -> None:
    require("sim", "identification", only="mujoco")
    require("report", "the report of a fit")
    from rtcontrol.identification.fitted_robot import fitted_robot
    from rtcontrol.identification.fitted_scene import fitted_scene
    from rtcontrol.identification.procedure import identify, refuse_unless_better
    from rtcontrol.report.fit_page import fit_page

    out: Path = args.out
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already exists, and is never overwritten: choose another --out")
    if not os.access(next(one for one in (out, *out.parents) if one.exists()), os.W_OK):
        raise UserError(f"cannot write {out}: choose another --out")  # now, and not after the fit
    changes = parse_assignments(args.set)
    description = find_robot(args.robot, changes)
    given = robot_file_of(args.robot)
    if given is None:
        raise UserError(f"{args.robot} is a Gymnasium environment: name a robot file that has a sim.scene")
    notices = []

    def notify(text: str) -> None:
        notices.append(text)
        warn(text)

    with Progress(transient=True) as bar:
        task = bar.add_task("fitting", total=1)
        fit = identify(args.runs, description, notify, lambda share: bar.advance(task, share))
    refuse_unless_better(fit)

    scene = fitted_scene(fit)
    files = {f"scene/{name}": data for name, data in scene.files.items()}
    files["report.html"] = fit_page(fit, notices).encode()
    files["robot.yaml"] = fitted_robot(fit, given, changes, out, f"scene/{scene.entry}").encode()
    _write(out, files)
    _summarize(fit, out)


def _write(out: Path, files: dict[str, bytes]) -> None:
    """All of them or none."""
    try:
        for name, data in files.items():
            write_output(out / name, data)
    except UserError:
        shutil.rmtree(out, ignore_errors=True)
        raise


def _summarize(fit: "Fit", out: Path) -> None:
    say(
        f"fitted to {fit.fitted_seconds:.0f} s of motion. On another {fit.held_out.seconds:.0f} s, the error of"
    )
    for source, errors in fit.errors().items():
        say(f"  {source} goes from {errors.before:.3g} to {errors.after:.3g}")
    if fit.latency.is_determined:
        say(f"latency: {fit.latency.value * 1000:.1f} ± {fit.latency.deviation * 1000:.1f} ms")
    if undetermined := fit.undetermined():
        say("the logs do not determine these, which keep their nominal values:")
        for entry in undetermined:
            say(f"  {entry}")
    say(f"wrote {out / 'robot.yaml'} and {out / 'report.html'}")
    robot = find_robot(str(out / "robot.yaml"), {}).robot
    words = ["train", out / "robot.yaml", "--lockstep"]
    if robot.past_actions < robot.actions_in_flight:
        say(
            "the latency keeps more actions in flight than the contract shows a policy. A new one should see them all"
        )
        words += ["--set", f"action_history={robot.actions_in_flight}"]
    say(f"train on it: {command(*words)}")
