"""From a tool's step to its joints' target: within the box, the lead, the force and the joints' own limits."""

import math

import numpy as np

from rtcontrol.actions.command_limits import CommandLimits
from rtcontrol.actions.kinds import ToolPart
from rtcontrol.config.values import Vector, Vector32
from rtcontrol.control.force_limit import ForceLimiter
from rtcontrol.kinematics.inverse import solve
from rtcontrol.sensing.geometry import Quaternion, from_rotation_vector, product, rotation_between

BOX_TOLERANCE = 1e-4
"""In metres. Inverse kinematics land near their aim, and not on it."""
_HALVINGS = 4


class ToolTarget:
    """For one episode. Steps add to where the last command put the tool, so no limit can wind them up."""

    def __init__(self, part: ToolPart, limits: CommandLimits, period: float, readings: Vector) -> None:
        self.part = part
        self._chain = part.arm.chain
        self._low = limits.low[part.place]
        self._high = limits.high[part.place]
        self._max_change = part.max_joint_speed * period
        if limits.max_change is not None:
            self._max_change = np.minimum(self._max_change, limits.max_change[part.place])
        self._box = np.array(part.steps.box.low), np.array(part.steps.box.high)
        self._posture = readings[part.positions]
        self._first_orientation = self._orientation = self._chain.at(self._posture).orientation
        self._max_angle_ahead = part.lead_steps * max(part.steps.turn.values(), default=0.0)
        self._force = None
        if part.steps.force and part.force is not None:
            self._force = ForceLimiter(part.steps.force, part.force, period, readings, self._orientation)

    def after(self, action: Vector32, last_command: Vector, readings: Vector) -> Vector:
        """The joints' target. The action and the command are this part's shares. Raises Fault."""
        part = self.part
        measured_joints = readings[part.positions]
        measured = self._chain.at(measured_joints)
        commanded = self._chain.at(last_command)
        step, turn = part.motion(action, commanded.orientation)
        if self._force:
            step = self._force.allowed(step, part.steps.step, readings, measured.orientation)
        position = self._allowed_position(commanded.position, step, measured.position)
        self._turn(turn, measured.orientation)

        low = np.clip(last_command - self._max_change, self._low, self._high)
        high = np.clip(last_command + self._max_change, self._low, self._high)
        # A controller that takes poses places the elbow by itself, and we follow it.
        posture = measured_joints if part.spec.is_cartesian else self._posture
        target = solve(self._chain, last_command, position, self._orientation, posture, (low, high))

        # Where the aim is out of reach, the nearest pose may lie outside the box.
        allowed = max(self.part.outside_by(commanded.position), BOX_TOLERANCE)
        for _ in range(_HALVINGS):
            if self.part.outside_by(self._chain.at(target).position) <= allowed:
                return target
            target = (target + last_command) / 2
        return last_command.copy()

    def _allowed_position(self, commanded: Vector, step: Vector, measured: Vector) -> Vector:
        """A tool that is already past a limit stays there, and may only step back."""
        position = commanded + step
        lead = self.part.max_lead
        position = np.clip(
            position, np.minimum(commanded, measured - lead), np.maximum(commanded, measured + lead)
        )
        low, high = self._box
        if self.part.outside_by(commanded) > BOX_TOLERANCE:
            low = np.minimum(low, commanded)
            high = np.maximum(high, commanded)
        return np.clip(position, low, high)

    def _turn(self, turn: Vector, measured: Quaternion) -> None:
        turned = product(from_rotation_vector(turn.tolist()), self._orientation)
        limits = (self._first_orientation, self.part.steps.max_angle), (measured, self._max_angle_ahead)
        if all(
            _angle(other, turned) <= max(limit, _angle(other, self._orientation)) for other, limit in limits
        ):
            self._orientation = turned


def _angle(start: Quaternion, end: Quaternion) -> float:
    return math.hypot(*rotation_between(start, end))
