"""The stiffness and damping that go with a target, and the efforts that follow from them.

A *setpoint* is all that goes out to the robot: the command and, where any part has gains, then a kp for each of its
values and then a kd for each.
"""

import numpy as np

from rtcontrol.actions.command_types import TWISTS
from rtcontrol.config.schema import Action
from rtcontrol.config.values import Vector, spread


class PartGains:
    def __init__(self, key: str, spec: Action) -> None:
        stated = spec.gains
        assert stated
        if spec.interface == "effort" or spec.type in TWISTS:
            raise ValueError(
                f"{key}.gains: they need joints with `interface: position` or `velocity`. "
                "For a controller that takes efforts, add `as_effort: true` to the gains"
            )
        self.kp = spread(stated.kp, spec.joints, f"{key}.gains.kp")
        self.kd = spread(stated.kd, spec.joints, f"{key}.gains.kd")
        self.max_effort = spread(stated.max_effort or np.inf, spec.joints, f"{key}.gains.max_effort", np.inf)
        if min(self.kp.min(), self.kd.min()) < 0 or self.max_effort.min() <= 0:
            raise ValueError(f"{key}.gains: kp and kd must not be negative, and max_effort must be above 0")
        if spec.interface == "velocity" and self.kp.any():
            raise ValueError(
                f"{key}.gains.kp: must be 0 for `interface: velocity`, which has no target position"
            )
        if stated.as_effort and not np.isfinite(self.max_effort).all():
            raise ValueError(f"{key}.gains.max_effort: `as_effort` needs it for every joint")
        if stated.as_effort and spec.type == "JointTrajectory":
            raise ValueError(f"{key}.gains.as_effort: a JointTrajectory takes no efforts")
        self.as_effort = stated.as_effort
        self.reach_the_robot = bool(stated.as_effort or stated.topic or stated.kp_fields)
        """False where they only say which gains the driver has been given."""


class EffortLaw:
    """effort = kp · (target − position) + kd · (target speed − velocity), for some joints of a setpoint."""

    def __init__(self, parts: list[tuple[slice, str, PartGains]], command_size: int) -> None:
        """For each part: its place in a command, its interface and its gains."""
        self.places = np.concatenate([np.arange(place.start, place.stop) for place, _, _ in parts])
        self._kp_places = self.places + command_size
        self._kd_places = self.places + 2 * command_size
        self._by_speed = np.concatenate(
            [np.full(len(gains.kp), float(interface == "velocity")) for _, interface, gains in parts]
        )
        self._highest = np.concatenate([gains.max_effort for _, _, gains in parts])
        self._lowest = -self._highest

    def efforts(self, setpoint: Vector, positions: Vector, velocities: Vector) -> Vector:
        target = setpoint[self.places]
        efforts = setpoint[self._kp_places] * (target - positions)
        efforts += setpoint[self._kd_places] * (target * self._by_speed - velocities)
        return np.minimum(np.maximum(efforts, self._lowest), self._highest)
