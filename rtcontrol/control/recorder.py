"""Numbers finished steps and hands them on."""

from collections import deque
from collections.abc import Callable

from rtcontrol.control.step import Outcome, Session, Step


class Recorder:
    """Holds the newest step back for one tick, so that a fault can still mark it as its episode's last."""

    def __init__(self, session: Session, epoch_ns: int, emit: Callable[[bytes], None] | None) -> None:
        self.session = session
        self._epoch_ns = epoch_ns
        self._emit = emit
        self._held: Step | None = None
        self._return = 0.0
        self.steps = self.steps_by_person = 0
        self.episodes = self.kept_episodes = 0
        self.last_return = 0.0
        self.last_success = False
        self.newest: Step | None = None
        self.recent_returns: deque[float] = deque(maxlen=5)

    def add(self, step: Step) -> None:
        self._release()
        self._held = self.newest = step
        self.steps += 1
        self.steps_by_person += step.by_person
        self._return += step.reward

    def end_episode(self, whole: bool) -> None:
        """`whole` is false where something other than the task or its time limit cut the episode short."""
        self.last_success = bool(self._held and self._held.outcome is Outcome.SUCCESS)
        if self._held:
            self._held.truncated |= not self._held.terminated
            self._held.outcome = self._held.outcome if whole else Outcome.CUT
        self.kept_episodes += bool(whole and self._held and self._held.outcome is not Outcome.DISCARD)
        self._release()
        if whole:
            self.recent_returns.append(self._return)
        self.last_return = self._return
        self._return = 0.0
        self.episodes += 1

    def _release(self) -> None:
        held = self._held
        self._held = None
        if held and self._emit:
            self._emit(self.session.pack(held, self.steps - 1, self._epoch_ns))
