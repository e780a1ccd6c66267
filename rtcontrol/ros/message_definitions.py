"""A message type's definition in the `ros2msg` form, which lets a tool without its package decode it."""

import re
from typing import Any

from rtcontrol.config.field_paths import message_class

_IDL_NAMES = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}
_ARRAY = re.compile(r"sequence<(?P<item>.+?)(?:, *(?P<bound>\d+))?>|(?P<fixed>.+)\[(?P<size>\d+)\]")


def type_name(kind: Any) -> str:
    """As in `sensor_msgs/msg/Imu`."""
    return f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"


def definition(kind: Any) -> str:
    """From the class, which is what wrote the bytes. Constants and comments are not in the bytes, and left out."""
    lines = []
    used: list[str] = []

    def describe(kind: Any) -> None:
        for name, idl_type in kind.get_fields_and_field_types().items():
            item, brackets = _split(idl_type)
            lines.append(f"{item}{brackets} {name}")
            if "/" in item and item not in used:
                used.append(item)

    describe(kind)
    for inner in used:  # which grows meanwhile
        lines += ["=" * 80, f"MSG: {inner}"]
        describe(message_class(inner))
    return "\n".join(lines) + "\n"


def _split(idl_type: str) -> tuple[str, str]:
    """`sequence<double, 3>` gives `float64` and `[<=3]`."""
    item = idl_type
    brackets = ""
    if array := _ARRAY.fullmatch(idl_type):
        item = array["item"] or array["fixed"]
        brackets = f"[<={array['bound']}]" if array["bound"] else f"[{array['size'] or ''}]"
    return re.sub(r"<(\d+)>", r"<=\1", _IDL_NAMES.get(item, item)), brackets
