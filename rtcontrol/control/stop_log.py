"""Telling of stops and of refusals to arm, and keeping count of them."""

from collections import deque
from collections.abc import Callable
from typing import Any

from rtcontrol.control.recorder import Recorder
from rtcontrol.notices import Level, Notice

ARMED = Notice("armed", Level.INFO)
_PATIENCE_SECONDS = 2.0


class StopLog:
    def __init__(self, recorder: Recorder, notify: Callable[[str], None]) -> None:
        self._recorder = recorder
        self._notify = notify
        self.latest: deque[dict[str, Any]] = deque(maxlen=32)
        self.faults_in_a_row = 0
        """With no good step between them."""
        self._steps_at_fault = 0
        self._refused_since: float | None = None
        self._told = ""

    def armed(self) -> None:
        self._refused_since = None
        self._told = ""
        self._notify(ARMED)

    def disarmed(self, reason: str) -> None:
        self._told = reason
        self._add(f"disarmed: {reason}" if reason else "disarmed", Level.INFO)

    def latched(self, reason: str) -> None:
        made_a_step = self._recorder.steps > self._steps_at_fault
        self.faults_in_a_row = 1 if made_a_step else self.faults_in_a_row + 1
        self._steps_at_fault = self._recorder.steps
        self._add(f"stopped: {reason}", Level.ERROR)

    def refused(self, reason: str, now: float) -> None:
        """Most reasons not to arm are only start-up, and are gone before they would be read."""
        if self._refused_since is None:
            self._refused_since = now
        if reason != self._told and now - self._refused_since > _PATIENCE_SECONDS:
            self._told = reason
            self._refused_since = now
            self._notify(f"not armed: {reason}")

    def _add(self, text: str, level: Level) -> None:
        number = self.latest[-1]["number"] + 1 if self.latest else 1
        recorder = self._recorder
        self.latest.append(
            {"session": recorder.session.id, "number": number, "step": recorder.steps, "reason": text}
        )
        self._notify(Notice(text, level))
