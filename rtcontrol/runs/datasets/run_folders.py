"""The steps of another run: its robots' logs or, in a learner's folder, its journal."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.config.loading import read_robot_file
from rtcontrol.control.step import DamagedStepsError, Outcome, Records, Session
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.blocks import BLOCK_BYTES, TOLERANCE, Blocks, Rows, check_contract
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.mcap_file import is_finished, read_heading, read_records


def read_run(run: RunFolder, description: Description, notify: Callable[[str], None]) -> Blocks:
    """Each block holds whole episodes, and none that was discarded."""
    open_episodes: dict[int, tuple[Session, list[Records]]] = {}
    for session, records, share in _stored(run, description, notify):
        rows = Rows(f"{run.path}, session {session.id:016x}", int(records["sequence"][0]), description)
        for field in ("observation", "action", "reward", "next_observation"):
            rows.refuse_where(~np.isfinite(records[field]), field, "is NaN or infinite")
        outside = (np.abs(records["action"]) > 1 + TOLERANCE).any(1) & records["learnable"]
        rows.refuse_where(outside, "action", "is outside ±1, which no learner takes,")
        _, earlier = open_episodes.setdefault(session.id, (session, []))
        ends = np.flatnonzero(records["terminated"] | records["truncated"])
        if len(ends):
            whole = np.concatenate((*earlier, records[: ends[-1] + 1]))
            records = records[ends[-1] + 1 :]
            earlier.clear()
            yield (
                session,
                whole[~np.isin(whole["episode"], whole["episode"][whole["outcome"] == Outcome.DISCARD])],
                share,
            )
        earlier.append(records)
    for session, parts in open_episodes.values():  # a kill left these without an end
        if len(records := np.concatenate(parts)):
            records["truncated"][-1] = True
            yield session, records, 1.0


def _stored(run: RunFolder, description: Description, notify: Callable[[str], None]) -> Blocks:
    files = sorted(run.log_folder().rglob("*.mcap"))
    if not files and run.journal_file.is_file():
        check_contract(run.path, contract_of(Description(read_robot_file(run.robot_file))), description)
        journal = Journal(run.journal_file, notify, writable=False)
        yield from ((session, records, journal.share_loaded) for session, records in journal.load())
        share = journal.share_loaded
        steps = sum(journal.counts.values())
        journal.close()
        if journal.is_damaged:
            raise UserError(
                f"{run.journal_file} is damaged after row {steps}: name the robot's own run folder instead"
            )
        if share < 1:
            notify(
                f"{run.journal_file} is cut, as after a kill: its first {steps:,} steps, {share:.0%} of it, are used"
            )
    total = sum(path.stat().st_size for path in files)
    done = 0
    counts: dict[int, int] = {}
    try:
        for path in files:
            heading = read_heading(path)
            if not is_finished(path):
                notify(f"{path} has no end, as after a kill: its whole steps are used")
            if heading is None:
                continue
            check_contract(run.path, heading.contract, description)
            session = heading.session
            if heading.first != counts.setdefault(session.id, 0):
                raise DamagedStepsError(
                    f"{path} begins at step {heading.first}, and those from {counts[session.id]} are missing"
                )
            for records in _in_blocks(read_records(path), session):
                counts[session.id] = counts[session.id] + len(records)
                done = done + records.nbytes
                yield session, records, done / total
    except DamagedStepsError as error:
        raise UserError(str(error)) from None
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}") from None


def _in_blocks(records: Iterator[bytes], session: Session) -> Iterator[Records]:
    while data := b"".join(islice(records, max(1, BLOCK_BYTES // session.dtype.itemsize))):
        yield np.frombuffer(data, session.dtype)
