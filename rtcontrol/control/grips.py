"""The goals of grippers that are actions. In a setpoint, NaN stands for no goal: the gripper goes on as it was."""

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector

_SMALLEST_CHANGE = 1e-3
"""Of the range. A filter's tail and a float32's rounding are no new targets."""


class Grips:
    """Fingers that hold something stand short of their goal. A goal at their measured gap would let go of it."""

    def __init__(self, description: Description) -> None:
        actions = description.actions
        self._places = actions.grippers
        self._holds = np.isnan(description.command_limits.stop[self._places])
        self._smallest_change = _SMALLEST_CHANGE * (actions.high - actions.low)[self._places]
        self._goals = np.full(len(self._places), np.nan)
        self._targets = self._goals
        """What a command must differ from to be a new goal."""

    def start_from(self, standing_still: Vector) -> None:
        self._goals = np.full(len(self._places), np.nan)
        self._targets = np.where(self._holds, standing_still[self._places], np.nan)

    def drive(self, command: Vector) -> None:
        asked = command[self._places]
        is_the_same = np.abs(asked - self._targets) <= self._smallest_change
        self._goals = np.where(is_the_same, self._goals, asked)
        self._targets = np.where(is_the_same, self._targets, asked)

    def stop(self, command: Vector) -> None:
        self._targets = command[self._places]
        self._goals = np.where(self._holds, np.nan, self._targets)

    def put_into(self, setpoint: Vector) -> Vector:
        setpoint = setpoint.copy()
        setpoint[self._places] = self._goals
        return setpoint
