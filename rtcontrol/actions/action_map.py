"""From a policy's action to the robot's command: action → target → command.

A target and a command have one value for each joint, in the file's order. An action has the values of the continuous
parts, and then a one-hot group for each part with choices.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

from rtcontrol.actions.command_types import COMMAND_TYPES, AsJointState, AsTrajectory, ByFields, Channel
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.field_paths import leaves, spelled
from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Indices, Vector, Vector32
from rtcontrol.sensing.readings import ReadingLayout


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

        self.relative = self.places(lambda part: part.spec.relative)
        self._pose = layout.use_joints("position", self.joints_at(self.relative), "a relative action")

        topics = dict.fromkeys(part.spec.topic for part in self.parts)
        self.channels = [self._channel(topic, robot.period) for topic in topics]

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

    def absolute(self, target: Vector, readings: Vector) -> Vector:
        """A relative part's target is a displacement, from the pose at the moment of sending."""
        if len(self.relative):
            target = target.copy()
            target[self.relative] += readings[self._pose]
        return target

    def at_rest(self, pose: Vector) -> Vector:
        """The target of standing still, where that is `pose` in absolute terms."""
        target = pose.copy()
        target[self.relative] = 0
        return target

    def action_for(self, target: Vector) -> Vector32:
        """Its groups pick nothing."""
        action = np.zeros(self.size, np.float32)
        values = target[self.continuous]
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
        command = target.copy()
        error = target[self._by_law] - readings[self._position]
        command[self._by_law] = self._kp * error - self._kd * readings[self._velocity]
        return command

    def normalized(self, command: Vector) -> Vector:
        """A command's place between `low` (−1) and `high` (1)."""
        return (command - self._middle) / self._half_range

    def _channel(self, topic: str, period: float) -> Channel:
        parts = [part for part in self.parts if part.spec.topic == topic]
        kind, *others = {part.spec.type for part in parts}
        if others:
            raise ValueError(f"actions: the parts that share the topic {topic} need the same `type`")
        places = self.places(lambda part: part in parts)
        common = topic, COMMAND_TYPES.get(kind, kind), places, self.joints_at(places)
        if kind == "Float64MultiArray":
            return Channel(*common)
        if kind == "JointTrajectory":
            return AsTrajectory(*common, period)
        if kind == "JointState":
            return AsJointState(*common, [part.spec.interface for part in parts for _ in part.joints])
        paths = [leaf for part in parts for leaf in part.paths]
        constants = {path: value for part in parts for path, value in part.spec.constants.items()}
        taken = Counter([*paths, *(leaf for path in constants for leaf in leaves(path))]).most_common(1)[0]
        if taken[1] > 1:
            raise ValueError(f"{parts[0].key}: {spelled(taken[0])} is given two values")
        ranges = list(zip(self.low[places].tolist(), self.high[places].tolist(), strict=True))
        return ByFields(*common, paths, ranges, constants)
