"""The steps of another run, from its robots' logs and its journal."""

from collections.abc import Callable

import numpy as np

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.control.step import Outcome, Records, Session
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.base_actions import without_base_actions
from rtcontrol.runs.datasets.blocks import BLOCK_BYTES, TOLERANCE, Blocks, Rows, check_contract
from rtcontrol.runs.datasets.encoding import differs_only_in_encoders, encoded_anew
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.stored_steps import StoredSteps


def read_run(run: RunFolder, description: Description, notify: Callable[[str], None]) -> Blocks:
    """Each block holds whole episodes, and none that was discarded."""
    try:
        own = Description(run.robot_values())
    except UserError:
        if not any(run.log_folder().rglob("*.mcap")):
            raise
        own = description  # the logs state their own contracts
    if own.has_base and not description.has_base:
        check_contract(run.path, contract_of(own.without_base()), description)
        yield from without_base_actions(_episodes(run, own, own, notify), description)
    elif differs_only_in_encoders(own, description):
        notify(f"the frames of {run.path} are encoded anew, as the robot's image terms say")
        yield from encoded_anew(_episodes(run, own, own, notify), own, description)
    else:
        yield from _episodes(run, own, description, notify)


def with_usual_actions(blocks: Blocks, run: RunFolder, description: Description) -> Blocks:
    """The same steps, for a learner that has no base."""
    for session, records, share in blocks:
        outside = (np.abs(records["action"]) > 1 + TOLERANCE).any(1) & records["learnable"]
        if outside.any():
            rows = _rows(run, session, records[outside], description)
            rows.refuse(0, "action", "is outside ±1, which only a correction learns from,")
        yield session, records, share


def _rows(run: RunFolder, session: Session, records: Records, description: Description) -> Rows:
    return Rows(f"{run.path}, session {session.id:016x}", int(records["sequence"][0]), description)


def _episodes(
    run: RunFolder, own: Description, description: Description, notify: Callable[[str], None]
) -> Blocks:
    open_episodes: dict[int, tuple[Session, list[Records]]] = {}
    for session, records, share in _stored(run, own, description, notify):
        rows = _rows(run, session, records, description)
        for field in ("observation", "action", "reward", "next_observation"):
            rows.refuse_where(~np.isfinite(records[field]), field, "is NaN or infinite")
        _, earlier = open_episodes.setdefault(session.id, (session, []))
        ends = np.flatnonzero(records["terminated"] | records["truncated"])
        if len(ends):
            whole = np.concatenate((*earlier, records[: ends[-1] + 1]))
            records = records[ends[-1] + 1 :]
            earlier.clear()
            discarded = whole["episode"][whole["outcome"] == Outcome.DISCARD]
            kept = whole[~np.isin(whole["episode"], discarded)]
            _tell_of_lost_verdicts(run, session, kept, notify)
            yield session, _ended_at_gaps(kept), share
        earlier.append(records)
    for session, parts in open_episodes.values():  # a kill left these without an end
        if len(records := np.concatenate(parts)):
            _tell_of_lost_verdicts(run, session, records, notify)
            records["truncated"][-1] = True
            yield session, _ended_at_gaps(records), 1.0


def _tell_of_lost_verdicts(
    run: RunFolder, session: Session, records: Records, notify: Callable[[str], None]
) -> None:
    """A person's mark is on an episode's last step alone."""
    if run.journal_file.exists():  # what a learner has cannot be discarded
        return
    ended = records["episode"][records["terminated"] | records["truncated"]]
    for episode in np.setdiff1d(records["episode"], ended):
        notify(
            f"{run.path}: episode {episode + 1} of session {session.id:016x} lacks its last step, and with it "
            "any mark. It is used as if cut short, even if it was discarded"
        )


def _ended_at_gaps(records: Records) -> Records:
    """The step before a gap ends its episode, so that no transition spans what was lost."""
    numbers = records["sequence"]
    ends = records["terminated"] | records["truncated"]
    before = np.flatnonzero((numbers[1:] != numbers[:-1] + 1) & ~ends[:-1])
    records["truncated"][before] = True
    records["outcome"][before] = Outcome.CUT
    return records


def _stored(
    run: RunFolder, own: Description, description: Description, notify: Callable[[str], None]
) -> Blocks:
    steps = StoredSteps(run, own, notify)
    for stored in steps.sessions:
        check_contract(run.path, stored.contract, description)
    done = 0
    for session, records in steps.blocks(BLOCK_BYTES):
        done += records.nbytes
        yield session, records, min(1.0, done / steps.total_bytes)
