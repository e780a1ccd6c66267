"""When to tick. A late tick is counted and skipped, never made up."""

import math

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.sensing.readings import Readings

_GAPS_AVERAGED = 100
_SAME_RATE = 0.02
"""A sensor this close to our rate has it, by a clock of its own."""


class Ticks:
    """`poll` says whether to tick now; `take_missed` then says how many ticks were skipped before this one."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._missed = 0
        self._due: float | None = None

    def restart(self) -> None:
        """Forget the phase, as when a reset has restarted the robot's clock."""
        self._missed = 0
        self._due = None

    def take_missed(self) -> int:
        missed = self._missed
        self._missed = 0
        return missed

    def deadline(self) -> float:
        """When `poll` should next be called, even if no message comes."""
        return math.inf

    def poll(self, now: float, fresh: bool) -> bool:
        """`fresh` is whether the ticking sensor has sent a reading since the last call."""
        raise NotImplementedError


class TimerTicks(Ticks):
    """Absolute deadlines. A tick is late once half of its period has gone."""

    def deadline(self) -> float:
        return math.inf if self._due is None else self._due

    def poll(self, now: float, fresh: bool) -> bool:
        if self._due is None:
            self._due = now
        missed = max(0, math.floor((now - self._due) / self._period + 0.5))
        self._missed += missed
        self._due += missed * self._period
        if now < self._due:
            return False
        self._due += self._period
        return True


class SensorTicks(Ticks):
    """Fires on the message nearest to each deadline, whatever the sensor's rate."""

    def __init__(self, period: float, sensor_period: float) -> None:
        super().__init__(period)
        self._interval = sensor_period
        self._gaps = 50  # the stated rate counts as this many
        self._last_message = -math.inf

    def poll(self, now: float, fresh: bool) -> bool:
        if not fresh:
            return False
        period = self._period
        gap = now - self._last_message
        self._last_message = now
        if gap < 1.5 * period:  # longer gaps are losses, not the sensor's rate
            self._gaps = min(self._gaps + 1, _GAPS_AVERAGED)
            self._interval += (gap - self._interval) / self._gaps
        if self._due is None:
            self._due = now + period
            return True

        error = now - self._due
        every_message = self._interval > (1 - _SAME_RATE) * period
        if error < -min(self._interval, period) / 2:
            if not every_message:
                return False
            # The phase came from a late message, so the step under way is too short to learn from.
            self._missed = max(self._missed, 1)
            self._due = now + period
            return True
        missed = max(0, math.floor(error / period + 0.5))
        error -= missed * period
        self._missed += missed
        if missed and error < -period / 4:  # too late for its own tick, and not the next one's message
            self._due = None
            return False
        # A sensor at our rate has its own clock, which we follow. A faster one is sampled on ours.
        self._due += (missed + 1) * period + (0.2 * error if every_message else 0.0)
        return True


class CountedTicks(Ticks):
    """Fires on each new value of a Gymnasium simulator's step counter."""

    def __init__(self, period: float, counter: Vector) -> None:
        super().__init__(period)
        self._counter = counter
        self._last: float | None = None

    def restart(self) -> None:
        super().restart()
        self._last = None

    def poll(self, now: float, fresh: bool) -> bool:
        step = float(self._counter[0])
        if not fresh or step == self._last:
            return False
        if self._last is not None and math.isfinite(step - self._last):
            self._missed += int(step - self._last) - 1 if step > self._last else 1
        self._last = step
        return True


def ticks_for(description: Description, readings: Readings) -> Ticks:
    robot = description.robot
    if robot.tick == "timer":
        return TimerTicks(robot.period)
    if description.gymnasium_sensor:
        counter = readings.values[description.layout.fields[f"{description.gymnasium_sensor}.step"]]
        return CountedTicks(robot.period, counter)
    return SensorTicks(robot.period, robot.sensor_period(robot.ticking_sensor))
