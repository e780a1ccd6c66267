"""Efforts that lead joints of unknown inertia along a path."""

import math

import numpy as np

from rtcontrol.config.values import Vector

_FIRST_SHARE = 1e-4
"""Of the highest effort, at one amplitude from the path."""
_GROWTH_RATE = 2.0
"""In 1/s."""
_MEMORY_SECONDS = 1.0
_SMOOTHING_SECONDS = 0.06
_HIGHEST_FREQUENCY = 4.0
"""Of the spring, in rad/s."""
_PHASE_LOST_TO_LAG = 0.3
_UNKNOWN_LAG_SECONDS = 0.04
_DAMPING_RATIO = 0.8


class AdaptiveSpring:
    """A soft, damped spring between each joint and its path.

    Its gains follow the joint's inertia, which is the usual effort over the usual acceleration. That estimate
    grows from nothing, and falls at once, so a light joint never meets the gains of a heavy one.
    """

    def __init__(self, highest: Vector, amplitude: Vector, period: float, in_flight: int) -> None:
        self._highest = highest
        self._period = period
        lag = (1 + in_flight) * period + _UNKNOWN_LAG_SECONDS
        self._frequency = min(_HIGHEST_FREQUENCY, _PHASE_LOST_TO_LAG / lag)
        self._most_inertia = highest / np.maximum(amplitude, 1e-6) / self._frequency**2
        self._inertia = self._least_inertia = _FIRST_SHARE * self._most_inertia
        self._speed: Vector | None = None
        self._stages = np.zeros((2, 2, len(highest)))
        """Of a low-pass filter, for the effort and the acceleration."""
        self._mean_squares = np.zeros((2, len(highest)))

    def efforts(self, gap: Vector, path_speed: Vector, speed: Vector, last_effort: Vector) -> Vector:
        """`gap` is from each joint to its path."""
        acceleration = (speed - (speed if self._speed is None else self._speed)) / self._period
        self._speed = speed
        smoothed = np.array([last_effort, acceleration])
        for stage in self._stages:
            stage += self._share(_SMOOTHING_SECONDS) * (smoothed - stage)
            smoothed = stage
        self._mean_squares += self._share(_MEMORY_SECONDS) * (smoothed**2 - self._mean_squares)
        measured = np.sqrt(self._mean_squares[0] / np.maximum(self._mean_squares[1], 1e-30))
        grown = np.minimum(self._inertia * math.exp(_GROWTH_RATE * self._period), self._most_inertia)
        self._inertia = np.maximum(np.minimum(grown, measured), self._least_inertia)
        frequency = self._frequency
        wanted = frequency**2 * gap + 2 * _DAMPING_RATIO * frequency * (path_speed - speed)
        return np.clip(self._inertia * wanted, -self._highest, self._highest)

    def _share(self, seconds: float) -> float:
        return 1 - math.exp(-self._period / seconds)
