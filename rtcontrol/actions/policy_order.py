"""`policy_joints`: an action that has its own order of joints, and that leaves some commanded joints out."""

import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector32
from rtcontrol.errors import unknown


class PolicyOrder:
    """Between a policy's action and the parts' values, which have one for each joint in the command's order."""

    def __init__(self, robot: Robot, continuous_joints: list[str], parts_size: int) -> None:
        assert robot.policy_joints
        for joint in robot.policy_joints:
            if joint not in robot.joints:
                raise ValueError(f"policy_joints: in the action, {unknown('joint', joint, robot.joints)}")
            if joint not in continuous_joints:
                raise ValueError(f"policy_joints: leave out '{joint}', whose `choices` follow these joints")
        self.continuous = [continuous_joints.index(joint) for joint in robot.policy_joints]
        """For each joint that the policy moves, its place among the parts' values."""
        self.held_count = len(continuous_joints) - len(self.continuous)
        self._places = np.array([*self.continuous, *range(len(continuous_joints), parts_size)])
        self._parts_size = parts_size

    def for_parts(self, action: Vector32) -> Vector32:
        """A held joint gets 0, which aims at its offset."""
        values = np.zeros(self._parts_size, np.float32)
        values[self._places] = action
        return values

    def for_policy(self, values: Vector32) -> Vector32:
        return values[self._places]
