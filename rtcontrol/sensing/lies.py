"""Readings that contradict themselves, although they come on time and look sound."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import eq

from rtcontrol.sensing.picking import picker

_FROZEN_SECONDS = 0.5
_FROZEN_TRAVEL = 0.5
_SLOWEST_CLAIM = 0.1
"""Both in radians or metres. At rest, a coarse encoder's estimate of speed may stick at a small value."""
_NEVER_FILLED = ([0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0])
_IDENTITY = _NEVER_FILLED[-1]
_GRAVITY = 9.81
_TILT = 0.25
_TILTED_SECONDS = 0.25
_TURN = 0.5
_USE_A_FILTER = "Use the topic of a filter such as imu_filter_madgwick"


@dataclass(frozen=True)
class Motion:
    """A value and its rate of change, by their places in a sensor's reading."""

    label: str
    value: slice
    rate: slice
    unit: float = 1.0


class FrozenReading:
    """One reading, repeated to the last bit while it claims to move."""

    def __init__(self, sensor: str, motions: list[Motion]) -> None:
        self._sensor = sensor
        self._motions = motions
        self._leading_values = picker([motion.value.start for motion in motions])
        self._rates = picker(
            [place for motion in motions for place in range(motion.rate.start, motion.rate.stop)]
        )
        self._slowest_claim = _SLOWEST_CLAIM * min(motion.unit for motion in motions)
        self._last: list[float] = []
        self._last_leading: Sequence[float] = ()
        self._repeated_since: dict[str, float] = {}

    def check(self, reading: list[float], now: float) -> str | None:
        last = self._last
        leading = self._leading_values(reading)
        any_repeats = any(map(eq, leading, self._last_leading))
        self._last = reading
        self._last_leading = leading
        # Nearly every reading has moved or is at rest, and need not be looked at value by value.
        if not any_repeats or math.hypot(*self._rates(reading)) <= self._slowest_claim:
            self._repeated_since.clear()
            return None
        problem = None
        for motion in self._motions:
            if reading[motion.value] != last[motion.value] or reading[motion.rate] != last[motion.rate]:
                self._repeated_since.pop(motion.label, None)
                continue
            seconds = now - self._repeated_since.setdefault(motion.label, now)
            if seconds >= _FROZEN_SECONDS:
                problem = problem or self._judge(motion, reading, seconds)
        return problem

    def _judge(self, motion: Motion, reading: list[float], seconds: float) -> str | None:
        speed = math.hypot(*reading[motion.rate])
        if not (speed > _SLOWEST_CLAIM * motion.unit and speed * seconds > _FROZEN_TRAVEL * motion.unit):
            return None
        value = reading[motion.value]
        if value in _NEVER_FILLED or not all(map(math.isfinite, value)):  # a driver that reports only speeds
            return None
        return (
            f"{self._sensor} is stuck: it repeats one reading of {motion.label}, "
            f"although that claims a speed of {speed:.3g}"
        )


class UnfilledOrientation:
    """An IMU's orientation that stays exactly a new message's, while its other fields show a tilt or a turn."""

    def __init__(self, sensor: str) -> None:
        self._sensor = sensor
        self.was_filled = False
        self._level_at = -math.inf
        self._heard_at = math.inf
        self._last_rates: list[float] = []
        self._turned = [0.0, 0.0, 0.0]

    def check(self, reading: list[float], now: float) -> str | None:
        if not any(reading[:4]):  # a new message's in ROS 1 and on microcontrollers
            return (
                f"the orientation of {self._sensor} was never filled in: it is all zeros, "
                f"which is no rotation. {_USE_A_FILTER}"
            )
        self.was_filled = self.was_filled or reading[:4] != _IDENTITY
        if self.was_filled:
            return None
        evidence = self._tilt(reading[7:], now), self._turn(reading[4:7], now)
        if not any(evidence):
            return None
        return (
            f"the orientation of {self._sensor} was never filled in: it stays level, "
            f"while {evidence[0] or evidence[1]}. {_USE_A_FILTER}"
        )

    def _tilt(self, acceleration: list[float], now: float) -> str | None:
        size = math.hypot(*acceleration)
        if not 0.7 * _GRAVITY < size < 1.3 * _GRAVITY:  # then it does not show where gravity points
            return None
        tilt = math.acos(max(-1.0, min(1.0, acceleration[2] / size)))
        if tilt <= _TILT:
            self._level_at = now
        return (
            f"the acceleration shows a tilt of {tilt:.2f} rad"
            if now - self._level_at > _TILTED_SECONDS
            else None
        )

    def _turn(self, rates: list[float], now: float) -> str | None:
        seconds = min(max(now - self._heard_at, 0.0), _TILTED_SECONDS)
        if rates != self._last_rates and all(
            map(math.isfinite, rates)
        ):  # a live gyroscope never repeats itself
            self._turned = [angle + rate * seconds for angle, rate in zip(self._turned, rates, strict=True)]
        self._heard_at = now
        self._last_rates = rates
        turn = math.hypot(*self._turned)
        return f"the angular velocity adds up to a turn of {turn:.2f} rad" if turn > _TURN else None
