"""Every command's arguments. It imports nothing heavy, so that `--help` answers at once."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from rtcontrol import __version__
from rtcontrol.launcher.run_commands import RUN_COMMANDS, RunCommand
from rtcontrol.launcher.run_options import OPTIONS, RunOptions, Takes, flag

_OPERATOR_COMMANDS = {
    "arm": "let the policy drive, blending in from the measured pose",
    "disarm": "send the stop command and let go of the robot",
    "stop": "e-stop: send the stop command, and stay stopped until `clear`",
    "clear": "leave a stop for the disarmed state",
    "pause": "stop the robot and keep the run, as for a battery change",
    "proceed": "go on after a pause, or after the reset's prompt",
}
_MODULES = {"eval": "evaluate", "mark": "operate", "switch": "operate"} | dict.fromkeys(
    _OPERATOR_COMMANDS, "operate"
)
"""The module of `cli` that runs a command, where it has another name."""


def build_parser(is_first_reading: bool = False) -> ArgumentParser:
    """In a first reading ROBOT or POLICY may stay empty, since ROS parameters have not had their say."""
    parser = ArgumentParser(prog="rtcontrol", description="Real-time robot learning and control on ROS 2.")
    parser.add_argument("--version", action="version", version=f"rtcontrol {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in RUN_COMMANDS.items():
        _add_run_command(commands, name, command, is_first_reading)
    _add_setup_commands(commands)
    _add_run_folder_commands(commands)
    _add_operator_commands(commands)
    return parser


def typed(args: Namespace) -> RunOptions | Namespace:
    """What a command's `run` takes. The few arguments of a command that starts no run stay as parsed."""
    if args.command not in RUN_COMMANDS:
        return args
    return RunOptions(**{name: getattr(args, name) for name in RUN_COMMANDS[args.command].options})


def _add_command(commands: Any, name: str, job: str, example: str) -> ArgumentParser:
    epilog = f"example: rtcontrol {name} {example}"
    # No abbreviations: one that works today would break when a later release adds a flag.
    parser = commands.add_parser(name, help=job, description=job, epilog=epilog, allow_abbrev=False)
    # As from Python 3.14 on: `-0.5,0,0` is a value, and not an unknown flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.set_defaults(module=_MODULES.get(name, name))
    return parser


def _add_option(parser: ArgumentParser, name: str, meaning: str) -> None:
    option = OPTIONS[name]
    value: dict[str, Any] = {"type": option.parse, "metavar": option.metavar}
    match option.takes:
        case Takes.NOTHING:
            parser.add_argument(flag(name), action="store_true", help=meaning)
        case Takes.ONE:
            parser.add_argument(flag(name), **value, help=meaning)
        case Takes.ONE_EACH_TIME:
            parser.add_argument(flag(name), action="append", **value, help=f"{meaning} (repeatable)")
        case Takes.SEVERAL:
            parser.add_argument(flag(name), action="extend", nargs="+", **value, help=meaning)
    parser.set_defaults(**{name: getattr(RunOptions(), name)})


def _add_run_command(commands: Any, name: str, command: RunCommand, is_first_reading: bool) -> None:
    parser = _add_command(commands, name, command.job, command.example)
    is_required = command.needs_positional and not is_first_reading
    count: dict[str, Any] = {} if is_required else {"nargs": "?", "default": ""}
    subject = command.positional
    parser.add_argument(subject, **count, metavar=OPTIONS[subject].metavar, help=command.meaning(subject))
    for option in command.flags:
        _add_option(parser, option, command.meaning(option))
    parser.set_defaults(**command.defaults)
    if is_first_reading:
        parser.set_defaults(**{subject: ""})


def _add_setup_commands(commands: Any) -> None:
    init = _add_command(
        commands, "init", "write a robot file and a task to fill in", "my_arm --urdf arm.urdf"
    )
    init.add_argument(
        "name", type=Path, metavar="NAME", help="the folder to write robot.yaml and task.py into"
    )
    add_source = init.add_mutually_exclusive_group().add_argument
    add_source("--urdf", type=Path, metavar="FILE", help="take joints and limits from a URDF")
    add_source(
        "--mjcf", type=Path, metavar="FILE", help="take them from a MuJoCo scene, which then is the simulator"
    )
    add_source(
        "--from-graph", action="store_true", help="take sensors, controller and limits from the running robot"
    )
    init.add_argument(
        "--tool",
        metavar="SITE",
        help="make the action a step of this site or body of the scene, or link of the URDF, and the task to "
        "reach a goal with it",
    )
    init.add_argument(
        "--export",
        type=Path,
        metavar="PATH",
        help="describe a policy that was trained elsewhere, from its export's folder, YAML or ONNX file. "
        "NAME is then also a POLICY",
    )
    _add_option(init, "set", "with --export: give a key of the robot file that the export lacks")
    init.add_argument(
        "--interface",
        choices=["position", "velocity", "effort"],
        help="what the controller takes, where that is not found",
    )
    init.add_argument(
        "--controller",
        metavar="NAME",
        help="with --from-graph: command this ros2_control controller, and not the active one",
    )
    _add_option(init, "namespace", OPTIONS["namespace"].meaning)

    add = _add_command(commands, "keygen", "make keys for a learner and a robot", "--out keys").add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the folder to write the keys into")
    add("--robot", default="robot", metavar="NAME", help="add another robot's keys to DIR under this name")


def _seconds(text: str) -> float:
    if not 0 <= float(text) <= 3600:
        raise ArgumentTypeError(f"should be from 0 to 3600 seconds, not '{text}'")
    return float(text)


def _add_run_folder_commands(commands: Any) -> None:
    job = "write one HTML page about runs"
    add = _add_command(commands, "report", job, "runs/first runs/second --out both.html").add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="a run folder: finished, live or killed")
    add("--out", type=Path, metavar="FILE", help="the page (default: report.html in the first run's folder)")

    job = "write a run's policy, or its steps"
    add = _add_command(commands, "export", job, "runs/first --out policy.onnx").add_argument
    add("run", type=Path, metavar="RUN", help="a run folder")
    add("--out", type=Path, required=True, metavar="FILE", help="ending in .onnx, or in .pt for TorchScript")
    add(
        "--format",
        choices=["minari", "lerobot"],
        help="write the steps as a Minari or a LeRobot dataset, into the folder --out",
    )

    job = "learn to see success, from episodes that were marked or that the task judged"
    add = _add_command(commands, "detector", job, "runs/demos runs/misses --out lifted.onnx").add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="a run folder with camera frames")
    add("--out", type=Path, required=True, metavar="FILE", help="ending in .onnx")
    add("--camera", action="append", metavar="NAME", help="look only through this camera (repeatable)")
    add(
        "--unsure",
        type=_seconds,
        metavar="SECONDS",
        help="for how long before its end a success may already look like one (default: 0 where a task "
        "ended it, and otherwise 1)",
    )

    job = "fit a robot's simulation to logs of its motion"
    identify = _add_command(commands, "identify", job, "runs/test --robot my_robot.yaml --out fitted")
    add = identify.add_argument
    add("runs", nargs="+", metavar="RUN", help="a run folder, best from `record --excite`, or a ROS 2 bag")
    add(
        "--robot",
        required=True,
        metavar="ROBOT",
        help="a built-in's name, or a robot file that has a sim.scene",
    )
    add("--out", type=Path, required=True, metavar="FOLDER", help="for robot.yaml, its scene and report.html")
    _add_option(identify, "set", "change a key of the robot file, in the fitted one too")

    job = "finish the logs that a kill or damage left unreadable to other tools"
    add = _add_command(commands, "repair", job, "runs/trip").add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="a run folder that no rtcontrol is using")


def _add_operator_commands(commands: Any) -> None:
    parsers = [
        _add_command(commands, name, job, "--namespace /left_arm") for name, job in _OPERATOR_COMMANDS.items()
    ]
    mark = _add_command(commands, "mark", "end the episode that is being logged, with a verdict", "success")
    mark.add_argument("outcome", choices=["success", "failure", "discard"], help="how the episode went")
    for parser in (*parsers, mark):
        _add_option(parser, "namespace", OPTIONS["namespace"].meaning)
        _add_option(
            parser, "shadow", "address a `deploy --shadow` or a `record --listen`, and not the live robot"
        )
    switch = _add_command(
        commands, "switch", "change to another of the robot file's policies or poses", "stand"
    )
    switch.add_argument("name", metavar="NAME", help="one of the robot file's `modes`")
    _add_option(switch, "namespace", OPTIONS["namespace"].meaning)
