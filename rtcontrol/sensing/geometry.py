"""Rotations, with quaternions in ROS's order: x, y, z, w."""

import math
from collections.abc import Sequence


def projected_gravity(x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    """The unit vector of gravity in the frame that has this orientation. NaN for a quaternion of zeros."""
    length_squared = x * x + y * y + z * z + w * w
    twice = 2.0 / length_squared if length_squared > 1e-12 else math.nan
    return twice * (w * y - x * z), -twice * (y * z + w * x), twice * (x * x + y * y) - 1.0


def distance_and_bearing(
    goal: Sequence[float], position: Sequence[float], orientation: Sequence[float]
) -> tuple[float, float]:
    """Of a goal on the ground, from a pose in the same frame. The bearing is within ±π, positive to the left."""
    x, y, z, w = orientation
    east, north = goal[0] - position[0], goal[1] - position[1]
    heading = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return math.hypot(east, north), math.remainder(math.atan2(north, east) - heading, math.tau)
