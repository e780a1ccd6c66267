"""A robot's log: a folder of MCAP files, which is also the queue of steps for the learner."""

import secrets
import time
from collections.abc import Callable, Generator
from pathlib import Path

import numpy as np

from rtcontrol.config.contract import Contract
from rtcontrol.config.description import Description
from rtcontrol.control.step import Records, Session
from rtcontrol.runs.gaps import name_steps
from rtcontrol.runs.mcap_file import Heading, McapWriter, file_name, write_finished
from rtcontrol.runs.mcap_reader import LogFile
from rtcontrol.runs.salvage import number_of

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
    def __init__(
        self, folder: Path, notify: Callable[[str], None], description: Description | None = None
    ) -> None:
        """The run's `description` stands in for a file's heading that is damaged."""
        self._folder = folder
        self._description = description
        self._notify = notify
        self._files: dict[int, dict[int, Path]] = {}
        """For each session, its files by the number of their first step."""
        self.sessions: dict[int, Session] = {}
        self.counts: dict[int, int] = {}
        """How many steps of each session were written to the disk. Damage may since have taken some."""
        self._cursors: dict[int, tuple[int, Generator[bytes, None, None]]] = {}
        self._writer: McapWriter | None = None
        self._heading: Heading | None = None
        self._appended = self._chunks = 0
        self.top_level = 0
        """Of the curriculum, at the last step that was on the disk when this was opened."""
        for path in sorted(folder.glob("*.mcap")):
            file = LogFile(path, description)
            if file.heading:
                self.sessions[file.heading.session.id] = file.heading.session
                self._files.setdefault(file.heading.session.id, {})[file.heading.first] = path
            elif file.is_damaged:
                notify(f"{path} is cut or damaged, and holds no step that can be read")
        for id in self._files:
            self._count(id)

    @property
    def steps(self) -> int:
        return sum(self.counts.values())

    def finish_cut_files(self) -> None:
        """Give the files that a kill left unfinished the index that other tools need. The originals stay."""
        for files in self._files.values():
            for path in files.values():
                file = LogFile(path, self._description)
                if file.heading and not file.is_finished:
                    write_finished(path, file.heading, file.steps(), ".cut")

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
            path = self._files[id][self._appended] = self._folder / file_name(id, self._appended)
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
        """Up to `count` records from number `first` on, without those that are lost.

        Reading on from the last call does not search.
        """
        position, cursor = self._cursors.pop(session, (-1, None))
        if cursor is None or position != first:
            cursor = self._records_from(session, first)
        records: list[bytes] = []
        position = first
        while len(records) < count and position < self.counts[session]:
            record = next(cursor, None)
            number = self.counts[session] if record is None else number_of(record)
            if number > position:
                lost = name_steps([range(position, number)], session)
                self._notify(f"lost from {self._folder}, and so not learned from: {lost}")
            if record is None:
                self.counts[session] = position
                return b"".join(records)
            records.append(record)
            position = number + 1
        if position < self.counts[session] or (self._heading and self._heading.session.id == session):
            self._cursors[session] = position, cursor
        return b"".join(records)

    def records(self, session: int) -> Records:
        """A whole session, in memory."""
        return np.frombuffer(self.read(session, 0, self.counts[session]), self.sessions[session].dtype)

    def _count(self, session: int) -> None:
        """From the session's last file."""
        first = max(self._files[session])
        file = LogFile(self._files[session][first], self._description)
        gaps = []
        following = first
        record = None
        for record in file.steps():
            number = number_of(record)
            if number > following:
                gaps.append(range(following, number))
            following = number + 1
        self.counts[session] = following
        if record:
            self.top_level = int(np.frombuffer(record, self.sessions[session].dtype)["top_level"][0])
        if file.end > following:
            gaps.append(range(following, file.end))
        if gaps:
            state = "is damaged, and lacks" if file.is_damaged else "lacks"
            self._notify(
                f"{file.path} {state} {name_steps(gaps, session)}. The learner keeps any that it has"
            )

    def _records_from(self, session: int, position: int) -> Generator[bytes, None, None]:
        files = self._files[session]
        before = None
        while position != before:  # the log may have grown meanwhile
            before = position
            nearest = max((first for first in files if first <= position), default=0)
            for path in [files[first] for first in sorted(files) if first >= nearest]:
                try:
                    for record in LogFile(path, self._description).steps():
                        if (number := number_of(record)) >= position:
                            position = number + 1
                            yield record
                except OSError as error:
                    self._notify(f"cannot read {path}: {error.strerror}")
