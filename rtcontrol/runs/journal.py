"""The learner's own copy of every step, in the order of arrival. Replay is rebuilt from it."""

import json
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from rtcontrol.control.step import DamagedStepsError, Records, Session
from rtcontrol.errors import UserError
from rtcontrol.runs.files import write_atomically

FORMAT = 1
_MAGIC = b"RTCJ"
_START = _MAGIC + struct.pack("<I", FORMAT)
_ENTRY = struct.Struct("<cII")  # kind, length, CRC-32 of kind and body
_SESSION = b"S"
_STEPS = b"R"
_MAX_ENTRY_BYTES = 64 << 20
_BLOCK_BYTES = 2 << 20


class Journal:
    """Call `load` to its end before anything else."""

    def __init__(self, path: Path, notify: Callable[[str], None], writable: bool = True) -> None:
        self._path = path
        self._notify = notify
        self.sessions: dict[int, Session] = {}
        self.counts: dict[int, int] = {}
        if writable and not path.exists():
            write_atomically(path, _START)
        self._file = path.open("r+b" if writable else "rb")
        self.is_damaged = False
        """Whether loading ended at a wrong checksum. A kill only leaves the last entry short."""
        self._unsynced = writable  # a killed learner's last entries may be in the page cache only

    def load(self) -> Iterator[tuple[Session, Records]]:
        """The stored steps in large blocks, each session's in order."""
        start = self._file.read(len(_START))
        if start != _START:
            problem = (
                "is from a newer rtcontrol: upgrade" if start[:4] == _MAGIC else "is not a journal of steps"
            )
            raise UserError(f"{self._path} {problem}")
        block: dict[int, bytearray] = {}
        size = 0
        for kind, body in self._entries(self._file):
            if kind == _SESSION:
                self._know(Session.model_validate(json.loads(body)))
                continue
            id = int.from_bytes(body[:8], "little")
            self.counts[id] += len(body) // self.sessions[id].dtype.itemsize
            block.setdefault(id, bytearray()).extend(body)
            size += len(body)
            if size > _BLOCK_BYTES:
                yield from self._arrays(block)
                block = {}
                size = 0
        yield from self._arrays(block)

    @property
    def share_loaded(self) -> float:
        return self._file.tell() / self._path.stat().st_size

    def copy_in(self, session: Session, records: Records) -> None:
        """Store steps that were checked elsewhere, as this session's next."""
        self.open(session)
        count = max(1, _BLOCK_BYTES // records.itemsize)
        for start in range(0, len(records), count):
            piece = records[start : start + count].copy()
            piece["session"] = session.id
            self._append(_STEPS, piece.tobytes())
        self.counts[session.id] += len(records)

    def open(self, session: Session) -> int:
        """The number of the session's next step."""
        if session.id not in self.sessions:
            self._append(_SESSION, session.model_dump_json().encode())
            self._know(session)
        elif session.model_dump() != self.sessions[session.id].model_dump():
            raise DamagedStepsError(f"session {session.id:016x} is already known, with another layout")
        return self.counts[session.id]

    def add(self, session: int, first: int, data: bytes) -> Records | None:
        """Store the steps that are new, and return them. None if earlier ones are missing."""
        if first > self.counts.get(session, -1):
            return None
        new = self.sessions[session].unpack(data, first)[self.counts[session] - first :]
        if len(new):
            self._append(_STEPS, new.tobytes())
            self.counts[session] += len(new)
        return new

    def sync(self) -> None:
        if self._unsynced:
            self._file.flush()
            os.fsync(self._file.fileno())
            self._unsynced = False

    def close(self) -> None:
        with self._file:
            self.sync()

    def _know(self, session: Session) -> None:
        self.sessions[session.id] = session
        self.counts[session.id] = 0

    def _arrays(self, block: dict[int, bytearray]) -> Iterator[tuple[Session, Records]]:
        for id, data in block.items():
            yield self.sessions[id], np.frombuffer(data, self.sessions[id].dtype)

    def _append(self, kind: bytes, body: bytes) -> None:
        self._file.write(_ENTRY.pack(kind, len(body), zlib.crc32(body, zlib.crc32(kind))) + body)
        self._unsynced = True

    def _entries(self, file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
        """Each whole entry. What follows the last one is moved aside, so that appending can go on."""
        end = file.tell()
        while len(head := file.read(_ENTRY.size)) == _ENTRY.size:
            kind, length, checksum = _ENTRY.unpack(head)
            body = file.read(min(length, _MAX_ENTRY_BYTES))
            if len(body) != length or zlib.crc32(body, zlib.crc32(kind)) != checksum:
                self.is_damaged = len(body) == min(length, _MAX_ENTRY_BYTES)
                break
            end += _ENTRY.size + length
            yield kind, body
        if file.writable() and file.seek(0, os.SEEK_END) > end:
            rest = self._path.with_suffix(f".cut-at-{end}")
            file.seek(end)
            with rest.open("wb") as copy:
                shutil.copyfileobj(file, copy)
            file.truncate(end)
            self._notify(
                f"the journal's end was not whole, and is now in {rest}. Robots send those steps again"
            )
        file.seek(end)
