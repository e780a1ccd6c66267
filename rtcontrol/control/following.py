"""Noticing a joint that does not follow relative commands. They stay near its pose, so it is never far from one."""

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector

_SMALLEST_COUNTED_STEP = 0.2
"""Of the largest. A joint may need a small step all the time, against friction or gravity, to stay where it is."""
_LEAST_MOTION = 0.05
"""Of `max_following_error`."""


class RelativeFollowing:
    """It adds up the steps that a joint has been asked for since it last moved."""

    def __init__(self, description: Description) -> None:
        actions = description.actions
        followers = [one for one in description.stance.followers if one.place in actions.relative]
        self.is_needed = bool(followers)
        self._names = [actions.joints[one.place] for one in followers]
        self._places = [one.place for one in followers]
        self._positions = [one.position for one in followers]
        self._from_target = np.isin(self._places, actions.relative_to_target)
        self.withheld = np.zeros(actions.command_size)
        """How much of each joint's last step `max_lead` held back."""
        self._limits = np.array([one.max_error for one in followers])
        self._low = description.command_limits.low[self._places]
        self._high = description.command_limits.high[self._places]
        self._smallest_steps = _SMALLEST_COUNTED_STEP * actions.largest_steps[self._places]
        self.restart()

    def restart(self) -> None:
        self._asked = np.zeros(len(self._places))
        self._last_pose: Vector | None = None
        self._resting_pose = self._asked
        self._last_command = self._asked

    def problem(self, readings: Vector, last_command: Vector) -> str | None:
        """Call it once a tick."""
        pose = readings[self._positions]
        command = last_command[self._places]
        if self._last_pose is None:
            self._resting_pose = pose
        else:
            origin = np.where(
                self._from_target, self._last_command - self.withheld[self._places], self._last_pose
            )
            step = command - origin
            counts = (np.abs(step) > self._smallest_steps) & (self._low < command) & (command < self._high)
            has_moved = np.abs(pose - self._resting_pose) > _LEAST_MOTION * self._limits
            self._asked = np.where(has_moved, 0.0, self._asked + step * counts)
            self._resting_pose = np.where(has_moved, pose, self._resting_pose)
        self._last_pose = pose
        self._last_command = command
        for index in np.flatnonzero(np.abs(self._asked) > self._limits):
            return (
                f"'{self._names[index]}' has not moved after steps of {abs(self._asked[index]):.3g} in all, "
                "over safety.max_following_error: it is blocked, or its controller is inactive"
            )
        return None
