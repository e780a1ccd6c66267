"""What stands between a pose or a twist and the joints' servos, as MoveIt Servo or a Cartesian controller does."""

import math

import numpy as np

from rtcontrol.actions.kinds import ToolPart
from rtcontrol.config.values import Vector
from rtcontrol.kinematics.inverse import solve
from rtcontrol.sensing.geometry import from_rotation_vector, product

_CYCLE_SECONDS = 0.01
_TIMEOUT_SECONDS = 0.1
"""MoveIt Servo's default `incoming_command_timeout`, after which a twist no longer counts."""


class CartesianController:
    def __init__(self, part: ToolPart, physics_step: float) -> None:
        self.part = part
        self._chain = part.arm.chain
        self._takes_poses = part.spec.type == "PoseStamped"
        self._steps_in_a_cycle = max(1, math.floor(_CYCLE_SECONDS / physics_step + 1e-9))
        self._cycle = self._steps_in_a_cycle * physics_step
        self.rest_at(np.zeros(len(part.joints)))

    def rest_at(self, joints: Vector) -> Vector:
        """Returns the message's values that keep it there."""
        self.joints = self._posture = joints
        tool = self._chain.at(joints)
        self._steps = 0
        self.take(np.concatenate((tool.position, tool.orientation)) if self._takes_poses else np.zeros(6))
        return self._values

    def take(self, values: Vector) -> None:
        self._values = values
        self._age = 0.0

    def step(self) -> None:
        """Call it before each physics step. It moves `joints`."""
        self._steps += 1
        if (self._steps - 1) % self._steps_in_a_cycle:
            return
        self._age += self._cycle
        if self._takes_poses:
            position = self._values[:3]
            x, y, z, w = self._values[3:].tolist()
            orientation = x, y, z, w
        elif self._age <= _TIMEOUT_SECONDS + 1e-9 and self._values.any():
            tool = self._chain.at(self.joints)
            motion = self._values * self._cycle
            position = tool.position + motion[:3]
            orientation = product(from_rotation_vector(motion[3:].tolist()), tool.orientation)
        else:
            return
        part = self.part
        change = part.max_joint_speed * self._cycle
        bounds = (
            np.clip(self.joints - change, part.low, part.high),
            np.clip(self.joints + change, part.low, part.high),
        )
        self.joints = solve(self._chain, self.joints, position, orientation, self._posture, bounds)
