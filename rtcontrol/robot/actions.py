"""From a policy's action to the robot's command: action → target → command.

A target and a command have one value for each joint, in the file's order. An action has the values of the continuous
parts, and then a one-hot group for each part with choices.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rtcontrol.robot.action_part import ActionPart
from rtcontrol.robot.readings import Indices, ReadingLayout
from rtcontrol.robot.spec import Robot
from rtcontrol.robot.values import Vector, Vector32


class Channel(NamedTuple):
    """One message of a command. Parts that share a topic share its message."""

    topic: str
    type: str
    places: Indices
    joints: list[str]


class ActionMap:
    def __init__(self, robot: Robot, layout: ReadingLayout) -> None:
        self.joints = robot.joints
        self.parts: list[ActionPart] = []
        for key, spec in robot.parts.items():
            self.parts.append(ActionPart(robot, key, spec, self.parts[-1].place.stop if self.parts else 0))
        self.command_size = len(self.joints)
        if len(set(self.joints)) < self.command_size:
            twice = next(joint for joint in self.joints if self.joints.count(joint) > 1)
            raise ValueError(f"actions: '{twice}' is in two parts, and a joint takes only one command")
        self.low = np.concatenate([part.low for part in self.parts])
        self.high = np.concatenate([part.high for part in self.parts])
        self._middle = (self.high + self.low) / 2
        self._half_range = np.where(self.high > self.low, (self.high - self.low) / 2, 1.0)

        self.continuous = self.places(lambda part: not part.choices)
        self.scale = np.concatenate([part.scale for part in self.parts])
        self.offset = np.concatenate([part.offset for part in self.parts])
        self._clip = np.concatenate([np.full(len(part.scale), part.clip) for part in self.parts])
        self._lowest_clip = min(part.clip for part in self.parts)

        self.size = len(self.continuous)
        self.groups: list[tuple[slice, slice, list[Vector]]] = []
        """For each part with choices: its place in an action, its place in a command, and its targets."""
        for part in self.parts:
            if part.choices:
                group = slice(self.size, self.size + len(part.choices))
                self.groups.append((group, part.place, list(part.choices.values())))
                self.size = group.stop
        self.choices = tuple(len(targets) for _, _, targets in self.groups)

        self._by_law = self.places(lambda part: part.gains is not None)
        laws = [part.gains for part in self.parts if part.gains] or [(np.empty(0), np.empty(0))]
        self._kp, self._kd = (np.concatenate(gains) for gains in zip(*laws, strict=True))
        self._position = layout.use_joints("position", self.joints_at(self._by_law), "a PD law")
        self._velocity = layout.use_joints("velocity", self.joints_at(self._by_law), "a PD law")

        topics = dict.fromkeys(part.spec.topic for part in self.parts)
        self.channels = [self._channel(topic) for topic in topics]

    def places(self, wanted: Callable[[ActionPart], bool]) -> Indices:
        """Where the wanted parts lie in a command."""
        return np.flatnonzero([wanted(part) for part in self.parts for _ in part.joints])

    def joints_at(self, places: Indices) -> list[str]:
        return [self.joints[place] for place in places]

    def target(self, action: Vector32, standing_still: Vector) -> Vector:
        """A group picks by its largest value. One of all zeros picks nothing, and its part stands still."""
        values = action[: len(self.scale)].astype(np.float64)
        if self._lowest_clip < np.inf and max(map(abs, values.tolist())) > self._lowest_clip:
            values = np.clip(values, -self._clip, self._clip)
        values = self.offset + self.scale * values
        if not self.groups:
            return values
        target = standing_still.copy()
        target[self.continuous] = values
        for group, place, targets in self.groups:
            scores = action[group].tolist()
            if any(scores):
                target[place] = targets[scores.index(max(scores))]
        return target

    def action_for(self, standing_still: Vector) -> Vector32:
        action, values = np.zeros(self.size, np.float32), standing_still[self.continuous]
        action[: len(values)] = np.clip((values - self.offset) / self.scale, -self._clip, self._clip)
        return action

    def action_aiming_at(self, target: Vector) -> Vector32:
        """The action whose target is nearest to this one."""
        action = self.action_for(target)
        for group, place, targets in self.groups:
            action[group.start + np.abs(np.array(targets) - target[place]).sum(1).argmin()] = 1
        return action

    def command(self, target: Vector, readings: Vector) -> Vector:
        """The target itself, or a PD law's effort towards it."""
        if not len(self._by_law):
            return target
        command, error = target.copy(), target[self._by_law] - readings[self._position]
        command[self._by_law] = self._kp * error - self._kd * readings[self._velocity]
        return command

    def normalized(self, command: Vector) -> Vector:
        """A command's place between `low` (−1) and `high` (1)."""
        return (command - self._middle) / self._half_range

    def _channel(self, topic: str) -> Channel:
        kind, *others = {part.spec.type for part in self.parts if part.spec.topic == topic}
        if others:
            raise ValueError(f"actions: the parts that share the topic {topic} need the same `type`")
        places = self.places(lambda part: part.spec.topic == topic)
        return Channel(topic, kind, places, self.joints_at(places))
