"""Scaling the path by how far the joints really go."""

import math

import numpy as np

from rtcontrol.config.values import Vector

_LEAST = 0.1
_MOST_UNDER_EFFORTS = 2.0
_GROWTH_RATE = 0.15
_FADING_RATE = 2.0
"""In 1/s."""
_LOOKAHEAD_SECONDS = 0.2
_SAG_SECONDS = 2.0


class Reach:
    """A soft servo may resonate, and efforts move a loaded joint too little, and let light ones throw each other about.

    So all of a part's joints move less while any goes past its amplitude.
    """

    def __init__(self, amplitude: Vector, usual_speed: Vector, period: float, by_effort: bool) -> None:
        self._amplitude = np.where(amplitude > 0, amplitude, np.inf)  # a joint without room has no say
        self._fastest = 2 * self._amplitude * usual_speed
        self._period = period
        self._by_effort = by_effort
        self._sag = np.zeros_like(amplitude)
        self.factor = 1.0

    def adapt(self, from_centre: Vector, from_path: Vector, speed: Vector) -> None:
        if self._by_effort:
            ahead = np.abs(from_centre + _LOOKAHEAD_SECONDS * speed) / self._amplitude
            excess = max(ahead.max(), (np.abs(speed) / self._fastest).max()) - 1
        else:
            self._sag += (1 - math.exp(-self._period / _SAG_SECONDS)) * (from_path - self._sag)
            excess = 2 * ((np.abs(from_centre - self._sag) / self._amplitude).max() - 1)
        rate = _GROWTH_RATE - _FADING_RATE * min(max(excess, 0.0), 1.0)
        most = _MOST_UNDER_EFFORTS if self._by_effort else 1.0
        self.factor = min(max(self.factor * math.exp(rate * self._period), _LEAST), most)
