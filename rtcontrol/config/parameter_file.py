"""ROS parameter files: which of their sections are meant for a node, and what those say."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rtcontrol.config.loading import Values
from rtcontrol.config.ros_parameters import dotted
from rtcontrol.config.yaml_text import read_yaml
from rtcontrol.errors import UserError

_PARAMETERS = "ros__parameters"
_SHAPE = f"a parameter file has a node's name or /**, under that `{_PARAMETERS}:`, and under that the keys"
_SIMULATED_NAMESPACE = re.compile(r"/rtcontrol_[0-9a-f]{8}(?=/\w+$)")
"""A simulated run draws one anew each time, so in a dump it says nothing of whom the section is for."""


@dataclass(frozen=True)
class Section:
    nodes: str
    """A node's name, with its namespace or without, in which `*` is any one part and `**` any number of them."""
    parameters: Values

    @property
    def name(self) -> str:
        return self.nodes.rpartition("/")[2]

    @property
    def is_for_any_node(self) -> bool:
        return self.name in ("*", "**")

    def applies_to(self, namespace: str, names: Collection[str]) -> bool:
        """A name without any namespace applies in all, so that one file serves wherever it is included."""
        nodes = _SIMULATED_NAMESPACE.sub("", self.nodes)
        if nodes in names or (nodes != self.nodes and nodes.lstrip("/") in names):
            return True
        wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
        parts = re.sub(r"\*\*(/\*\*)+", "**", nodes).strip("/").split("/")
        pattern = "".join(wildcards.get(part, f"/{re.escape(part)}") for part in parts)
        return any(re.fullmatch(pattern, f"{namespace}/{name}") for name in names)


def read_sections(path: Path) -> list[Section]:
    values = read_yaml(path)
    if not isinstance(values, dict) or not values:
        raise UserError(f"{path} has no parameters: {_SHAPE}")
    if values.keys() & {"extends", "rate_hz", "sensors"}:
        raise UserError(f"{path} looks like a robot file. Give it as the robot, since {_SHAPE}")
    return list(_sections(values, "", path))


def _sections(values: Values, nodes: str, path: Path) -> Iterator[Section]:
    """Namespaces may be nested keys too."""
    for key, inner in values.items():
        if key == _PARAMETERS and nodes:
            yield Section(nodes, _parameters(inner, f"{path}: {nodes}"))
        elif key == "ros_parameters":
            raise UserError(f"{path}: write `{_PARAMETERS}`, with two underscores")
        elif key != _PARAMETERS and isinstance(inner, dict):
            yield from _sections(
                inner, f"{nodes.rstrip('/')}/{str(key).lstrip('/')}" if nodes else str(key), path
            )
        else:
            raise UserError(f"{path}: '{key}' is out of place: {_SHAPE}")


def _parameters(values: Any, source: str) -> Values:
    if not isinstance(values, dict | None):
        raise UserError(f"{source}: `{_PARAMETERS}` should hold keys and values, not {values!r:.60}")
    parameters = {}
    for name, value in dotted(values or {}):
        if name in parameters:
            raise UserError(f"{source}: {name} is given twice, nested and with dots: keep one")
        parameters[name] = value
    return parameters
