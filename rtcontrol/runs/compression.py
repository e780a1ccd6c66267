"""A step as it is stored: its two camera frames are compressed, without loss.

Each step is compressed alone, so that damage to one costs no other. It keeps the checksum of the plain step.
"""

import struct
from mmap import mmap

import numpy as np
import zstandard

from rtcontrol.control.step import Session

_LENGTH = struct.Struct("<I")
_LEVEL = 1


def compress(record: bytes, session: Session) -> bytes:
    """A step without a camera stays as it is."""
    if not session.frame:
        return record
    start = session.offset_of("frame")
    rows = np.frombuffer(record, np.uint8, 2 * session.frame_size, start).reshape(-1, session.frame[2])
    differences = rows.copy()
    differences[1:] -= rows[:-1]  # neighbouring rows are alike, so most of these are near 0
    frames = zstandard.compress(differences.tobytes(), _LEVEL)
    padding = bytes(-len(frames) % 4)
    return record[:start] + _LENGTH.pack(len(frames)) + frames + padding + record[name_offset(session) :]


def decompress(data: bytes | mmap, offset: int, session: Session) -> tuple[bytes, int] | None:
    """The plain step, unchecked, and the offset at which the stored one ends. None if there is none."""
    start = offset + session.offset_of("frame")
    length = _length_at(data, start)
    if not session.frame or length > 4 * session.frame_size + 1024:
        return None
    frames = data[start + _LENGTH.size : start + _LENGTH.size + length]
    try:
        # The library allocates whatever size the bytes claim.
        if zstandard.frame_content_size(frames) != 2 * session.frame_size:
            return None
        differences = np.frombuffer(zstandard.decompress(frames), np.uint8).reshape(-1, session.frame[2])
    except (zstandard.ZstdError, ValueError):
        return None
    rows = np.cumsum(differences, axis=0, dtype=np.uint8)
    name = compressed_name_offset(data, offset, session)
    end = name + session.dtype.itemsize - name_offset(session)
    return data[offset:start] + rows.tobytes() + bytes(-rows.size % 4) + data[name:end], end


def name_offset(session: Session) -> int:
    """Of the robot's name in a plain step, past the padding before it."""
    offset = session.offset_of("robot")
    return offset + -offset % 4


def compressed_name_offset(data: bytes | mmap, offset: int, session: Session) -> int:
    """Of the robot's name in `data`, for the compressed step at `offset`."""
    start = offset + session.offset_of("frame")
    length = _length_at(data, start)
    return start + _LENGTH.size + length + -length % 4


def _length_at(data: bytes | mmap, offset: int) -> int:
    return int.from_bytes(data[offset : offset + _LENGTH.size], "little")
