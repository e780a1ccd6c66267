"""Rotations, with quaternions in ROS's order: x, y, z, w."""

import math
from collections.abc import Sequence

Quaternion = tuple[float, float, float, float]


def product(first: Sequence[float], second: Sequence[float]) -> Quaternion:
    """The orientation that `second` reaches from the frame `first`."""
    x, y, z, w = first
    i, j, k, real = second
    return (
        w * i + x * real + y * k - z * j,
        w * j - x * k + y * real + z * i,
        w * k + x * j - y * i + z * real,
        w * real - x * i - y * j - z * k,
    )


def inverse(orientation: Sequence[float]) -> Quaternion:
    x, y, z, w = orientation
    return -x, -y, -z, w


def turn(axis: Sequence[float], angle: float) -> Quaternion:
    """About a unit vector."""
    sine = math.sin(angle / 2)
    return axis[0] * sine, axis[1] * sine, axis[2] * sine, math.cos(angle / 2)


def heading(orientation: Sequence[float]) -> float:
    """The angle about the vertical at which the frame's x axis points."""
    x, y, z, w = orientation
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def two_columns(orientation: Sequence[float]) -> tuple[float, ...]:
    """The first two columns of its rotation matrix, row by row. NaN for a quaternion of zeros."""
    x, y, z, w = orientation
    length_squared = x * x + y * y + z * z + w * w
    twice = 2.0 / length_squared if length_squared > 1e-12 else math.nan
    return (
        1 - twice * (y * y + z * z),
        twice * (x * y - w * z),
        twice * (x * y + w * z),
        1 - twice * (x * x + z * z),
        twice * (x * z - w * y),
        twice * (y * z + w * x),
    )


def projected_gravity(x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    """The unit vector of gravity in the frame that has this orientation. NaN for a quaternion of zeros."""
    length_squared = x * x + y * y + z * z + w * w
    twice = 2.0 / length_squared if length_squared > 1e-12 else math.nan
    return twice * (w * y - x * z), -twice * (y * z + w * x), twice * (x * x + y * y) - 1.0


def distance_and_bearing(
    goal: Sequence[float], position: Sequence[float], orientation: Sequence[float]
) -> tuple[float, float]:
    """Of a goal on the ground, from a pose in the same frame. The bearing is within ±π, positive to the left."""
    east, north = goal[0] - position[0], goal[1] - position[1]
    return math.hypot(east, north), math.remainder(math.atan2(north, east) - heading(orientation), math.tau)


def rotated(orientation: Sequence[float], vector: Sequence[float]) -> tuple[float, float, float]:
    """A vector of the frame that has this orientation, in the frame that the orientation is given in."""
    return product(product(orientation, (*vector, 0.0)), inverse(orientation))[:3]


def from_rotation_vector(vector: Sequence[float]) -> Quaternion:
    """The turn about this vector, by its length."""
    angle = math.hypot(*vector)
    return turn([value / angle for value in vector], angle) if angle else (0.0, 0.0, 0.0, 1.0)


def rotation_between(start: Sequence[float], end: Sequence[float]) -> tuple[float, float, float]:
    """The shortest turn from one orientation to another, as a rotation vector in the frame that both are given in."""
    x, y, z, w = product(end, inverse(start))
    sine = math.hypot(x, y, z)
    factor = math.copysign(2 * math.atan2(sine, abs(w)) / sine, w) if sine else 0.0
    return x * factor, y * factor, z * factor
