"""From a policy's action to the whole robot's command: action → target → command.

A target and a command have one value for each joint, in the file's order. An action has the values of the continuous
parts, or else those of `policy_joints`, and then a one-hot group for each part with choices. Each part's kind decides
what its own values mean.
"""

from collections.abc import Callable

import numpy as np

from rtcontrol.actions.channels import cartesian_places, channels_for
from rtcontrol.actions.drives import LastTargetOrigin, largest_steps
from rtcontrol.actions.kinds import ContinuousPart, ToolPart, kind_of
from rtcontrol.actions.part import ActionPart
from rtcontrol.actions.policy_order import PolicyOrder
from rtcontrol.actions.servo import Servo
from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Indices, Vector, Vector32
from rtcontrol.sensing.reading_layout import ReadingLayout

NO_JOINT = -1


class ActionMap:
    def __init__(self, robot: Robot, layout: ReadingLayout) -> None:
        self.joints = robot.joints
        self.command_size = len(self.joints)
        if len(set(self.joints)) < self.command_size:
            twice = next(joint for joint in self.joints if self.joints.count(joint) > 1)
            raise ValueError(f"actions: '{twice}' is in two parts, and a joint takes only one command")
        self.parts: list[ActionPart] = []
        for key, spec in robot.parts.items():
            start = self.parts[-1].place.stop if self.parts else 0
            self.parts.append(kind_of(spec)(robot, key, spec, layout, start))
        self.channels = channels_for(self.parts, robot.period)
        self.tools = [part for part in self.parts if isinstance(part, ToolPart)]
        self.cartesian = cartesian_places(self.parts)
        """The tools whose pose or twist is sent, with its places in a setpoint."""
        self.gains = _nominal_gains(self.parts)
        """Every kp and then every kd, with zeros for the parts that have none. None if no part has any."""
        served = [part for part in self.parts if part.sends_efforts]
        self.servo = Servo(robot, served, layout) if served else None
        self._only = self.parts[0] if len(self.parts) == 1 else None
        """Most robots have one part, whose vectors need not be cut out and joined at every tick."""

        self.size = 0
        self.shares: dict[ActionPart, slice] = {}
        """Each part's place in an action that has no order of its own."""
        for part in sorted(self.parts, key=lambda part: bool(part.choices)):
            self.shares[part] = slice(self.size, self.size + part.size)
            self.size += part.size

        scaled = [part for part in self.parts if isinstance(part, ContinuousPart | ToolPart)]
        names = [
            name for part in scaled for name in (part.names if isinstance(part, ToolPart) else part.joints)
        ]
        continuous = np.array(
            [
                NO_JOINT if isinstance(part, ToolPart) else part.place.start + index
                for part in scaled
                for index in range(part.size)
            ],
            np.intp,
        )
        self._order = (
            PolicyOrder(robot, self.joints_at(continuous), self.size) if robot.policy_joints else None
        )
        moved = self._order.continuous if self._order else slice(None)
        held_count = self._order.held_count if self._order else 0
        self.size -= held_count
        self.continuous = continuous[moved]
        """For each continuous value of an action, its joint's place in a command. A tool's values have `NO_JOINT`."""
        self.continuous_names: list[str] = np.array(names, object)[moved].tolist()
        """Those joints' names, and a tool's axes, such as `tool.x` and `tool.rz`."""
        self.scale = np.concatenate([np.empty(0), *(part.scale for part in scaled)])[moved]
        self.offset = np.concatenate([np.empty(0), *(part.offset for part in scaled)])[moved]
        self.lowest_action = np.concatenate([np.empty(0), *(part.lowest_action for part in scaled)])[moved]
        self.highest_action = np.concatenate([np.empty(0), *(part.highest_action for part in scaled)])[moved]
        self.groups = [
            (
                slice(share.start - held_count, share.stop - held_count),
                part.place,
                list(part.choices.values()),
            )
            for part, share in self.shares.items()
            if part.choices
        ]
        """For each part with choices: its place in an action, its place in a command, and its targets."""
        self.choices = tuple(len(targets) for _, _, targets in self.groups)

        self.relative = self.places(lambda part: part.spec.relative)
        self.relative_to_target = self.places(lambda part: isinstance(part.origin, LastTargetOrigin))
        self.largest_steps = np.zeros(self.command_size)
        """Of the relative parts, and 0 elsewhere."""
        for part in self.parts:
            if part.spec.relative:
                self.largest_steps[part.place] = largest_steps(part.key, part.spec)
        self.grippers = self.places(lambda part: part.spec.is_gripper)
        """Those that are actions."""
        self.low = np.concatenate([part.low for part in self.parts])
        self.high = np.concatenate([part.high for part in self.parts])
        self._middle = (self.high + self.low) / 2
        self._half_range = np.where(self.high > self.low, (self.high - self.low) / 2, 1.0)

    def places(self, wanted: Callable[[ActionPart], bool]) -> Indices:
        """Where the wanted parts lie in a command."""
        return np.flatnonzero([wanted(part) for part in self.parts for _ in part.joints])

    def joints_at(self, places: Indices) -> list[str]:
        return [self.joints[place] for place in places]

    def target(self, action: Vector32, standing_still: Vector) -> Vector:
        if self._order:
            action = self._order.for_parts(action)
        if self._only:
            return self._only.target(action, standing_still)
        return np.concatenate(
            [part.target(action[self.shares[part]], standing_still[part.place]) for part in self.parts]
        )

    def absolute(self, target: Vector, readings: Vector, last_target: Vector) -> Vector:
        """The target in the joints' own terms, whatever origin each part counts from."""
        if self._only:
            return self._only.origin.absolute(target, readings, last_target)
        return np.concatenate(
            [
                part.origin.absolute(target[part.place], readings, last_target[part.place])
                for part in self.parts
            ]
        )

    def command(self, target: Vector, readings: Vector) -> Vector:
        """From an absolute target, by each part's control law."""
        if self._only:
            return self._only.law.command(target, readings)
        return np.concatenate([part.law.command(target[part.place], readings) for part in self.parts])

    def at_rest(self, pose: Vector) -> Vector:
        """The target of standing still, where that is `pose` in absolute terms."""
        return np.concatenate([part.origin.at_rest(pose[part.place]) for part in self.parts])

    def action_for(self, target: Vector) -> Vector32:
        """The action that stands still at this target. Its groups pick nothing."""
        return self._joined([part.resting_action(target[part.place]) for part in self.shares])

    def action_aiming_at(self, target: Vector, given: dict[ActionPart, Vector32] | None = None) -> Vector32:
        """The action whose target is nearest to this one. `given` has any parts' shares that are settled."""
        given = given or {}
        return self._joined(
            [
                given[part] if part in given else part.nearest_action(target[part.place])
                for part in self.shares
            ]
        )

    def action_between(self, last_command: Vector, target: Vector) -> Vector32:
        """As `action_aiming_at`, with each tool's step from where the last command put it, which may be past ±1."""
        action = self.action_aiming_at(target)
        for part in self.tools:
            action[self.shares[part]] = part.action_between(last_command[part.place], target[part.place])
        return action

    def far_from_a_box(self, readings: Vector) -> str | None:
        return next(filter(None, (part.far_from_its_box(readings) for part in self.tools)), None)

    def _joined(self, shares: list[Vector32]) -> Vector32:
        values = np.concatenate(shares)
        return self._order.for_policy(values) if self._order else values

    def normalized(self, command: Vector) -> Vector:
        """A command's place between `low` (−1) and `high` (1)."""
        return (command - self._middle) / self._half_range


def _nominal_gains(parts: list[ActionPart]) -> Vector | None:
    if not any(part.gains for part in parts):
        return None
    gains = np.zeros((2, parts[-1].place.stop))
    for part in parts:
        if part.gains:
            gains[:, part.place] = part.gains.kp, part.gains.kd
    return gains.ravel()
