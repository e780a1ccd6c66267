"""All of a run's steps that can be read: from its robots' logs, and from its journal where those lack any."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from mmap import ACCESS_READ, mmap
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtcontrol.config.contract import Contract, contract_of
from rtcontrol.config.description import Description
from rtcontrol.control.step import Records, Session
from rtcontrol.errors import UserError
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.gaps import Coverage, name_steps
from rtcontrol.runs.journal_file import JournalFile
from rtcontrol.runs.mcap_reader import LogFile
from rtcontrol.runs.salvage import number_of, step_at


class _Extent(NamedTuple):
    """Where in the journal the steps from number `first` up to `stop` lie."""

    first: int
    stop: int
    offsets: Sequence[int]


@dataclass
class StoredSession:
    session: Session
    contract: Contract
    folder: Path
    files: list[LogFile] = field(default_factory=list)
    """In the order of their steps."""


class StoredSteps:
    """It tells `notify` of all damage, and of exactly which steps are lost."""

    def __init__(self, run: RunFolder, description: Description, notify: Callable[[str], None]) -> None:
        self._run = run
        self._notify = notify
        self._summary = run.summary()  # before the steps, as the run may still be going on
        self._has_log = run.log_folder().is_dir()
        self._found = 0
        self._lost = 0
        self.total_bytes = 0
        """About how large all steps are in memory."""
        self.empty_files: list[LogFile] = []
        """Those from which no step can be read."""
        logged = self._open_logs(description)
        self._extents: defaultdict[int, list[_Extent]] = defaultdict(list)
        in_logs = {stored.session.id for stored in logged}
        unlogged = [
            StoredSession(session, contract_of(description), run.log_folder())
            for session in self._index_journal(description)
            if session.id not in in_logs and self._extents[session.id]
        ]
        self.sessions = sorted(logged + unlogged, key=lambda stored: (stored.folder, stored.session.id))

    def blocks(self, block_bytes: int) -> Iterator[tuple[Session, Records]]:
        """Session by session. The numbers in a block jump where steps were lost."""
        for stored in self.sessions:
            dtype = stored.session.dtype
            steps = self.steps(stored)
            while data := b"".join(islice(steps, max(1, block_bytes // dtype.itemsize))):
                yield stored.session, np.frombuffer(data, dtype)
        self.compare_with_summary()

    def steps(self, stored: StoredSession) -> Iterator[bytes]:
        """One session's, in order."""
        session = stored.session
        from_journal: list[range] = []
        lost: list[range] = []
        following = 0
        for record in self._logged(stored):
            number = number_of(record)
            if number > following:
                yield from self._fill(session, range(following, number), from_journal, lost)
            if number >= following:
                following = number + 1
                yield record
        extents = self._extents[session.id]
        end = max([following, *(file.end for file in stored.files), *(last.stop for last in extents[-1:])])
        yield from self._fill(session, range(following, end), from_journal, lost)

        self._lost += sum(map(len, lost))
        self._found += end - sum(map(len, lost))
        if from_journal and self._has_log:
            self._notify(
                f"the log lacks {name_steps(from_journal, session.id)}: taken from {self._run.journal_file}"
            )
        if lost:
            self._notify(f"lost from {self._run.path}: {name_steps(lost, session.id)}")

    def compare_with_summary(self) -> None:
        """Once all are read. Steps that are lost from a session's end leave no gap among the others."""
        counted = self._summary.get("steps", self._summary.get("received"))
        if self._found + self._lost and isinstance(counted, int) and counted > self._found + self._lost:
            self._notify(
                f"lost from {self._run.path}: the last {counted - self._found - self._lost:,} steps of one or "
                f"more sessions. Its summary counts {counted:,} steps, and {self._found:,} can be read"
            )

    def _open_logs(self, description: Description) -> list[StoredSession]:
        sessions: dict[tuple[Path, int], StoredSession] = {}
        for path in sorted(self._run.log_folder().rglob("*.mcap")):
            try:
                file = LogFile(path, description)
            except OSError as error:
                self._notify(f"cannot read {path}: {error.strerror}")
                continue
            if file.heading is None:
                self.empty_files.append(file)
                self._notify(f"{path} is cut or damaged, and holds no step that can be read")
                continue
            self.total_bytes += file.plain_bytes()
            session = file.heading.session
            new = StoredSession(session, file.heading.contract, path.parent)
            sessions.setdefault((path.parent, session.id), new).files.append(file)
        for stored in sessions.values():
            stored.files.sort(key=lambda file: file.heading.first if file.heading else 0)
        return list(sessions.values())

    def _index_journal(self, description: Description) -> list[Session]:
        path = self._run.journal_file
        if not path.is_file():
            return []
        journal = JournalFile(path, Session.begin(description, 0, ""))
        coverage: defaultdict[int, Coverage] = defaultdict(Coverage)
        plain_bytes = 0
        try:
            for stretch in journal.stretches():
                session = stretch.session
                for new in coverage[session.id].add(stretch.first, stretch.stop):
                    offsets = stretch.offsets[new.start - stretch.first : new.stop - stretch.first]
                    self._extents[session.id].append(_Extent(new.start, new.stop, offsets))
                    plain_bytes += len(new) * session.dtype.itemsize
        except OSError as error:
            self._notify(f"cannot read {path}: {error.strerror}")
        except UserError as error:
            if not self._has_log:
                raise
            self._notify(str(error))
        else:
            if journal.is_damaged:
                self._notify(f"{path} is damaged: its whole steps are used")
            elif journal.whole_up_to < path.stat().st_size and not self._has_log:
                self._notify(f"{path} is cut, as after a kill: its whole steps are used")
        for extents in self._extents.values():
            extents.sort()
        self.total_bytes = max(self.total_bytes, plain_bytes)
        return list(journal.sessions.values())

    def _logged(self, stored: StoredSession) -> Iterator[bytes]:
        for file in stored.files:
            try:
                yield from file.steps()
                if file.is_damaged:
                    self._notify(f"{file.path} is damaged: its whole steps are used")
                elif not file.is_finished:
                    self._notify(
                        f"{file.path} has no end, as after a kill or during a run: its whole steps are used. "
                        "Other tools open it after `rtcontrol repair`"
                    )
            except OSError as error:
                self._notify(f"cannot read {file.path}: {error.strerror}")

    def _fill(self, session: Session, gap: range, filled: list[range], lost: list[range]) -> Iterator[bytes]:
        """What the journal has of a gap in the log. The gap's parts are added to `filled` and `lost`."""
        extents = self._extents[session.id]
        following = gap.start
        nearest = max(0, bisect_right(extents, gap.start, key=attrgetter("first")) - 1)
        if gap and extents:
            with (
                self._run.journal_file.open("rb") as file,
                mmap(file.fileno(), 0, access=ACCESS_READ) as data,
            ):
                for extent in islice(extents, nearest, None):
                    if extent.first >= gap.stop:
                        break
                    if part := range(max(extent.first, gap.start), min(extent.stop, gap.stop)):
                        _extend(lost, range(following, part.start))
                        _extend(filled, part)
                        following = part.stop
                        for offset in extent.offsets[part.start - extent.first : part.stop - extent.first]:
                            if found := step_at(data, offset, session):
                                yield found[0]
        _extend(lost, range(following, gap.stop))


def _extend(ranges: list[range], new: range) -> None:
    if ranges and new and ranges[-1].stop == new.start:
        ranges[-1] = range(ranges[-1].start, new.stop)
    elif new:
        ranges.append(new)
