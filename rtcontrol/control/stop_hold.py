"""Repeating a stop. Real controllers subscribe best-effort and keep their last command, so one can be lost."""

import math

from rtcontrol.config.values import Vector

HOLD_SECONDS = 1.0
"""A pose is held no longer: someone may move the stopped robot, and a controller that came back would throw it."""
_LONGEST_INTERVAL_SECONDS = 0.1
_ROUNDING_SECONDS = 1e-9


class StopHold:
    def __init__(self, period: float, seconds: float = HOLD_SECONDS) -> None:
        self._seconds = seconds
        self.interval = min(period, _LONGEST_INTERVAL_SECONDS)
        self.is_endless = False
        self._command: Vector | None = None
        self._next = math.inf
        self._until = -math.inf

    def start(self, command: Vector, since: float, is_endless: bool) -> None:
        """The first of its repeats is due at once."""
        self.is_endless = is_endless
        self._command = command
        self._next = -math.inf
        self._until = since + self._seconds

    def end(self) -> None:
        self._command = None

    def is_holding(self, now: float) -> bool:
        """Whether the stop's own second is still running. Nobody waits for an endless one's later repeats."""
        return self._command is not None and now <= self._until

    def deadline(self) -> float:
        """When `due` should next be asked."""
        return math.inf if self._command is None else self._next

    def due(self, now: float) -> Vector | None:
        """The stop, if it is time to send it again."""
        if self._command is None or now < self._next - _ROUNDING_SECONDS:
            return None
        if now > self._until and not self.is_endless:
            self.end()
        elif now - self._next < self.interval / 2:
            self._next += self.interval
        else:
            self._next = now + self.interval
        return self._command
