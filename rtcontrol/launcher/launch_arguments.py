"""The launch files' arguments, and the command line that they stand for."""

import re
from dataclasses import dataclass

from rtcontrol.errors import UserError

_SWITCH_VALUES = {
    "true": True,
    "1": True,
    "yes": True,
    "on": True,
    "false": False,
    "0": False,
    "no": False,
    "off": False,
}


@dataclass(frozen=True)
class Argument:
    meaning: str
    flag: str = ""
    """Empty for the command's positional argument."""
    switch_on: bool | None = None
    """For a switch: the value at which its flag is given."""
    required: bool = False


_ROBOT = "a built-in's name, a robot file, or a Gymnasium id"
_COMMON = {
    "seed": Argument("the random seed", "--seed"),
    "delay": Argument("ticks between choosing an action and sending it", "--delay"),
    "namespace": Argument("the robot's ROS namespace", "--namespace"),
    "remap": Argument(
        "other names for the robot file's topics, apart by spaces: 'joint_states:=/arm/joints'", "--remap"
    ),
    "use_sim_time": Argument(
        "true follows another simulator's /clock", "--set=use_sim_time=true", switch_on=True
    ),
    "view": Argument("true shows the simulator in a window", "--view", switch_on=True),
    "set": Argument("changes to keys, apart by spaces: 'algo.lr=1e-3 latency_ms=[0, 40]'", "--set"),
}
_ARM = Argument("true arms a real robot without waiting for `rtcontrol arm`", "--arm", switch_on=True)

ARGUMENTS = {
    "train": {
        "robot": Argument(f"{_ROBOT} (pendulum)"),
        "algo": Argument("the algorithm, as `rtcontrol train --help` lists them", "--algo"),
        "steps": Argument("steps to record in all (10000)", "--steps"),
        "out": Argument("the run folder (a new one in runs/)", "--out"),
        "sim": Argument("false trains a real robot", "--no-sim", switch_on=False),
        "arm": _ARM,
        "learner": Argument("HOST:PORT of `rtcontrol learn`, to run only the robot's half", "--learner"),
        "keys": Argument("the robot's keys, from `rtcontrol keygen`", "--keys"),
        "insecure": Argument(
            "true allows a learner beyond loopback without keys", "--insecure", switch_on=True
        ),
        "resume": Argument("true goes on with the run in `out`", "--resume", switch_on=True),
        "init_from": Argument("a run whose networks to start from", "--init-from"),
        "demos": Argument(
            "demonstrations: a run folder, a Minari dataset, or an HDF5 or .npz file", "--demos"
        ),
        "device": Argument("the learner's torch device", "--device"),
        "robots": Argument("how many simulated robots", "--robots"),
        **_COMMON,
    },
    "deploy": {
        "policy": Argument("an .onnx or .pt file, a run folder, or a built-in's name", required=True),
        "robot": Argument(_ROBOT, "--robot"),
        "sim": Argument("true starts the simulator in place of the robot", "--sim", switch_on=True),
        "shadow": Argument("true publishes no command", "--shadow", switch_on=True),
        "arm": _ARM,
        "record": Argument("a new run folder to log into", "--record"),
        "steps": Argument("end after this many steps", "--steps"),
        **_COMMON,
    },
    "sim": {"robot": Argument(f"{_ROBOT} (pendulum)"), **_COMMON},
}


def command_line(command: str, values: dict[str, str]) -> list[str]:
    """An empty value leaves the command's own default."""
    words = [command]
    positional = []
    for name, value in values.items():
        argument = ARGUMENTS[command][name]
        if not value:
            continue
        if not argument.flag:
            positional = ["--", value]
        elif argument.switch_on is not None:
            if value.lower() not in _SWITCH_VALUES:
                raise UserError(f"{name}:= takes true or false, not '{value}'")
            words += [argument.flag] * (_SWITCH_VALUES[value.lower()] == argument.switch_on)
        elif name == "set":  # split only before the next KEY=, as a value may hold spaces and commas
            words += [f"--set={change}" for change in re.split(r"[\s,;]+(?=[\w./~-]+=)", value.strip())]
        elif name == "remap":
            words += [f"--remap={rule}" for rule in value.replace(",", " ").split()]
        else:
            words.append(f"{argument.flag}={value}")
    return words + positional
