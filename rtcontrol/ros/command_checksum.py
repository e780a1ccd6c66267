"""Filling in a command's checksum, in the bytes that are about to be sent."""

import re
import struct
from typing import Any

from rtcontrol.actions.unitree import CRC, UNITREE_STRUCTS, unitree_crc
from rtcontrol.errors import UserError
from rtcontrol.ros.cdr import fields_of, struct_for

_UINT32 = struct.Struct("<I")


class UnitreeChecksum:
    def __init__(self, ros_type: str, message: Any) -> None:
        self._struct = UNITREE_STRUCTS[ros_type]
        *covered, crc = fields = fields_of(message)
        if "".join(field.code for field in fields) != _codes(self._struct) + "I" or crc.leaf != CRC:
            raise UserError(
                f"checksum: the installed {ros_type} has other fields than Unitree's SDK, so its checksum "
                "would be wrong. Build the messages of unitree_ros2, and source that workspace"
            )
        self._covered = struct_for(covered)
        self._offset = crc.offset

    def fill(self, data: bytearray) -> None:
        as_struct = self._struct.pack(*self._covered.unpack_from(data))
        _UINT32.pack_into(data, self._offset, unitree_crc(as_struct))


def _codes(layout: struct.Struct) -> str:
    """One letter for each value: `<2B2xf` gives `BBf`."""
    return "".join(code * int(count or 1) for count, code in re.findall(r"(\d*)([BHIf])", layout.format))
