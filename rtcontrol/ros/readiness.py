"""Being ready for the next tick. After a sleep the caches are cold, and the same code takes several times as long."""

import math
import os
from collections.abc import Callable

from rtcontrol.config.schema import Robot

_LONGEST_LEAD_SECONDS = 0.002
_SHARE_OF_A_PERIOD = 0.25


class Readiness:
    """It warms the caches shortly before a tick is due and, with `realtime.spin`, does not sleep again until then."""

    def __init__(self, robot: Robot, warm: Callable[[], None]) -> None:
        self._period = robot.period
        self._lead = min(_LONGEST_LEAD_SECONDS, _SHARE_OF_A_PERIOD * robot.period)
        self._spins = robot.realtime.spin and not robot.use_sim_time
        # With a delay, inference does not stand between sensor and command.
        self._warms = robot.delay == 0
        self._warm = warm
        self._warm_by = -math.inf
        self._spin_until = -math.inf
        self.wake_at = math.inf
        """When `poll` should be called, even if no message comes."""

    def ticked(self, now: float, took: float) -> None:
        """A tick began at `now`, and took this many seconds."""
        due = now + self._period
        warms = self._warms and took < self._lead  # or the warming itself would hold up the tick
        self._warm_by = due - self._lead / 2 if warms else -math.inf
        self._spin_until = due + self._lead if self._spins else -math.inf
        self.wake_at = due - self._lead if warms or self._spins else math.inf

    def poll(self, now: float) -> None:
        if now < self.wake_at:
            return
        if now < self._warm_by:
            self._warm()
            self._warm_by = -math.inf
        if now < self._spin_until:
            os.sched_yield()  # the middleware's thread, which brings the message, may need this core
        else:
            self.wake_at = math.inf
