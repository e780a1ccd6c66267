"""What standing still means for each commanded joint: staying where it is measured, or getting its stop."""

import math
from typing import Any, NamedTuple

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.actions.command_limits import CommandLimits
from rtcontrol.actions.kinds import ChoicePart
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.values import Vector, spread
from rtcontrol.sensing.reading_layout import ReadingLayout

_POSE_TOLERANCE = 0.1
_WIDEST_RANGE_IN_RADIANS = 5 * math.tau


class Follower(NamedTuple):
    """A joint with a `max_following_error`."""

    place: int
    position: int
    """Its place in the readings."""
    max_error: float


class Stance:
    def __init__(
        self, actions: ActionMap, limits: CommandLimits, layout: ReadingLayout, max_error: Any = None
    ) -> None:
        def is_commanded_to_its_pose(part: ActionPart) -> bool:
            # Many grippers report no position, and one with choices and a stated stop needs none.
            holds = bool(np.isnan(limits.stop[part.place]).any())
            return part.spec.interface == "position" and (holds or part.spec.relative or not part.choices)

        self._actions = actions
        self._limits = limits
        self.by_position = actions.places(is_commanded_to_its_pose)
        """Where the joints lie, in a command, that are commanded to a pose which is measured too."""
        self._measured = actions.places(lambda part: is_commanded_to_its_pose(part) or bool(part.pd_gains))
        self._positioned = actions.places(lambda part: part.spec.interface == "position")
        self._positions = layout.use_joints("position", actions.joints_at(self._measured), "position control")
        self._unmeasured = [
            (part, [layout.find_joint("position", joint) for joint in part.joints])
            for part in actions.parts
            if isinstance(part, ChoicePart) and part.spec.interface == "position"
            if not is_commanded_to_its_pose(part)
        ]
        """Such grippers, with the places of their positions where a sensor reports those all the same."""
        self.reads_pose = bool(len(self._measured))
        self._all_measured = len(self._measured) == actions.command_size
        self.holds = bool(np.isnan(limits.stop).any())
        """Whether the stop depends on the pose."""
        self.commands_poses = bool(len(self.by_position))
        is_stiff = np.ones(actions.command_size, bool)
        if limits.stop_gains is not None:
            with_gains = actions.places(lambda part: bool(part.gains))
            is_stiff[with_gains] = limits.stop_gains[with_gains] > 0
        self.stop_pulls = bool(is_stiff[self.by_position].any())
        """Whether the stop would pull a joint back that has moved since it was measured."""
        self.followers = [] if max_error is None else self._limit_errors(max_error, layout)

    def target(self, readings: Vector, stop: Vector) -> Vector:
        if self._all_measured:
            return readings[self._positions]
        target = stop.copy()
        target[self._measured] = readings[self._positions]
        return target

    def command(self, target: Vector, stop: Vector) -> Vector:
        command = stop.copy()
        command[self._positioned] = target[self._positioned]
        return command

    def as_left(self, standing_still: Vector, last_command: Vector, readings: Vector | None) -> Vector:
        """A gripper that need not be measured stays as it was last told to, unless it is seen at another choice."""
        target = standing_still.copy()
        for part, places in self._unmeasured:
            seen = None
            if readings is not None and None not in places:
                seen = part.choice_at(readings[np.array(places)])
            target[part.place] = last_command[part.place] if seen is None else seen
        return target

    def resting(self, target: Vector, command: Vector, standing_still: Vector) -> Vector:
        """The target that keeps a driven robot where it was last told to be, and stops its speeds and efforts."""
        resting = standing_still.copy()
        resting[self._measured] = target[self._measured]
        resting[self._positioned] = command[self._positioned]
        return resting

    def radian(self, place: int) -> float:
        """About one radian, in a position-controlled joint's own units: a very wide range is in degrees or counts."""
        width = float(self._actions.high[place] - self._actions.low[place])
        return width / math.tau if width > _WIDEST_RANGE_IN_RADIANS else 1.0

    def following_error(self, readings: Vector, command: Vector) -> str | None:
        """Which position-controlled joint is too far from its last command, if any."""
        for place, position, limit in self.followers:
            if (error := abs(readings.item(position) - command.item(place))) > limit:
                return (
                    f"'{self._actions.joints[place]}' is {error:.3g} from its command, "
                    "over safety.max_following_error: it is blocked, or its controller is inactive"
                )
        return None

    def _limit_errors(self, max_error: Any, layout: ReadingLayout) -> list[Follower]:
        joints = self._actions.joints_at(self.by_position)
        key = "safety.max_following_error"
        limits = spread(max_error, joints, key, np.inf)
        if not joints or (limits <= 0).any():
            raise ValueError(f"{key}: must be above 0, and needs position-controlled joints")
        positions = layout.use_joints("position", joints, key)
        followers = map(Follower, self.by_position.tolist(), positions.tolist(), limits.tolist())
        # Fingers that hold something stand short of their goal.
        return [
            one for one in followers if isinstance(max_error, dict) or one.place not in self._actions.grippers
        ]

    def out_of_range(self, readings: Vector) -> str | None:
        """Which position-controlled joint would jump into the command range, if any."""
        pose = self.target(readings, self._limits.low)
        low = self._limits.low
        high = self._limits.high
        for place in self.by_position:
            if not low[place] - _POSE_TOLERANCE <= pose[place] <= high[place] + _POSE_TOLERANCE:
                joint = self._actions.joints[place]
                return f"'{joint}' is at {pose[place]:.3g}, outside the command range, and would jump into it"
        return None
