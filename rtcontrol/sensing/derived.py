"""Readings that follow from others: a tool's pose and velocity, and how far a goal is."""

import numpy as np

from rtcontrol.config.values import Indices, Vector, all_finite
from rtcontrol.kinematics.arm import Arm


class ToolReading:
    def __init__(self, arm: Arm, positions: Indices, velocities: Indices | None, place: slice) -> None:
        self.arm = arm
        self._positions = positions
        self._velocities = velocities
        self._place = place

    def fill(self, values: Vector) -> None:
        joints = values[self._positions]
        if not all_finite(joints):
            values[self._place] = np.nan
            return
        tool = self.arm.chain.at(joints)
        speeds = np.full(len(joints), np.nan) if self._velocities is None else values[self._velocities]
        values[self._place] = np.concatenate((tool.position, tool.orientation, tool.jacobian @ speeds))


class GoalError:
    def __init__(self, desired: slice, achieved: slice, place: slice) -> None:
        self.size = desired.stop - desired.start
        self._desired = desired
        self._achieved = achieved
        self._place = place

    def fill(self, values: Vector) -> None:
        values[self._place] = values[self._desired] - values[self._achieved]
