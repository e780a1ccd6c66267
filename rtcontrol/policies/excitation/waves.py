"""The shape of the test motion."""

import math

import numpy as np

from rtcontrol.config.values import Vector

GROWTH_SECONDS = 4.0
_SINES = 6
_LOWEST_HZ = 0.15
_HIGHEST_HZ = 4.0
_TICKS_IN_A_CYCLE = 5
_SIZE = 0.65
"""The root mean square of the sum, before it is bent into ±1."""


class Waves:
    """Sums of sines within ±1. Each has frequencies of its own, so that a fit can tell the joints apart."""

    def __init__(self, count: int, rate_hz: float, random: np.random.Generator) -> None:
        highest = min(_HIGHEST_HZ, rate_hz / _TICKS_IN_A_CYCLE)
        lowest = min(_LOWEST_HZ, highest / 10)
        bands = (np.arange(_SINES) + random.uniform(size=(count, _SINES))) / _SINES
        self._speeds = math.tau * lowest * (highest / lowest) ** bands
        self._phases = random.uniform(0, math.tau, (count, _SINES))
        weights = self._speeds**-0.5
        self._weights = weights * _SIZE / np.sqrt((weights**2).sum(1, keepdims=True) / 2)
        self.usual_speed: Vector = np.sqrt(((self._weights * self._speeds) ** 2).sum(1) / 2)
        """In 1/s. No wave is ever over 3.5 times as fast."""

    def at(self, seconds: float) -> Vector:
        return np.tanh((self._weights * np.sin(self._speeds * seconds + self._phases)).sum(1))


def growth(seconds: float) -> float:
    """From 0 to 1, with no jerk at either end."""
    share = min(1.0, seconds / GROWTH_SECONDS)
    return share * share * (3 - 2 * share)
