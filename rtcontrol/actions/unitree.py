"""The checksum of Unitree's low-level commands, as their SDK computes it."""

import struct
import zlib
from array import array

CRC = ("crc",)
UNITREE_STRUCTS = {
    "unitree_go/LowCmd": struct.Struct("<4B4IH2x" + 20 * "B3x5f3I" + "59BxI"),
    "unitree_hg/LowCmd": struct.Struct("<2B2x" + 35 * "B3x5fI" + "4I"),
}
"""The SDK's C structs, without their last field, `crc`. They are padded otherwise than the bytes that ROS sends."""

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def unitree_crc(data: bytes) -> int:
    """CRC-32/MPEG-2 of little-endian words, each from its highest bit down.

    zlib has the same polynomial but takes bits from the lowest up, so its input and its result are mirrored.
    """
    words = array("I", data.translate(_MIRRORED))
    words.byteswap()
    mirrored = zlib.crc32(words) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED), "big")
