"""Logged steps with the action of a base policy in their x, or without it."""

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.control.step import Records, Session
from rtcontrol.errors import UserError
from rtcontrol.faults import Fault
from rtcontrol.policies.action_source import ActionSource, Situation
from rtcontrol.policies.corrected import BaseInState
from rtcontrol.policies.opening import as_source, open_base
from rtcontrol.runs.datasets.blocks import Blocks
from rtcontrol.tasks.task import State


def without_base_actions(blocks: Blocks, plain: Description) -> Blocks:
    for session, records, share in blocks:
        yield *_resized(session, records, plain), share


def with_base_actions(blocks: Blocks, description: Description, name: str) -> Blocks:
    """What the base would have proposed at each step. Each session's steps must come in order."""
    assert description.base
    with open_base(description) as policy:
        base = _BaseOnLog(as_source(policy, description.base), description)
        for plain_session, plain, share in blocks:
            session, records = _resized(plain_session, plain, description)
            try:
                base.fill_in(session, records)
            except Fault as fault:
                raise UserError(f"the base cannot say what it would have done in {name}: {fault}") from None
            yield session, records, share


def _resized(old_session: Session, old: Records, wanted: Description) -> tuple[Session, Records]:
    """The base's action is last in x."""
    session = old_session.model_validate(old_session.model_dump() | {"observation": wanted.observation.parts})
    records = np.zeros(len(old), session.dtype)
    size = min(session.observation_size, old_session.observation_size)
    for field in session.dtype.names or ():
        if field.endswith("observation"):
            records[field][:, :size] = old[field][:, :size]
        else:
            records[field] = old[field]
    return session, records


class _BaseOnLog:
    """The base sees the logged states, and acts on none of them."""

    def __init__(self, base: ActionSource, description: Description) -> None:
        self._base = base
        self._in_state = BaseInState(base, description)
        self._description = description
        self._readings = np.zeros(len(description.layout.labels))
        self._goes_on_with: tuple[int, int] | None = None
        """The session and the number of the step that the last one led to."""
        self._x = np.zeros(description.observation.size, np.float32)
        self._ticks = 0

    def fill_in(self, session: Session, records: Records) -> None:
        for step in records:
            if self._goes_on_with != (session.id, step["sequence"]):
                self._ticks = 0
                self._base.reset(step["command"])
                self._in_state.fill_in(self._situation(step, step["observation"], step["frame"]))
            else:
                step["observation"] = self._x
            self._ticks += 1
            self._in_state.fill_in(self._situation(step, step["next_observation"], step["next_frame"]))
            self._x = step["next_observation"]
            has_ended = step["terminated"] or step["truncated"]
            self._goes_on_with = None if has_ended else (session.id, step["sequence"] + 1)

    def _situation(self, step: np.void, x: Vector32, frame: Pixels) -> Situation:
        description = self._description
        return Situation(
            self._ticks * description.robot.period,
            x,
            frame.reshape(description.images.shape) if description.images else None,
            State(description.layout, self._readings),
            self._readings,
            step["action"],
            step["command"],
        )
