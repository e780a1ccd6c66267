"""From a lidar's scan, whatever its length and first angle, to the nearest range in each sector."""

import math
from array import array
from functools import lru_cache
from typing import Any

import numpy as np

from rtcontrol.config.values import Vector

_SIMULATED_RANGE = 0.01, 1000.0


class Sectors:
    def __init__(self, edges: list[float], max_range: float) -> None:
        """`edges`: angles from straight ahead, anticlockwise and rising. A sector lies between each two."""
        self._edges = np.array(edges) - edges[0]
        self._max_range = max_range
        self._first_edge = edges[0]
        self._sector_of = lru_cache(maxsize=8)(self._sort_beams)

    def read(self, message: Any) -> Vector:
        """NaN and zero are no echo, and −∞ one that is too near. Where nothing is known, the range is NaN."""
        ranges = np.array(message.ranges, np.float64)
        least = message.range_min
        if not (np.abs(ranges) > 0).any():  # a lidar that is blind, or has stopped turning
            return np.full(len(self._edges) - 1, math.nan)
        sectors = self._sector_of(len(ranges), message.angle_min, message.angle_increment)
        ranges[ranges == -math.inf] = max(least, 1e-6)
        measured = (ranges >= least) & (ranges > 0)
        nearest = self._nearest(
            np.where(measured & (ranges <= (message.range_max or math.inf)), ranges, math.inf), sectors
        )
        # A few ranges below the least are noise. A sector with nothing else is blocked.
        below, valid = (
            np.bincount(sectors, beams, len(self._edges))[:-1]
            for beams in (~measured & (ranges > 0), measured)
        )
        return np.where((below > 0) & (valid == 0), least, nearest)

    def read_simulated(self, ranges: Vector) -> Vector:
        return self._nearest(ranges, self._sector_of(len(ranges), *simulated_angles(len(ranges))))

    def _nearest(self, ranges: Vector, sectors: Any) -> Vector:
        nearest = np.full(len(self._edges), math.nan)
        nearest[sectors] = self._max_range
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
