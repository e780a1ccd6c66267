"""The kinds of value that a robot file holds, apart from plain numbers."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from rtcontrol.config.field_paths import full_type, leaves
from rtcontrol.config.numbers import ANY_SIZE, Numbers, is_number
from rtcontrol.errors import unknown

Vector = NDArray[np.float64]
Vector32 = NDArray[np.float32]
Indices = NDArray[np.intp]
Pixels = NDArray[np.uint8]

MAX_VECTOR_SIZE = 65_536
"""The longest observation or action."""
MAX_FRAME_BYTES = 1_048_576
"""Of all the images of one tick."""
MAX_CHOICES = 1024
"""In one discrete part of an action."""


def all_finite(values: Vector | Vector32) -> bool:
    """For the tick: on short vectors, and above all with cold caches, this costs far less than numpy's."""
    return all(map(math.isfinite, values.tolist()))


def _named_by_text(value: Any) -> Any:
    """Gears are called 1 and 2, which YAML reads as numbers."""
    if not isinstance(value, dict):
        return value
    return {str(name) if is_number(name) else name: command for name, command in value.items()}


def message_type(kind: str, known: Collection[str]) -> AfterValidator:
    """One of our short names. Any other type goes by `package/Type`."""

    def check(value: str) -> str:
        if value not in known and not full_type(value):
            raise ValueError(f"{unknown(kind, value, known)}, or any other as package/Type with `fields`")
        return value

    return AfterValidator(check)


def _constant(value: Any) -> Any:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, int | float):
            ANY_SIZE.check(item)
    return value


def _paths(value: Any) -> Any:
    if not all(isinstance(path, str) for path in (value if isinstance(value, list) and value else [value])):
        raise ValueError(f"should be a field path or a list of them, not {value!r:.60}")
    leaves(value)
    return value


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError(f"'{next(name for name in names if names.count(name) > 1)}' is listed twice")
    return names


def ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII) or len(name) > 180:
        raise ValueError(
            f"'{name:.60}' is not a ROS name: use up to 180 letters, digits and underscores, "
            "with / between parts that do not start with a digit"
        )
    return name


Choices = Annotated[
    dict[str, Numbers], Field(min_length=1, max_length=MAX_CHOICES), BeforeValidator(_named_by_text)
]
Paths = Annotated[
    Any,
    AfterValidator(_paths),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
]
Constant = Annotated[Any, AfterValidator(_constant)]
Joints = Annotated[list[str], Field(min_length=1, max_length=4096), AfterValidator(_distinct)]
RosName = Annotated[str, AfterValidator(ros_name)]


def spread(value: Any, names: Sequence[str], key: str, missing: float | None = None) -> Vector:
    """`Numbers` as one value for each of `names`. Joints that a mapping leaves out get `missing`."""
    if isinstance(value, dict):
        for name in value:
            if name not in names:
                raise ValueError(f"{key}: {unknown('joint', name, names)}")
        absent = [name for name in names if name not in value]
        if absent and missing is None:
            raise ValueError(f"{key}: no value for {', '.join(absent)}")
        value = [value.get(name, missing) for name in names]
    if isinstance(value, list) and len(value) != len(names):
        raise ValueError(f"{key}: has {len(value)} values, but needs one or {len(names)}")
    return np.full(len(names), value, dtype=np.float64)


def compact(values: Vector) -> float | list[float]:
    """The same numbers read the same in a contract, however the file spelled them."""
    rounded = [float(f"{value:.9g}") + 0.0 for value in values.tolist()]
    return rounded[0] if len(set(rounded)) == 1 else rounded
