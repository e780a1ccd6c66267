"""The way through a mode's poses, from wherever the robot starts."""

import math

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.actions.command_limits import CommandLimits
from rtcontrol.actions.part import ActionPart, default_pose
from rtcontrol.config.schema import Robot
from rtcontrol.config.schema.modes import Keyframe
from rtcontrol.config.values import Vector, spread


def takes_poses(part: ActionPart) -> bool:
    """What lies between two choices is no command that their part allows."""
    return (part.spec.interface == "position" or bool(part.pd_gains)) and not part.choices


class Keyframes:
    def __init__(
        self, keyframes: list[Keyframe], robot: Robot, actions: ActionMap, limits: CommandLimits, key: str
    ) -> None:
        self._robot = robot
        self._actions = actions
        self._limits = limits
        self._places = actions.places(takes_poses)
        if not len(self._places):
            raise ValueError(f"{key}.keyframes: there is no joint to move: that needs position control")
        self._steps = [
            (self._pose(keyframe, f"{key}.keyframes.{number}.pose"), keyframe.seconds)
            for number, keyframe in enumerate(keyframes)
        ]
        self.seconds = sum(keyframe.seconds for keyframe in keyframes)

    def target(self, start: Vector, seconds: float) -> Vector:
        """Where to be this long after leaving `start`. Each move begins and ends at rest."""
        for pose, duration in self._steps:
            end = np.where(np.isnan(pose), start, pose)
            if seconds < duration:
                return start + (end - start) * (1 - math.cos(math.pi * seconds / duration)) / 2
            seconds -= duration
            start = end
        return start

    def _pose(self, keyframe: Keyframe, key: str) -> Vector:
        """NaN for the joints that stay."""
        actions = self._actions
        joints = actions.joints_at(self._places)
        pose = np.full(actions.command_size, np.nan)
        if keyframe.pose == "default_pose":
            pose[self._places] = default_pose(self._robot, joints, key)
        elif isinstance(keyframe.pose, dict):
            pose[self._places] = spread(keyframe.pose, joints, key, np.nan)
        else:
            pose[self._places] = spread(keyframe.pose, actions.joints, key)[self._places]
        by_position = actions.places(lambda part: part.spec.interface == "position")
        safety = self._robot.safety
        for place, joint in zip(self._places, joints, strict=True):
            ranges = {"the command range": (self._limits.low[place], self._limits.high[place])}
            ranges = ranges if place in by_position else {}
            for name, limits in ("safety.soft", safety.soft), ("safety.hard", safety.hard):
                ranges[name] = limits.position.get(joint, (-math.inf, math.inf))
            for name, (low, high) in ranges.items():
                if pose[place] < low or pose[place] > high:
                    raise ValueError(
                        f"{key}: {pose[place]:g} is outside {name} of '{joint}', {low:g}..{high:g}"
                    )
        return pose
