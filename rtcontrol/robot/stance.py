"""What standing still means for each commanded joint: staying where it is measured, or getting its stop."""

import numpy as np

from rtcontrol.robot.action_part import ActionPart
from rtcontrol.robot.actions import ActionMap
from rtcontrol.robot.command_limits import CommandLimits
from rtcontrol.robot.readings import ReadingLayout
from rtcontrol.robot.values import Vector

_POSE_TOLERANCE = 0.1


class Stance:
    def __init__(self, actions: ActionMap, limits: CommandLimits, layout: ReadingLayout) -> None:
        def is_commanded_to_its_pose(part: ActionPart) -> bool:
            # Many grippers report no position, and one with choices and a stated stop needs none.
            holds = bool(np.isnan(limits.stop[part.place]).any())
            return part.spec.interface == "position" and (holds or not part.choices)

        self._actions, self._limits = actions, limits
        self._by_position = actions.places(is_commanded_to_its_pose)
        self._measured = actions.places(lambda part: is_commanded_to_its_pose(part) or bool(part.gains))
        self._positions = layout.use_joints("position", actions.joints_at(self._measured), "position control")
        self._all_measured = len(self._measured) == actions.command_size
        self.holds = bool(np.isnan(limits.stop).any())
        """Whether the stop depends on the pose."""

    def target(self, readings: Vector, stop: Vector) -> Vector:
        if self._all_measured:
            return readings[self._positions]
        target = stop.copy()
        target[self._measured] = readings[self._positions]
        return target

    def command(self, target: Vector, stop: Vector) -> Vector:
        command = stop.copy()
        command[self._by_position] = target[self._by_position]
        return command

    def out_of_range(self, readings: Vector) -> str | None:
        """Which position-controlled joint would jump into the command range, if any."""
        pose, low, high = self.target(readings, self._limits.low), self._limits.low, self._limits.high
        for place in self._by_position:
            if not low[place] - _POSE_TOLERANCE <= pose[place] <= high[place] + _POSE_TOLERANCE:
                joint = self._actions.joints[place]
                return f"'{joint}' is at {pose[place]:.3g}, outside the command range, and would jump into it"
        return None
