"""An arm's joint command as the pose or the twist that a Cartesian controller takes."""

import numpy as np

from rtcontrol.actions.kinds import ToolPart
from rtcontrol.config.values import Vector
from rtcontrol.sensing.geometry import rotation_between

_LAG_SECONDS = 0.1
"""Of the controller and the arm. A twist closes the gap slowly enough not to overshoot with this much."""
_SLOWEST_TURN = 0.5
"""In rad/s: for holding or homing an orientation that the policy turns more slowly, or not at all."""


class CartesianSetpoint:
    def __init__(self, part: ToolPart, period: float) -> None:
        self._part = part
        self._chain = part.arm.chain
        self._takes_poses = part.spec.type == "PoseStamped"
        self._closing_seconds = 2 * period + _LAG_SECONDS
        turn = max([_SLOWEST_TURN, *(angle / period for angle in part.steps.turn.values())])
        self._fastest = np.repeat([part.steps.step / period, turn], 3)
        self._twist = np.zeros(6)

    def drive(self, command: Vector, readings: Vector) -> None:
        """The twist leads from the measured pose to the command's, so that errors of speed do not add up."""
        if not self._takes_poses:
            measured = self._chain.at(readings[self._part.positions])
            aim = self._chain.at(command[self._part.place])
            gap = [
                *(aim.position - measured.position),
                *rotation_between(measured.orientation, aim.orientation),
            ]
            twist = np.array(gap) / self._closing_seconds
            self._twist = twist / max(1.0, np.abs(twist / self._fastest).max())

    def stop(self) -> None:
        self._twist = np.zeros(6)

    def values(self, command: Vector) -> Vector:
        if not self._takes_poses:
            return self._twist
        tool = self._chain.at(command[self._part.place])
        return np.concatenate((tool.position, tool.orientation))
