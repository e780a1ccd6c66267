"""Rotations, with quaternions in ROS's order: x, y, z, w."""

import math


def projected_gravity(x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    """The unit vector of gravity in the frame that has this orientation. NaN for a quaternion of zeros."""
    length_squared = x * x + y * y + z * z + w * w
    twice = 2.0 / length_squared if length_squared > 1e-12 else math.nan
    return twice * (w * y - x * z), -twice * (y * z + w * x), twice * (x * x + y * y) - 1.0
