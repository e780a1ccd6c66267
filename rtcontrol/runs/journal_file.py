"""The bytes of a journal. Reading goes on past damage, and keeps every step that is whole."""

import json
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from rtcontrol.control.step import Session
from rtcontrol.errors import UserError
from rtcontrol.runs.salvage import find_steps, is_step, number_of, session_at, session_id_of, step_at

_MAGIC = b"RTCJ"
START = _MAGIC + struct.pack("<I", 1)
COMPRESSED_START = _MAGIC + struct.pack("<I", 2)
"""Only a journal with compressed steps has it, so that older releases still open the others."""
SESSION = b"S"
STEPS = b"R"
COMPRESSED_STEPS = b"Z"
_ENTRY = struct.Struct("<cII")  # kind, length, CRC-32 of kind and body
_MAX_ENTRY_BYTES = 64 << 20
_LATER_FORMATS = range(3, 100)
"""Any other number is damage."""
# A layout's JSON, or steps with a believable length and first number.
_LIKELY_ENTRY = re.compile(rb'S.{8}\{"id":|[RZ]...[\x00-\x03].{17}\x00{3}', re.DOTALL)


def entry(kind: bytes, body: bytes) -> bytes:
    return _ENTRY.pack(kind, len(body), zlib.crc32(body, zlib.crc32(kind))) + body


class Stretch(NamedTuple):
    """Successive steps of one session."""

    session: Session
    first: int
    offsets: Sequence[int]
    """Where in the file each is stored."""
    data: bytes
    """Not compressed."""

    @property
    def stop(self) -> int:
        return self.first + len(self.data) // self.session.dtype.itemsize


class JournalFile:
    """Its attributes are complete once `stretches` has ended."""

    def __init__(self, path: Path, like: Session | None) -> None:
        """`like` is any session of the run's robot. It stands in for a layout that is damaged."""
        self._path = path
        self._like = like
        self.sessions: dict[int, Session] = {}
        self.is_damaged = False
        """A kill is no damage: it only leaves the last entry short."""
        self.whole_up_to = 0
        """The offset at which the last whole entry ends."""
        self.loose_at_end: list[Stretch] = []
        """The steps that were found after it."""
        self._ends: dict[int, int] = {}
        self._skipped = 0

    def stretches(self) -> Iterator[Stretch]:
        with self._path.open("rb") as file:
            start = file.read(len(START))
            if start[:4] == _MAGIC and int.from_bytes(start[4:], "little") in _LATER_FORMATS:
                raise UserError(f"{self._path} is from a newer rtcontrol: upgrade")
            self.is_damaged = start not in (START, COMPRESSED_START)
            if len(start) < len(START):
                return
            self.whole_up_to = 0 if self.is_damaged else len(START)
            # Whole entries are read from the file, as mapped pages would count as this process's memory.
            with mmap(file.fileno(), 0, access=ACCESS_READ) as data:
                offset = len(START)
                while offset < len(data):
                    if found := _entry_at(file, offset):
                        yield from self._take(*found, data, offset + _ENTRY.size)
                        offset = self.whole_up_to = offset + _ENTRY.size + len(found[1])
                    else:
                        following = _next_entry(file, data, offset)
                        yield from self._salvage(data, offset, following)
                        offset = following

    def _take(self, kind: bytes, body: bytes, data: mmap, offset: int) -> Iterator[Stretch]:
        if kind == SESSION:
            described = Session.model_validate(json.loads(body))
            self.sessions.setdefault(described.id, described)
            return
        session = self.sessions.get(session_id_of(body)) or (
            session_at(data, offset, self._like, kind == COMPRESSED_STEPS) if self._like else None
        )
        read = _decompressed if kind == COMPRESSED_STEPS else self._plain
        stretch = read(session, body, offset) if session else None
        if stretch is None:
            self.is_damaged = True
            return
        self.sessions[stretch.session.id] = stretch.session
        self._ends[stretch.session.id] = stretch.stop
        self._skipped = 0
        yield stretch

    def _plain(self, session: Session, body: bytes, offset: int) -> Stretch | None:
        size = session.dtype.itemsize
        if len(body) % size:
            return None
        if not is_step(body[:size], session):  # an older data.journal, which did not number its steps
            first = self._ends.get(session.id, 0) + self._skipped // size
            records = np.frombuffer(body, session.dtype).copy()
            records["sequence"] = first + np.arange(len(records))
            body = records.tobytes()
        return Stretch(session, number_of(body), range(offset, offset + len(body), size), body)

    def _salvage(self, data: mmap, start: int, stop: int) -> Iterator[Stretch]:
        head = data[start : start + _ENTRY.size]
        is_cut = len(head) < _ENTRY.size or start + _ENTRY.size + _ENTRY.unpack(head)[1] > len(data)
        self.is_damaged |= stop < len(data) or not is_cut
        self._skipped += stop - start
        for session in self.sessions.values():
            for offset, record in find_steps(data, session, start, stop):
                stretch = Stretch(session, number_of(record), [offset], record)
                if stop == len(data):
                    self.loose_at_end.append(stretch)
                yield stretch


def _decompressed(session: Session, body: bytes, offset: int) -> Stretch | None:
    records = []
    offsets = []
    position = 0
    while position < len(body):
        found = step_at(body, position, session)
        if found is None:
            return None
        offsets.append(offset + position)
        record, position = found
        records.append(record)
    return Stretch(session, number_of(body), offsets, b"".join(records))


def _entry_at(file: BinaryIO, offset: int) -> tuple[bytes, bytes] | None:
    file.seek(offset)
    head = file.read(_ENTRY.size)
    if len(head) < _ENTRY.size:
        return None
    kind, length, checksum = _ENTRY.unpack(head)
    if kind not in (SESSION, STEPS, COMPRESSED_STEPS) or length > _MAX_ENTRY_BYTES:
        return None
    body = file.read(length)
    return (kind, body) if len(body) == length and zlib.crc32(body, zlib.crc32(kind)) == checksum else None


def _next_entry(file: BinaryIO, data: mmap, offset: int) -> int:
    while likely := _LIKELY_ENTRY.search(data, offset + 1):
        offset = likely.start()
        if _entry_at(file, offset):
            return offset
    return len(data)
