"""What the values in a chunk mean: `policy.units`."""

import numpy as np
from numpy.typing import NDArray

from rtcontrol.config.description import Description
from rtcontrol.config.schema import PolicyInterface


class ActionUnits:
    """The values are actions, as those of our own policies are."""

    def __init__(self, width: int) -> None:
        self.width = width
        """How many values the policy gives for one tick."""

    def as_actions(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return rows


class RobotUnits(ActionUnits):
    """The values are targets, part after part, or those of `policy_joints` and then of the parts with choices."""

    def __init__(self, description: Description) -> None:
        self._actions = actions = description.actions
        continuous: list[int] = []
        starts: list[int] = []
        has_own_order = bool(description.robot.policy_joints)
        if has_own_order:
            continuous += range(len(actions.continuous))
        width = len(continuous)
        for part in actions.parts:
            if part.choices:
                starts.append(width)
                width += len(part.joints)
            elif not has_own_order:
                continuous += range(width, width + part.size)
                width += part.size
        super().__init__(width)
        self._continuous = np.array(continuous, np.intp)
        self._choice_starts = starts

    def as_actions(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        actions = self._actions
        chunk = np.zeros((len(rows), actions.size), np.float32)
        chunk[:, : len(self._continuous)] = (rows[:, self._continuous] - actions.offset) / actions.scale
        for start, (group, _, targets) in zip(self._choice_starts, actions.groups, strict=True):
            wanted = rows[:, None, start : start + len(targets[0])]
            nearest = np.abs(wanted - np.array(targets)).sum(axis=2).argmin(axis=1)
            chunk[np.arange(len(rows)), group.start + nearest] = 1
        return chunk


def units_of(interface: PolicyInterface, description: Description) -> ActionUnits:
    return RobotUnits(description) if interface.units == "robot" else ActionUnits(description.actions.size)
