"""Every command's arguments. It imports nothing heavy, so that `--help` answers at once."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtcontrol import __version__

_ALGORITHMS = "dcac, crossq, sac, rtac, td3, ddpg, dqn, ppo, history-sac or diffusion-ql"
_ROBOT = "a built-in's name, a robot file, or a Gymnasium id"
_POLICY = "an .onnx or .pt file, a run folder, or a built-in's name"
_TO_A_SHADOW = "address a `deploy --shadow` or a `record --listen`, and not the live robot"
_DATA_KINDS = "run folders, Minari datasets, or HDF5 or .npz files"
_DATA: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "DATA"}


def _whole(lowest: int, highest: int = 2**53) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            number = float(text)
        except ValueError:
            number = lowest - 1
        if not lowest <= number <= highest or number % 1:
            most = f"to {highest}" if highest < 2**53 else "up"
            raise argparse.ArgumentTypeError(f"should be a whole number from {lowest} {most}, not '{text}'")
        return int(number)

    return parse


def _rule(text: str) -> tuple[str, str]:
    old, arrow, new = text.partition(":=")
    if not (old and arrow and new):
        raise argparse.ArgumentTypeError(f"should be FROM:=TO, not '{text}'")
    return old, new


_OPTIONS: dict[str, dict[str, Any]] = {
    "--set": {
        "action": "append",
        "default": [],
        "metavar": "KEY=VALUE",
        "help": "change a key of the robot file or the algorithm (repeatable)",
    },
    "--delay": {
        "type": _whole(0, 1000),
        "metavar": "N",
        "help": "ticks between choosing an action and sending it",
    },
    "--robot": {"help": f"{_ROBOT} (default: the one that the policy brings)"},
    "--algo": {
        "metavar": "A",
        "help": f"{_ALGORITHMS} (default: the robot file's, or one that fits)",
    },
    "--seed": {"type": _whole(0, 2**32), "metavar": "S", "help": "default: 0"},
    "--out": {"type": Path, "metavar": "RUN", "help": "the run folder (default: a new one in runs/)"},
    "--resume": {"action": "store_true", "help": "go on with the run in --out"},
    "--init-from": {"type": Path, "metavar": "RUN", "help": "start from this run's networks"},
    "--demos": {**_DATA, "help": f"learn from these demonstrations too: {_DATA_KINDS}"},
    "--device": {"help": "the learner's torch device, such as cpu or cuda:1 (default: CUDA where present)"},
    "--keys": {"type": Path, "metavar": "DIR", "help": "this side's keys, from `rtcontrol keygen`"},
    "--insecure": {"action": "store_true", "help": "allow an address beyond loopback without keys"},
    "--namespace": {"default": "", "help": "the robot's ROS namespace"},
    "--remap": {
        "action": "append",
        "type": _rule,
        "metavar": "FROM:=TO",
        "help": "use another name for one of the robot file's topics or services (repeatable)",
    },
    "--arm": {"action": "store_true", "help": "arm a real robot without waiting for `rtcontrol arm`"},
    "--view": {"action": "store_true", "help": "show the simulator in a window"},
}
_LEARNING = (
    "--algo",
    "--seed",
    "--out",
    "--resume",
    "--init-from",
    "--demos",
    "--device",
    "--keys",
    "--insecure",
)
_CHANGES = ("--delay", "--set")
_NAMES = ("--namespace", "--remap")

_OPERATOR_COMMANDS = {
    "arm": "let the policy drive, blending in from the measured pose",
    "disarm": "send the stop command and let go of the robot",
    "stop": "e-stop: send the stop command, and stay stopped until `clear`",
    "clear": "leave a stop for the disarmed state",
    "pause": "stop the robot and keep the run, as for a battery change",
    "proceed": "go on after a pause, or after the reset's prompt",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rtcontrol", description="Real-time robot learning and control on ROS 2."
    )
    parser.add_argument("--version", action="version", version=f"rtcontrol {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, job: str, example: str, *options: str, module: str = "") -> Callable[..., Any]:
        epilog = f"example: rtcontrol {name} {example}"
        # No abbreviations: one that works today would break when a later release adds a flag.
        sub = commands.add_parser(name, help=job, description=job, epilog=epilog, allow_abbrev=False)
        sub.set_defaults(module=module or name)
        for option in options:
            sub.add_argument(option, **_OPTIONS[option])
        return sub.add_argument

    job = "train a robot in real time, or in lockstep"
    add = command("train", job, "pendulum --steps 9000", *_LEARNING, *_CHANGES, *_NAMES, "--arm", "--view")
    add("robot", nargs="?", metavar="ROBOT", help=f"{_ROBOT} (default: pendulum)")
    add("--steps", type=_whole(1), metavar="N", help="steps to record in all (default: 10000)")
    add("--lockstep", action="store_true", help="one process, no ROS, as fast as it can")
    add("--no-sim", action="store_true", help="train a real robot: start no simulator")
    add("--learner", metavar="ADDRESS", help="run only the robot's half, with `rtcontrol learn` at HOST:PORT")
    add("--robots", type=_whole(1, 64), metavar="N", help="how many simulated robots (default: 1)")

    add = command("learn", "run the learner alone", "pendulum --out runs/learner", *_LEARNING, *_CHANGES)
    add("robot", nargs="?", metavar="ROBOT", help=f"{_ROBOT} (may be left out with --resume)")
    add("--bind", metavar="ADDRESS", help="HOST:PORT to listen on (default: 127.0.0.1:5755)")
    add("--offline", **_DATA, help=f"learn from these alone, with no robot: {_DATA_KINDS}")
    add("--updates", type=_whole(1), metavar="N", help="with --offline, how many to make in all")

    job = "score a policy in simulation, without noise"
    add = command(
        "eval", job, "pendulum --episodes 20", "--robot", "--seed", "--view", *_CHANGES, module="evaluate"
    )
    add("policy", metavar="POLICY", help=_POLICY)
    add("--episodes", type=_whole(1), default=10, metavar="N", help="default: 10")
    add("--json", action="store_true", help="print mean_return and returns as JSON")
    add("--delay-sweep", action="store_true", help="score it again with more and more latency")
    add("--video", type=Path, metavar="FILE", help="film the episodes into an .mp4, .webm or .gif")

    add = command("report", "write one HTML page about runs", "runs/first runs/second --out both.html")
    add("runs", type=Path, nargs="+", metavar="RUN")
    add("--out", type=Path, metavar="FILE", help="default: report.html in the first run's folder")

    add = command("export", "write a run's policy, or its steps", "runs/first --out policy.onnx")
    add("run", type=Path, metavar="RUN")
    add("--out", type=Path, required=True, metavar="FILE", help="ending in .onnx, or in .pt for TorchScript")
    add("--format", choices=["minari"], help="write the steps as a Minari dataset, into the folder --out")

    add = command("repair", "finish the log of a run that was killed, for other tools", "runs/first")
    add("runs", type=Path, nargs="+", metavar="RUN")

    job = "log a person, another controller or a policy driving a robot"
    options: tuple[str, ...] = ("--out", "--arm", *_NAMES, "--seed", "--view", *_CHANGES)
    add = command("record", job, "my_robot.yaml --out runs/demos", *options)
    add("robot", metavar="ROBOT", help=_ROBOT)
    add("--sim", action="store_true", help="start the simulator in place of the robot")
    add("--listen", action="store_true", help="log what another controller commands, and send nothing")
    add("--policy", metavar="POLICY", help=f"with --lockstep, {_POLICY}")
    add("--lockstep", action="store_true", help="record --policy in simulation, without ROS")
    add(
        "--episodes",
        type=_whole(1),
        metavar="N",
        help="end after this many (default: at Ctrl-C, or 10 in lockstep)",
    )
    add("--steps", type=_whole(1), metavar="N", help="end after this many steps")

    add = command(
        "mark",
        "end the episode that is being logged, with a verdict",
        "success",
        "--namespace",
        module="operate",
    )
    add("outcome", choices=["success", "failure", "discard"])
    add("--shadow", action="store_true", help=_TO_A_SHADOW)

    options = ("--robot", "--arm", *_NAMES, "--seed", "--view", *_CHANGES)
    add = command("deploy", "run a policy on a robot, with a watchdog", "pendulum --sim", *options)
    add("policy", metavar="POLICY", help=_POLICY)
    add("--sim", action="store_true", help="start the simulator in place of the robot")
    add("--shadow", action="store_true", help="compute and log, but publish no command")
    add("--record", type=Path, metavar="RUN", help="log every step into this new run folder")
    add("--steps", type=_whole(1), metavar="N", help="end after this many steps (default: at Ctrl-C)")

    job = "run the simulator alone, on the robot's own topics"
    add = command("sim", job, "pendulum --view", "--seed", *_NAMES, "--view", *_CHANGES)
    add("robot", nargs="?", default="pendulum", metavar="ROBOT", help=f"{_ROBOT} (default: pendulum)")

    for name, job in _OPERATOR_COMMANDS.items():
        add = command(name, job, "--namespace /left_arm", "--namespace", module="operate")
        add("--shadow", action="store_true", help=_TO_A_SHADOW)

    job = "write a robot file and a task to fill in"
    add = command("init", job, "my_arm --urdf arm.urdf", "--namespace")
    add("name", type=Path, metavar="NAME", help="the folder to write robot.yaml and task.py into")
    add(
        "--interface",
        choices=["position", "velocity", "effort"],
        help="what the controller takes, where that is not found",
    )
    add_source = commands.choices["init"].add_mutually_exclusive_group().add_argument
    add_source("--urdf", type=Path, metavar="FILE", help="take joints and limits from a URDF")
    add_source(
        "--mjcf", type=Path, metavar="FILE", help="take them from a MuJoCo scene, which then is the simulator"
    )
    add_source(
        "--from-graph", action="store_true", help="take sensors, controller and limits from the running robot"
    )

    job = "check the install and the live robot, and send no command"
    add = command(
        "doctor", job, "my_arm/robot.yaml --policy policy.onnx", *_NAMES, *_CHANGES, "--keys", "--insecure"
    )
    add(
        "robot",
        nargs="?",
        metavar="ROBOT",
        help=f"{_ROBOT} (default: the policy's, or else only the install)",
    )
    add("--policy", metavar="POLICY", help=_POLICY)
    add("--learner", metavar="ADDRESS", help="also try the `rtcontrol learn` at HOST:PORT")
    add("--json", action="store_true", help="print safe and findings as JSON")

    add = command("keygen", "make keys for a learner and a robot", "--out keys")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--robot", default="robot", metavar="NAME", help="add another robot's keys to DIR under this name")
    return parser
