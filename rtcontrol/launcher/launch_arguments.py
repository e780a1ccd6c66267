"""A run's options as launch arguments and ROS parameters, and the command line that they stand for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rtcontrol.errors import UserError
from rtcontrol.launcher.run_commands import RUN_COMMANDS, RunCommand
from rtcontrol.launcher.run_options import OPTIONS, ROS_SWITCHES, Takes, flag, joined_namespace

_TRUE = ("true", "1", "yes", "on")
_FALSE = ("false", "0", "no", "off")

# Under --ros-args, like -p and --params-file. What a launch file sets for a whole group may be for other nodes.
GROUP_PARAMETER = "--group-param"
GROUP_PARAMETER_FILE = "--group-params-file"


@dataclass(frozen=True)
class Argument:
    name: str
    meaning: str
    flag: str = ""
    """Empty for the command's positional argument."""
    switch_on: bool | None = None
    """For a switch: the value at which its flag is given."""
    separator: str | None = None

    def words(self, value: str) -> list[str]:
        """An empty value leaves the command's own default."""
        if not value:
            return []
        if not self.flag:
            return [value]
        if self.switch_on is not None:
            if value.lower() not in _TRUE + _FALSE:
                raise UserError(f"{self.name}:= takes true or false, not '{value}'")
            return [self.flag] if (value.lower() in _TRUE) == self.switch_on else []
        values = re.split(self.separator, value.strip()) if self.separator else [value]
        return [f"{self.flag}={one}" for one in values if one]


def _argument(command: RunCommand, name: str) -> Argument:
    option = OPTIONS[name]
    meaning = re.sub(r"--([\w-]+)", r"`\1`", command.meaning(name))  # others are no flags here
    if name == command.positional:
        return Argument(name, meaning)
    if option.takes is Takes.NOTHING:
        switch_on = not name.startswith("no_")  # --no-sim is sim:=false
        meaning = f"{str(switch_on).lower()} to {meaning}"
        return Argument(name.removeprefix("no_"), meaning, flag(name), switch_on)
    if option.separator:
        meaning += f": one {option.metavar}, or several with spaces between them"
    return Argument(name, meaning, flag(name), separator=option.separator)


def _arguments(command: RunCommand) -> dict[str, Argument]:
    arguments = [_argument(command, name) for name in command.options if OPTIONS[name].in_launch_files]
    for key, meaning in ROS_SWITCHES.items():  # before `set`, which then has the last word
        arguments.insert(1, Argument(key, f"true to {meaning}", f"--set={key}=true", switch_on=True))
    return {argument.name: argument for argument in arguments}


ARGUMENTS = {name: _arguments(command) for name, command in RUN_COMMANDS.items()}


def command_line(command: str, configurations: Mapping[str, Any]) -> list[str]:
    """From launch's configurations: our arguments, and what launch_ros keeps there for the nodes of a group."""
    flags: list[str] = []
    positional: list[str] = []
    ros_args = _group_arguments(configurations)
    if file := configurations.get("params_file"):
        ros_args += ["--params-file", file]
    for name, argument in ARGUMENTS[command].items():
        value = configurations.get(name, "")
        words = argument.words(value)
        if argument.switch_on is not None and value and not words:
            ros_args += ["-p", f"{name}:={value}"]  # no flag would undo what a parameter file says
        elif name != "namespace":
            (flags if argument.flag else positional).extend(words)
    if namespace := joined_namespace(
        configurations.get("ros_namespace", ""), configurations.get("namespace", "")
    ):
        ros_args += ["-r", f"__ns:={namespace}"]
    return [
        command,
        *flags,
        *(["--ros-args", *ros_args, "--"] if ros_args else []),
        *(["--", *positional] if positional else []),
    ]


def _group_arguments(configurations: Mapping[str, Any]) -> list[str]:
    """From SetParameter, SetParametersFromFile and SetRemap."""
    words: list[str] = []
    for entry in configurations.get("global_params", ()):
        is_file = isinstance(entry, str)
        words += [GROUP_PARAMETER_FILE, entry] if is_file else [GROUP_PARAMETER, _rule(*entry)]
    for old, new in configurations.get("ros_remaps", ()):
        if re.fullmatch(r"[\w/]+", old + new):  # a private name or one node's rule cannot be a robot file's
            words += ["-r", f"{old}:={new}"]
    return words


def _rule(name: str, value: Any) -> str:
    return f"{name}:={list(value) if isinstance(value, tuple) else value}"
