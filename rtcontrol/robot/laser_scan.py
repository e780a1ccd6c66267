"""From a lidar's scan, whatever its length and first angle, to the nearest range in each sector."""

import math
from array import array
from functools import lru_cache
from typing import Any

import numpy as np

from rtcontrol.robot.values import Vector

_SIMULATED_RANGE = 0.01, 1000.0


class Sectors:
    def __init__(self, edges: list[float], max_range: float) -> None:
        """`edges`: angles from straight ahead, anticlockwise and rising. A sector lies between each two."""
        self._edges, self._max_range = np.array(edges) - edges[0], max_range
        self._first_edge = edges[0]
        self._sector_of = lru_cache(maxsize=8)(self._sort_beams)

    def read(self, message: Any) -> Vector:
        """NaN, zero and what the message calls out of range are no echo. −∞ is an echo too near to measure."""
        ranges = np.array(message.ranges, np.float64)
        too_near = ranges == -math.inf
        ranges[
            ~((ranges >= message.range_min) & (ranges > 0) & (ranges <= (message.range_max or math.inf)))
        ] = math.inf
        ranges[too_near] = message.range_min
        return self.nearest(ranges, message.angle_min, message.angle_increment)

    def read_simulated(self, ranges: Vector) -> Vector:
        return self.nearest(ranges, *simulated_angles(len(ranges)))

    def nearest(self, ranges: Vector, first_angle: float, increment: float) -> Vector:
        """NaN if no beam falls in any sector: that scan says nothing, and must not read as open ground."""
        sectors, count = self._sector_of(len(ranges), first_angle, increment), len(self._edges) - 1
        nearest = np.full(count + 1, self._max_range if (sectors < count).any() else math.nan, np.float64)
        np.minimum.at(nearest, sectors, ranges)
        return nearest[:-1]

    def _sort_beams(self, count: int, first_angle: float, increment: float) -> Any:
        """Beams outside every sector get the number after the last."""
        angles = (first_angle - self._first_edge + increment * np.arange(count)) % math.tau
        return np.searchsorted(self._edges, angles, "right") - 1


def simulated_angles(beams: int) -> tuple[float, float]:
    """The first angle and the increment of a scan all the way round, rounded as its message would round them."""
    increment = math.tau / beams
    return float(np.float32(increment / 2 - math.pi)), float(np.float32(increment))


def fill_scan(message: Any, ranges: Vector, joints: list[str]) -> None:
    message.angle_min, message.angle_increment = simulated_angles(len(ranges))
    message.angle_max = -message.angle_min
    message.range_min, message.range_max = _SIMULATED_RANGE
    message.ranges = array("f", ranges.tolist())
