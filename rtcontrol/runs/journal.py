"""The learner's own copy of every step, in the order of arrival. Replay is rebuilt from it."""

import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from rtcontrol.control.step import DamagedStepsError, Records, Session
from rtcontrol.runs.compression import compress
from rtcontrol.runs.files import keep_copy, write_atomically
from rtcontrol.runs.gaps import Coverage, name_steps, split_at_gaps
from rtcontrol.runs.journal_file import (
    COMPRESSED_START,
    COMPRESSED_STEPS,
    SESSION,
    START,
    STEPS,
    JournalFile,
    entry,
)
from rtcontrol.runs.salvage import number_of

_BLOCK_BYTES = 2 << 20
_MAX_NUMBER = 2**40


class Journal:
    """Call `load` to its end before anything else."""

    def __init__(
        self, path: Path, notify: Callable[[str], None], writable: bool = True, like: Session | None = None
    ) -> None:
        """`like` is any session of the run's robot. It stands in for a layout that is damaged."""
        self._path = path
        self._notify = notify
        self._stored = JournalFile(path, like)
        self.sessions = self._stored.sessions
        self._coverage: defaultdict[int, Coverage] = defaultdict(Coverage)
        self._offered: defaultdict[int, int] = defaultdict(int)
        """The number below which a session's robot has sent all that it has."""
        if writable and not path.exists():
            write_atomically(path, START)
        self._file = path.open("r+b" if writable else "rb")
        self._unsynced = writable  # a killed learner's last entries may be in the page cache only
        self._has_compressed = False

    @property
    def counts(self) -> dict[int, int]:
        """How many steps of each session it holds."""
        return {id: self._coverage[id].end - sum(map(len, self._coverage[id].gaps)) for id in self.sessions}

    def load(self) -> Iterator[tuple[Session, Records]]:
        """Every step that can be read, once, in large blocks. A block's numbers jump where steps were lost."""
        block: defaultdict[int, bytearray] = defaultdict(bytearray)
        size = 0
        for stretch in self._stored.stretches():
            step_bytes = stretch.session.dtype.itemsize
            for new in self._coverage[stretch.session.id].add(stretch.first, stretch.stop):
                start = (new.start - stretch.first) * step_bytes
                block[stretch.session.id] += stretch.data[start : start + len(new) * step_bytes]
                size += len(new) * step_bytes
            if size > _BLOCK_BYTES:
                yield from self._arrays(block)
                block.clear()
                size = 0
        yield from self._arrays(block)
        self._tell_of_gaps()
        self._mend_end()

    def copy_in(self, session: Session, records: Records) -> None:
        """Store steps that were checked elsewhere, as this session's next."""
        count = max(1, _BLOCK_BYTES // records.itemsize)
        for start in range(0, len(records), count):
            first = self.open(session)
            piece = records[start : start + count].copy()
            piece["session"] = session.id
            piece["sequence"] = first + np.arange(len(piece))
            rows = piece.view(np.uint8).reshape(len(piece), -1)
            piece["checksum"] = [zlib.crc32(row) for row in rows[:, :-4]]
            self._append_steps(session, piece.tobytes())
            self._coverage[session.id].add(first, first + len(piece))

    def open(self, session: Session) -> int:
        """The number of the next step that is needed."""
        if session.id not in self.sessions:
            self._append(SESSION, session.model_dump_json().encode())
            self.sessions[session.id] = session
        elif session.model_dump() != self.sessions[session.id].model_dump():
            raise DamagedStepsError(f"session {session.id:016x} is already known, with another layout")
        return self.needed(session.id)

    def needed(self, session: int) -> int:
        """The first step that is missing and that its robot may still have."""
        coverage = self._coverage[session]
        offered = self._offered[session]
        return next((max(gap.start, offered) for gap in coverage.gaps if gap.stop > offered), coverage.end)

    def add(self, session: int, first: int, data: bytes) -> Records | None:
        """Store the steps that are new, and return them. None if earlier ones are missing.

        `data` is what a robot has from number `first` on: a number that it leaves out is lost for good.
        """
        if session not in self.sessions or first > self.needed(session):
            return None
        records = _checked(self.sessions[session], first, data)
        new = [records[:0]]
        for piece in split_at_gaps(records):
            start = int(piece["sequence"][0])
            for part in self._coverage[session].add(start, start + len(piece)):
                new.append(piece[part.start - start : part.stop - start])
                self._append_steps(self.sessions[session], new[-1].tobytes())
            self._offered[session] = max(self._offered[session], start + len(piece))
        return new[-1] if len(new) <= 2 else np.concatenate(new)

    def sync(self) -> None:
        if self._unsynced:
            self._file.flush()
            os.fsync(self._file.fileno())
            self._unsynced = False

    def close(self) -> None:
        with self._file:
            self.sync()

    def _arrays(self, block: dict[int, bytearray]) -> Iterator[tuple[Session, Records]]:
        for id, data in block.items():
            yield self.sessions[id], np.frombuffer(data, self.sessions[id].dtype)

    def _append_steps(self, session: Session, data: bytes) -> None:
        if not session.frame:
            self._append(STEPS, data)
            return
        if not self._has_compressed:  # so that an older release refuses the file, and sees no damage in it
            self._has_compressed = True
            self._file.seek(0)
            self._file.write(COMPRESSED_START)
            self._file.seek(0, os.SEEK_END)
        size = session.dtype.itemsize
        steps = (compress(data[start : start + size], session) for start in range(0, len(data), size))
        self._append(COMPRESSED_STEPS, b"".join(steps))

    def _append(self, kind: bytes, body: bytes) -> None:
        self._file.write(entry(kind, body))
        self._unsynced = True

    def _tell_of_gaps(self) -> None:
        remedy = (
            "They are taken again from the robot's log, if that has them"
            if self._file.writable()
            else "Those are left out"
        )
        for id, coverage in self._coverage.items():
            if coverage.gaps:
                state = "is damaged, and lacks" if self._stored.is_damaged else "lacks"
                self._notify(f"{self._path} {state} {name_steps(coverage.gaps, id)}. {remedy}")

    def _mend_end(self) -> None:
        """What follows the last whole entry is moved aside, so that appending can go on."""
        end = self._stored.whole_up_to
        rest = self._file.seek(0, os.SEEK_END) - end
        if not self._file.writable():
            if rest:
                self._notify(f"the last {rest:,} bytes of {self._path} are not whole: steps may be missing")
            return
        if rest:
            copy = keep_copy(self._path, f".cut-at-{end}", end)
            self._file.truncate(end)
            self._file.seek(end)
            self._notify(
                f"the journal's end was not whole, and is now in {copy}. Its whole steps are kept, "
                "and robots send the others again"
            )
        if not end:
            self._file.write(START)
        for stretch in self._stored.loose_at_end:
            self._append_steps(stretch.session, stretch.data)


def _checked(session: Session, first: int, data: bytes) -> Records:
    """Whole steps of this session, whose numbers rise from `first` or above."""
    size = session.dtype.itemsize
    view = memoryview(data)
    least = first
    for start in range(0, len(data), size):
        record = view[start : start + size]
        number = number_of(record)
        session.check(record, number if least <= number < _MAX_NUMBER else least)
        least = number + 1
    return np.frombuffer(data, session.dtype)
