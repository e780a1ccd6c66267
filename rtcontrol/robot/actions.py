"""From a policy's action to the robot's command: action → target → command."""

import numpy as np

from rtcontrol.robot.readings import ReadingLayout
from rtcontrol.robot.spec import Robot
from rtcontrol.robot.values import Vector, Vector32, spread


def default_pose(robot: Robot, joints: list[str], key: str) -> Vector:
    pose = robot.default_pose
    if pose is None:
        raise ValueError(f"{key} is default_pose, but the file gives no default_pose")
    if not isinstance(pose, dict):
        in_action_order = spread(pose, robot.action.joints, "default_pose")
        pose = dict(zip(robot.action.joints, in_action_order.tolist(), strict=True))
    return spread({joint: pose[joint] for joint in joints if joint in pose}, joints, "default_pose")


class ActionMap:
    """target = offset + scale · clip(action). The command is the target, or a PD law's effort towards it."""

    def __init__(self, robot: Robot, layout: ReadingLayout) -> None:
        action, joints = robot.action, robot.action.joints
        self.size = len(joints)
        self.low = spread(action.low, joints, "action.low")
        self.high = spread(action.high, joints, "action.high")
        for joint, low, high in zip(joints, self.low, self.high, strict=True):
            if low >= high:
                raise ValueError(f"action: low ({low:g}) must be below high ({high:g}) for '{joint}'")
        self._middle, self._half_range = (self.high + self.low) / 2, (self.high - self.low) / 2

        if action.scale is None:
            if action.pd or action.offset is not None:
                raise ValueError("action.scale: this key is required with action.offset or action.pd")
            self.scale, self.offset, self.clip = self._half_range, self._middle, action.clip or 1.0
        else:
            self.scale, self.clip = spread(action.scale, joints, "action.scale"), action.clip or np.inf
            if not self.scale.all():
                raise ValueError("action.scale: must not be 0")
            self.offset = (
                default_pose(robot, joints, "action.offset")
                if action.offset == "default_pose"
                else spread(action.offset or 0, joints, "action.offset")
            )

        self.gains: tuple[Vector, Vector] | None = None
        if action.pd:
            if action.interface != "effort":
                raise ValueError("action.pd: a PD law computes efforts, so it needs `interface: effort`")
            self.gains = (
                spread(action.pd.kp, joints, "action.pd.kp"),
                spread(action.pd.kd, joints, "action.pd.kd"),
            )
            if min(gain.min() for gain in self.gains) < 0:
                raise ValueError("action.pd: gains must not be negative")
            self._velocity = layout.use_joints("velocity", joints, "action.pd")
        self.targets_are_positions = action.interface == "position" or action.pd is not None
        if self.targets_are_positions:
            self._position = layout.use_joints("position", joints, "position control")

    def pose(self, readings: Vector) -> Vector:
        return readings[self._position]

    def target(self, action: Vector32) -> Vector:
        values = action.astype(np.float64)
        if self.clip < np.inf and max(map(abs, values.tolist())) > self.clip:
            values = np.clip(values, -self.clip, self.clip)
        return self.offset + self.scale * values

    def action_for(self, target: Vector) -> Vector32:
        return np.clip((target - self.offset) / self.scale, -self.clip, self.clip).astype(np.float32)

    def command(self, target: Vector, readings: Vector) -> Vector:
        if self.gains is None:
            return target
        kp, kd = self.gains
        return kp * (target - readings[self._position]) - kd * readings[self._velocity]

    def normalized(self, command: Vector) -> Vector:
        """A command's place between `low` (−1) and `high` (1)."""
        return (command - self._middle) / self._half_range
