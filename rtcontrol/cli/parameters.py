"""Which ROS parameters a command has, and the flags that they stand for."""

import difflib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rtcontrol.config.loading import TEXT_KEYS, Values
from rtcontrol.config.parameter_file import Section, read_sections
from rtcontrol.config.ros_parameters import as_assignments
from rtcontrol.config.schema import Robot
from rtcontrol.config.yaml_text import parse_yaml
from rtcontrol.errors import UserError, unknown
from rtcontrol.launcher.launch_arguments import ARGUMENTS
from rtcontrol.launcher.run_options import OPTIONS, Takes

_OPTION_NAMES = {name for arguments in ARGUMENTS.values() for name in arguments}
_KEYS = set(Robot.model_fields)
_NAMES = _OPTION_NAMES | _KEYS
_SET_ON_EVERY_NODE = {"qos_overrides", "robot_description", "start_type_description_service"}
"""What ROS or a robot's launch files give to all nodes, and ours have no use for."""


def is_parameter(command: str, name: str) -> bool:
    return name in ARGUMENTS[command] or (name.partition(".")[0] in _KEYS and not _is_option(name, ""))


@dataclass
class Parameters:
    """Collects one command's parameters. Of two values for a name, the later one counts."""

    command: str
    notify: Callable[[str], None]
    options: dict[str, list[str]] = field(default_factory=dict)
    """The words that each of the run's options stands for."""
    assignments: list[str] = field(default_factory=list)
    """For `--set`."""

    def add_rule(self, name: str, text: str) -> None:
        """From `-p NAME:=TEXT`."""
        text = text.removesuffix("\n").removesuffix("\n...")  # launch writes a whole YAML document
        is_quoted = text.startswith(("'", '"'))
        name = "algo" if name == "algo.name" else name
        if name in ARGUMENTS[self.command] and _is_option(name, text):
            is_list = text.startswith(("[", "- ")) and _takes_several(name)
            self._add_option(name, parse_yaml(text, f"-p {name}") if is_quoted or is_list else text, "-p")
        elif name.partition(".")[0] in _KEYS and not _is_option(name, text):
            is_unwrapped = is_quoted and name in TEXT_KEYS
            self.assignments.append(f"{name}={parse_yaml(text, f'-p {name}') if is_unwrapped else text}")
        elif name.partition(".")[0] not in _SET_ON_EVERY_NODE:
            raise UserError(f"-p {name}:={text}: {self._unknown(name)}")

    def add_file(self, path: Path, namespace: str, nodes: Collection[str], is_shared: bool = False) -> None:
        """`is_shared`: whether the file was given to a whole group of nodes, and so need not concern ours."""
        sections = read_sections(path)
        ours = [section for section in sections if section.applies_to(namespace, nodes)]
        node = f"{namespace}/{next(iter(nodes))}"
        if not ours and not is_shared:
            raise UserError(
                f"{path} has nothing for the node {node}, only for {_listed(sections)}: "
                f"name the section {node}, or /** for any node"
            )
        near = [section for section in sections if difflib.get_close_matches(section.name, nodes, cutoff=0.8)]
        if near and all(section.is_for_any_node for section in ours):
            self.notify(f"{path}: what it says for {_listed(near)} is not used, since this node is {node}")
        is_shared = is_shared or any(
            "rtcontrol" not in section.name for section in sections if section not in ours
        )
        for section in sorted(ours, key=lambda section: not section.is_for_any_node):
            self._add_section(section, str(path), is_shared and section.is_for_any_node)

    def forget_the_learner(self) -> None:
        """Drop what has been said of the algorithm so far."""
        self.options.pop("algo", None)
        self.assignments = [text for text in self.assignments if not text.startswith("algo.")]

    def _add_section(self, section: Section, source: str, is_shared: bool) -> None:
        keys: Values = {}
        for name, value in section.parameters.items():
            head = name.partition(".")[0]
            if head in _SET_ON_EVERY_NODE:
                continue
            if head not in _KEYS and name not in _OPTION_NAMES:
                if not is_shared or difflib.get_close_matches(head, _NAMES, cutoff=0.8):
                    advice = (
                        ". If it is another node's, move it under that node's name" * section.is_for_any_node
                    )
                    raise UserError(f"{source}: {self._unknown(name)}{advice}")
                self.notify(
                    f"{source}: {name} is no parameter of rtcontrol, so it is left to the other nodes"
                )
            elif value is None:
                raise UserError(f"{source}: {name} has no value: give it one, or take the line out")
            elif name == "algo.name":
                if "algo" in ARGUMENTS[self.command]:
                    self._add_option("algo", value, source)
            elif not _is_option(name, value):
                keys[name] = value
            elif name in ARGUMENTS[self.command]:  # one file may serve several commands
                self._add_option(name, value, source)
        self.assignments += as_assignments(keys, source)

    def _add_option(self, name: str, value: Any, source: str) -> None:
        argument = ARGUMENTS[self.command][name]
        if isinstance(value, list) and not _takes_several(name):
            raise UserError(f"{source}: {name} takes one value, not a list")
        texts = map(str, value if isinstance(value, list) else [value])
        words = [word for text in texts for word in argument.words(text)]
        if argument.flag == "--set":
            self.assignments += [word.removeprefix("--set=") for word in words]
        elif name == "use_sim_time" and value != "":  # false must undo a true from the robot file, too
            self.assignments.append(f"{name}={'true' if words else 'false'}")
        else:
            self.options[name] = self.options.get(name, []) + words if name == "remap" else words

    def _unknown(self, name: str) -> str:
        head = name.partition(".")[0]
        return unknown("parameter", name if head in _NAMES else head, {*ARGUMENTS[self.command], *_KEYS})


def _is_option(name: str, value: Any) -> bool:
    """`sim`, `algo`, `policy` and `remap` are options of a run, and sections of the robot file as well."""
    is_mapping = isinstance(value, str) and value.startswith("{")
    return name in _OPTION_NAMES and name != "delay" and not (name in _KEYS and is_mapping)


def _takes_several(name: str) -> bool:
    return name in OPTIONS and OPTIONS[name].takes in (Takes.ONE_EACH_TIME, Takes.SEVERAL)


def _listed(sections: list[Section]) -> str:
    return ", ".join(section.nodes for section in sections) or "no node"
