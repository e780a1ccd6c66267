"""A robot's log: a folder of MCAP files, which is also the queue of steps for the learner."""

import secrets
import shutil
import time
from collections.abc import Callable, Generator
from itertools import islice
from pathlib import Path

import numpy as np

from rtcontrol.config.contract import Contract
from rtcontrol.control.step import DamagedStepsError, Records, Session
from rtcontrol.runs.mcap_file import Heading, McapWriter, is_finished, read_heading, read_records

FLUSH_SECONDS = 0.25
CHUNKS_IN_A_FILE = 4096
"""An MCAP writer keeps its index in memory, so a file has to end some time: at 50 Hz, after 17 minutes."""
_BYTES_IN_A_FILE = 256 << 20


def new_session_id() -> int:
    """Sorts by time, and differs between robots that start together."""
    return time.time_ns() // 1_000_000 << 20 | secrets.randbits(20)


def began_at(session_id: int) -> float:
    """Unix time."""
    return (session_id >> 20) / 1000


class StepLog:
    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self._folder = folder
        self._notify = notify
        self._files: dict[int, dict[int, Path]] = {}
        """For each session, its files by the number of their first step."""
        self.sessions: dict[int, Session] = {}
        self.counts: dict[int, int] = {}
        """How many steps of each session are on the disk."""
        self._cursors: dict[int, tuple[int, Generator[bytes, None, None]]] = {}
        self._writer: McapWriter | None = None
        self._heading: Heading | None = None
        self._appended = self._chunks = 0
        self.top_level = 0
        """Of the curriculum, at the last step that was on the disk when this was opened."""
        for path in sorted(folder.glob("*.mcap")):
            try:
                heading = read_heading(path)
            except DamagedStepsError as error:
                notify(f"{error}. Its steps are left out")
                continue
            if heading:
                self.sessions[heading.session.id] = heading.session
                self._files.setdefault(heading.session.id, {})[heading.first] = path
        for id, files in self._files.items():
            self.counts[id] = max(files)
            record = None
            try:
                for record in read_records(files[max(files)]):  # noqa: B007
                    self.counts[id] += 1
            except DamagedStepsError as error:
                notify(f"{error}. Its later steps are left out")
            if record:
                self.top_level = int(np.frombuffer(record, self.sessions[id].dtype)["top_level"][0])

    @property
    def steps(self) -> int:
        return sum(self.counts.values())

    def finish_cut_files(self) -> None:
        """Give the files that a kill left unfinished the index that other tools need. The originals stay."""
        for path in (
            path for files in self._files.values() for path in files.values() if not is_finished(path)
        ):
            heading = read_heading(path)
            partial = path.with_suffix(".partial")
            assert heading is not None
            partial.unlink(missing_ok=True)
            writer = McapWriter(partial, heading)
            for record in read_records(path):
                writer.append(record)
            writer.close()
            shutil.copyfile(path, path.with_suffix(".cut"))
            partial.replace(path)

    def begin(self, session: Session, contract: Contract) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._heading = Heading(session=session, first=0, contract=contract)
        self.sessions[session.id] = session
        self.counts[session.id] = 0
        self._files[session.id] = {}
        self._appended = 0

    def append(self, record: bytes) -> None:
        assert self._heading is not None
        id = self._heading.session.id
        if self._writer is None:
            path = self._files[id][self._appended] = self._folder / f"{id:016x}-{self._appended:010d}.mcap"
            self._writer = McapWriter(path, self._heading.model_copy(update={"first": self._appended}))
            self._chunks = 0
        self._writer.append(record)
        self._appended += 1

    def flush(self, durable: bool = True) -> None:
        if self._writer and self._heading and self._appended > self.counts[self._heading.session.id]:
            self._writer.flush(durable)
            self.counts[self._heading.session.id] = self._appended
            self._chunks += 1
            size = (self._appended - self._writer.first) * self._heading.session.dtype.itemsize
            if self._chunks >= CHUNKS_IN_A_FILE or size >= _BYTES_IN_A_FILE:
                self.finish_file()

    def finish_file(self) -> None:
        writer = self._writer
        self._writer = None
        if writer and self._heading:
            writer.close()
            self.counts[self._heading.session.id] = self._appended

    def read(self, session: int, first: int, count: int) -> bytes:
        """Up to `count` records from number `first`. Reading on from the last call does not search."""
        position, cursor = self._cursors.pop(session, (-1, None))
        if cursor is None or position != first:
            cursor = self._records_from(session, first)
        records: list[bytes] = []
        try:
            for record in islice(cursor, min(count, self.counts[session] - first)):
                records.append(record)
        except (DamagedStepsError, OSError) as error:
            self._notify(f"{error}. The later steps of that session cannot be sent")
            self.counts[session] = first + len(records)
            return b"".join(records)
        if first + len(records) < self.counts[session] or (
            self._heading and self._heading.session.id == session
        ):
            self._cursors[session] = first + len(records), cursor
        return b"".join(records)

    def records(self, session: int) -> Records:
        """A whole session, in memory."""
        return self.sessions[session].unpack(self.read(session, 0, self.counts[session]), 0)

    def _records_from(self, session: int, position: int) -> Generator[bytes, None, None]:
        files = self._files[session]
        while True:
            first = max((first for first in files if first <= position), default=None)
            before = position
            if first is not None:
                for record in islice(read_records(files[first]), position - first, None):
                    position += 1
                    yield record
            if position == before:
                raise DamagedStepsError(
                    f"step {position} of session {session:016x} is missing from {self._folder}"
                )
