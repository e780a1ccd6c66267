"""What a command has its monitor show."""

from typing import Any

from rtcontrol.cli.printing import SCREEN
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.launcher.monitor import Line, MonitorConfig
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.runs.folder import RunFolder


def monitor_config(
    args: RunOptions, robots: list[NodeConfig], learner_run: RunFolder | None = None, has_policy: bool = True
) -> MonitorConfig:
    """`learner_run` is the run's folder if its learner runs here."""
    # A dump serves as a parameter file, so it holds no option that would arm a robot or write into this run.
    parameters: dict[str, Any] = {"robot": args.robot or None, "seed": args.seed, "steps": args.steps}
    parameters["algo"] = None
    if learner_run:
        settings = learner_run.settings()
        parameters["algo"] = {"name": settings.algorithm} | settings.algo
    return MonitorConfig(
        robots=robots,
        has_policy=has_policy,
        parameters=parameters,
        least_level=int(SCREEN.least_level),
        earlier_lines=[Line(level=int(line.level), text=str(line)) for line in SCREEN.lines],
    )
