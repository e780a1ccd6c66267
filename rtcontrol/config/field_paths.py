"""Paths into any ROS message, such as `motor_state[0:12].q`. They need no ROS until they meet a message."""

import importlib
import math
import re
from collections.abc import Callable
from typing import Any

from rtcontrol.errors import UserError, unknown

Leaf = tuple[str | int, ...]
"""Names and positions, down to one value."""

_PART = re.compile(r"([A-Za-z]\w*)(?:\[(\d{1,5})(?::(\d{1,5}))?\])?", re.ASCII)
_TYPE = re.compile(r"([a-z]\w*)/(?:msg/)?([A-Z]\w*)", re.ASCII)
_MOST_LEAVES = 4096


def full_type(name: str) -> str | None:
    """`package/Type`, if this names a message type."""
    match = _TYPE.fullmatch(name)
    return match and f"{match[1]}/{match[2]}"


def message_class(ros_type: str) -> Any:
    package, name = ros_type.split("/")
    return _interface(ros_type, package, "msg", name)


def action_class(ros_type: str) -> Any:
    """Of `package/action/Type`."""
    return _interface(ros_type, *ros_type.split("/"))


def _interface(ros_type: str, package: str, folder: str, name: str) -> Any:
    try:
        module = importlib.import_module(f"{package}.{folder}")
    except ImportError:
        raise UserError(
            f"the ROS package {package} is not installed, and {ros_type} needs it: install it, and source its workspace"
        ) from None
    if not hasattr(module, name):
        kind = "message" if folder == "msg" else folder
        raise UserError(f"{package}: {unknown(kind, name, (n for n in dir(module) if n[0].isupper()))}")
    return getattr(module, name)


def leaves(paths: str | list[str]) -> list[Leaf]:
    """`a[0:3]` stands for `a[0]`, `a[1]` and `a[2]`."""
    found: list[Leaf] = []
    for path in [paths] if isinstance(paths, str) else paths:
        heads: list[Leaf] = [()]
        for part in path.replace(" ", "").split("."):
            match = _PART.fullmatch(part)
            if not match or (match[3] and int(match[3]) <= int(match[2])):
                raise ValueError(
                    f"'{path:.60}' is not a field path such as pose.position.x, data[3] or motors[0:12].q"
                )
            places = range(int(match[2]), int(match[3] or int(match[2]) + 1)) if match[2] else None
            if len(found) + len(heads) * len(places or [0]) > _MOST_LEAVES:
                raise ValueError(f"'{path:.60}' brings the values to over {_MOST_LEAVES:,}")
            tails = [(match[1], place) for place in places] if places else [(match[1],)]
            heads = [(*head, *tail) for head in heads for tail in tails]
        found += heads
    return found


def spelled(leaf: Leaf) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in leaf)[1:]


def read_leaf(message: Any, leaf: Leaf) -> float:
    """NaN past the end of an array."""
    try:
        for step in leaf:
            message = message[step] if isinstance(step, int) else getattr(message, step)
    except IndexError:
        return math.nan
    return float(message)


class Slot:
    """One value of a message. Making it lengthens the arrays on its way, and raises ValueError for a wrong path."""

    def __init__(self, message: Any, leaf: Leaf) -> None:
        self.name = spelled(leaf)
        kind = "/"
        holder = None
        value = message
        for depth, step in enumerate(leaf):
            holder = value
            where = spelled(leaf[:depth]) or type(message).__name__
            element = re.fullmatch(r"sequence<(.+?)(?:, *\d+)?>|(.+)\[\d+\]", kind)
            if isinstance(step, str):
                if element:
                    raise ValueError(
                        f"{where} is an array: say which of its values, as in {where}[0] or {where}[0:3]"
                    )
                fields = holder.get_fields_and_field_types() if "/" in kind else {}
                if step not in fields:
                    raise ValueError(f"in {where}, {unknown('field', step, fields)}")
                kind = fields[step]
                value = getattr(holder, step)
                continue
            if not element:
                raise ValueError(f"{where} is no array")
            kind = element[1] or element[2]
            if element[2] and step >= len(holder):
                raise ValueError(f"{where} has only {len(holder)} values")
            while step >= len(holder):
                holder.append(message_class(kind)() if "/" in kind else _converter(kind)(0))
            value = holder[step]
        if "/" in kind or kind.endswith(("]", ">")):
            example = f"{self.name}[0:3]" if kind.endswith(("]", ">")) else "one of its fields"
            raise ValueError(f"{self.name} is a {kind}, and not one value: name {example}")
        self.kind = kind
        self._holder = holder
        self._key = leaf[-1]
        self._convert = _converter(kind)

    def check(self, *values: Any) -> None:
        """Raise ValueError unless it can hold these. rclpy itself would wrap them round in silence."""
        bits = re.fullmatch(r"(u?)int(\d+)", self.kind)
        for value in values:
            if isinstance(value, str) != ("string" in self.kind) or self.kind in ("octet", "wchar"):
                raise ValueError(f"{self.name} is a {self.kind}, which cannot hold {value!r:.40}")
            span = 2 ** (int(bits[2]) - (not bits[1])) if bits else 0
            if bits and not (0 if bits[1] else -span) <= round(value) < span:
                raise ValueError(f"{self.name} is a {self.kind}, which cannot hold {value:g}")

    def set(self, value: Any) -> None:
        if isinstance(self._key, int):
            self._holder[self._key] = self._convert(value)  # type: ignore[index]
        else:
            setattr(self._holder, self._key, self._convert(value))


def _converter(kind: str) -> Callable[[Any], Any]:
    if kind == "boolean":
        return lambda value: bool(round(value))
    return str if "string" in kind else round if "int" in kind else float
