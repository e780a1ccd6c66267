"""A run's options as launch arguments and ROS parameters, and the command line that they stand for."""

import re
from dataclasses import dataclass

from rtcontrol.errors import UserError
from rtcontrol.launcher.run_commands import RUN_COMMANDS, RunCommand
from rtcontrol.launcher.run_options import OPTIONS, ROS_SWITCHES, Takes, flag

_TRUE = ("true", "1", "yes", "on")
_FALSE = ("false", "0", "no", "off")


@dataclass(frozen=True)
class Argument:
    name: str
    meaning: str
    flag: str = ""
    """Empty for the command's positional argument."""
    switch_on: bool | None = None
    """For a switch: the value at which its flag is given."""
    separator: str | None = None
    required: bool = False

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
        return Argument(name, meaning, required=command.needs_positional)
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


def command_line(command: str, values: dict[str, str]) -> list[str]:
    flags: list[str] = []
    positional: list[str] = []
    for name, value in values.items():
        argument = ARGUMENTS[command][name]
        (flags if argument.flag else positional).extend(argument.words(value))
    return [command, *flags, "--", *positional] if positional else [command, *flags]
