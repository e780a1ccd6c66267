"""Whatever proposes the tick's action. Sources wrap one another, and the tick knows only the outermost."""

from dataclasses import dataclass
from typing import NamedTuple

from rtcontrol.config.values import Pixels, Vector, Vector32
from rtcontrol.tasks.task import State


@dataclass(slots=True)
class Situation:
    """What a source may base its action on."""

    now: float
    observation: Vector32
    """The state x. Under a base policy, a source fills in its last places."""
    frame: Pixels | None
    sensors: State
    readings: Vector
    """The same, as one vector."""
    last_action: Vector32
    last_command: Vector
    blended_to: Vector | None = None
    """While the state machine is blending in, the target that it has come to."""
    after_gap: bool = False
    """Whether ticks were skipped since the last proposal."""


@dataclass(slots=True)
class Proposal:
    action: Vector32
    version: int = 0
    """The learner's number for the weights that chose it, or 0."""
    extras: Vector32 | None = None
    """What an on-policy learner needs to know of the draw."""
    is_repeat: bool = False
    """Whether it is the last action, which lasts for this tick too."""
    by_person: bool = False
    learnable: bool = True
    holds_still: bool = False
    """Whether the source has nothing to play, as while it waits for a chunk."""
    needs_blend: bool = False
    """Whether the robot has changed hands during the state machine's blend, which must then start over."""


class ActualStep(NamedTuple):
    """What was really done during a step, where that is known only afterwards."""

    action: Vector32
    command: Vector
    learnable: bool


class ActionSource:
    def reset(self, standing_still: Vector) -> None:
        """An episode begins, in which this target moves nothing."""

    def propose(self, situation: Situation) -> Proposal:
        """The arrays are the caller's to keep. Raises Fault."""
        raise NotImplementedError

    def conclude(self, situation: Situation) -> None:
        """The episode has ended in this situation, which gets no action."""

    def amend(self, action: Vector32) -> None:
        """This was done in place of its last proposal."""

    def interrupt(self) -> None:
        """Its next proposal will be overruled, so it must not go on with an earlier one."""

    def actual_step(self, began: float, ended: float) -> ActualStep | None:
        """For the step between these times, if its proposal was not what the robot did."""
        return None

    def why_not_ready(self, now: float) -> str | None:
        """Why it cannot act yet. The robot is disarmed for as long as there is a reason."""
        return None

    def problem(self, now: float) -> str | None:
        """Why it has failed, which is a fault."""
        return None

    def warm(self) -> None:
        """Bring its code and weights into the processor's caches, and change nothing."""


class SourceWrapper(ActionSource):
    """Passes on whatever a subclass does not change."""

    def __init__(self, inner: ActionSource) -> None:
        self._inner = inner

    def reset(self, standing_still: Vector) -> None:
        self._inner.reset(standing_still)

    def propose(self, situation: Situation) -> Proposal:
        return self._inner.propose(situation)

    def conclude(self, situation: Situation) -> None:
        self._inner.conclude(situation)

    def amend(self, action: Vector32) -> None:
        self._inner.amend(action)

    def interrupt(self) -> None:
        self._inner.interrupt()

    def actual_step(self, began: float, ended: float) -> ActualStep | None:
        return self._inner.actual_step(began, ended)

    def why_not_ready(self, now: float) -> str | None:
        return self._inner.why_not_ready(now)

    def problem(self, now: float) -> str | None:
        return self._inner.problem(now)

    def warm(self) -> None:
        self._inner.warm()
