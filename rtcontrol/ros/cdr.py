"""Where each value of a message lies in its bytes, as ROS 2 sends them: little-endian CDR, version 1."""

import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from rtcontrol.config.field_paths import Leaf

LITTLE_ENDIAN = b"\x00\x01"
HEADER_BYTES = 4
"""They name the encoding. Each value is aligned to its own size, counted from their end."""
_CODES = {
    "double": "d",
    "float": "f",
    "boolean": "?",
    "octet": "B",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
}


class UnknownLayoutError(ValueError):
    """The message has a type of field that is not laid out here, such as a wide string."""


class Field(NamedTuple):
    offset: int
    code: str
    """As `struct` has it."""
    leaf: Leaf | None
    """None for a length or a text. Two messages that agree in all of those have the same layout."""


def fields_of(message: Any) -> list[Field]:
    """In the order of the bytes."""
    fields = []
    offset = 0
    for code, leaf in _walk(message, "/", ()):
        size = struct.calcsize(f"<{code}")
        if not code.endswith("s"):
            offset += -offset % size
        fields.append(Field(HEADER_BYTES + offset, code, leaf))
        offset += size
    return fields


def struct_for(fields: list[Field]) -> struct.Struct:
    """Unpacks these fields, which must be in order, and skips all between them."""
    parts = ["<"]
    end = 0
    for field in fields:
        parts.append(f"{field.offset - end}x{field.code}")
        end = field.offset + struct.calcsize(f"<{field.code}")
    return struct.Struct("".join(parts))


def _walk(value: Any, kind: str, leaf: Leaf) -> Iterator[tuple[str, Leaf | None]]:
    if element := re.fullmatch(r"sequence<(.+?)(?:, *\d+)?>|(.+)\[\d+\]", kind):
        if element[1]:
            yield "I", None
        for index, item in enumerate(value):
            yield from _walk(item, element[1] or element[2], (*leaf, index))
    elif "/" in kind:
        for name, inner in value.get_fields_and_field_types().items():
            yield from _walk(getattr(value, name), inner, (*leaf, name))
    elif kind.startswith("string"):
        yield "I", None
        yield f"{len(value.encode()) + 1}s", None
    elif kind in _CODES:
        yield _CODES[kind], leaf
    else:
        raise UnknownLayoutError(kind)
