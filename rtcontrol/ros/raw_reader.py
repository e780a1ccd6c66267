"""A sensor's reading straight from a message's bytes. To build rclpy's objects costs more than the rest of a tick.

A layout is learned from a message that went the ordinary way, and kept only if it gives that message's reading.
Any message that does not match a known layout goes the ordinary way too.
"""

import math
import struct
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from rtcontrol.config.field_paths import Leaf
from rtcontrol.ros.cdr import LITTLE_ENDIAN, Field, UnknownLayoutError, fields_of, struct_for
from rtcontrol.sensing.message_types import SensorType

_MOST_ATTEMPTS = 8
"""Learning takes a moment, so a sensor that keeps changing its layout stays on the ordinary way."""
_LONGEST_MESSAGE_BYTES = 4096
_ABSENT = (math.nan,)
_ENCODING = Field(0, "2s", None)


class _Layout:
    def __init__(
        self, data: bytes, message: Any, leaves: Sequence[Leaf | None], guards: Sequence[Leaf]
    ) -> None:
        fields = fields_of(message)
        self.size = len(data)
        shape = struct_for(
            [_ENCODING, *(field for field in fields if field.leaf is None or field.leaf in guards)]
        )
        self.unpack_shape = shape.unpack_from
        self.shape = shape.unpack_from(data)
        wanted = set(leaves) - {None}
        read = [field for field in fields if field.leaf in wanted]
        self.unpack_values = struct_for(read).unpack_from
        places = {field.leaf: place for place, field in enumerate(read)}
        # The last place is that of `_ABSENT`. One more of it keeps the result a tuple, even for a single value.
        self.arrange = itemgetter(*(places.get(leaf, -1) for leaf in leaves), -1)


class RawReader:
    def __init__(self, kind: SensorType, joints: list[str]) -> None:
        assert kind.leaves
        self._leaves_of: Callable[[Any, list[str]], Sequence[Leaf | None] | None] = kind.leaves
        self._guards = kind.guards
        self._joints = joints
        self._layouts: list[_Layout] = []
        self._attempts = 0

    def read(self, data: bytes) -> Sequence[float] | None:
        """None if these bytes have no known layout."""
        for layout in self._layouts:
            if len(data) == layout.size and layout.unpack_shape(data) == layout.shape:
                return layout.arrange(layout.unpack_values(data) + _ABSENT)[:-1]
        return None

    def learn(self, data: bytes, message: Any, reading: Sequence[float]) -> None:
        """`message` is what rclpy made of `data`, and `reading` what the ordinary way made of that."""
        if self._attempts >= _MOST_ATTEMPTS or len(data) > _LONGEST_MESSAGE_BYTES:
            return
        self._attempts += 1
        leaves = self._leaves_of(message, self._joints)
        if leaves is None or not data.startswith(LITTLE_ENDIAN):
            return
        try:
            self._layouts.append(_Layout(data, message, leaves, self._guards))
            is_right = np.array_equal(np.array(self.read(data), float), reading, equal_nan=True)
        except (UnknownLayoutError, struct.error):
            is_right = False
        if not is_right:
            self._layouts.clear()
            self._attempts = _MOST_ATTEMPTS
