"""The series of small steps by which a command is reached between two ticks."""

import math
from collections import deque

import numpy as np

from rtcontrol.actions.command_limits import StreamLimits
from rtcontrol.config.values import Vector

_LAG_SECONDS = 0.2
"""A joint that follows the series is where the series was no longer ago than this."""
_SHORTEST_GAP = 0.75
"""Of an interval. Two points that reach a controller within one of its cycles are one step of twice the size."""
_ROUNDING_SECONDS = 1e-9


class Stream:
    """It counts points and not seconds, so a point that is late is never a larger step."""

    def __init__(self, limits: StreamLimits, period: float, point: Vector) -> None:
        self._limits = limits
        self._interval = 1 / limits.rate_hz
        self._points_in_a_period = math.floor(period * limits.rate_hz + 1e-9)
        self._at_ticks: deque[Vector] = deque(maxlen=math.ceil(_LAG_SECONDS / period) + 1)
        self.rest_at(point)

    def rest_at(self, point: Vector) -> None:
        """End the series. The next one starts from here."""
        self.point = self._target = self._lowest = self._highest = point
        self.deadline = math.inf
        """When the next point is due."""
        self._step = np.zeros_like(point)
        self._points_left = 0
        self._stepped_at = -math.inf
        self._at_ticks.clear()

    def aim(self, command: Vector, now: float) -> Vector:
        """Begin the series to this command, and return its first point."""
        self._at_ticks.append(self.point)
        self._lowest = np.minimum.reduce(self._at_ticks)
        self._highest = np.maximum.reduce(self._at_ticks)
        self._target = command
        self._points_left = self._points_in_a_period
        self.point = np.where(self._limits.is_streamed, self.point, command)
        self.deadline = now + self._interval
        if now - self._stepped_at >= self._interval / 2:
            self._advance(now)
        return self.point

    def due(self, now: float) -> Vector | None:
        """The next point, if it is time for one."""
        if now < self.deadline - _ROUNDING_SECONDS:
            return None
        self.deadline = max(self.deadline + self._interval, now + _SHORTEST_GAP * self._interval)
        self._advance(now)
        return self.point

    def instead_of(self, pose: Vector) -> Vector:
        """Where to hold. A joint that merely lags is held at the last point, as its pose would be a step back."""
        lowest = np.minimum(self._lowest, self.point)
        highest = np.maximum(self._highest, self.point)
        margin = (highest - lowest) / 4
        lags = self._limits.is_streamed & (pose >= lowest - margin) & (pose <= highest + margin)
        return np.where(lags, self.point, pose)

    def _advance(self, now: float) -> None:
        limits = self._limits
        left = self._target - self.point
        step = left / max(1, self._points_left)
        largest = limits.max_step
        if limits.max_step_change is not None:
            largest = np.minimum(largest, _largest_step_that_stops(np.abs(left), limits.max_step_change))
        step = np.minimum(np.maximum(step, -largest), largest)
        if (change := limits.max_step_change) is not None:
            step = np.minimum(np.maximum(step, self._step - change), self._step + change)
        self.point = np.where(step == left, self._target, self.point + step)
        self._step = step
        self._stepped_at = now
        self._points_left -= 1
        if self._points_left <= 0 and (self.point == self._target).all():
            self.deadline = math.inf
        elif self._points_left == 0:  # the next point is the next tick's, unless that tick is late
            self.deadline += self._interval / 2


def _largest_step_that_stops(distance: Vector, change: Vector) -> Vector:
    """The first of the steps s, s − change, s − 2·change, … that together cover the distance."""
    later_steps = np.floor((np.sqrt(1 + 8 * distance / change) - 1) / 2)
    return distance / (later_steps + 1) + change * later_steps / 2
