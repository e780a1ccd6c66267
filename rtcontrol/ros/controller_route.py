"""Whether a topic's commands would move anything, by what the controller managers say. It needs no ROS."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from rtcontrol.actions.command_types import Channel
from rtcontrol.config.schema import Robot
from rtcontrol.launcher.graph import SIM_NODE
from rtcontrol.ros.controllers import Controller, Switch, switch_to

Listed = dict[str, Controller]
"""The controllers of all managers, by their nodes."""


class Obstacle(NamedTuple):
    problem: str
    fix: str

    def __str__(self) -> str:
        return f"{self.problem}: {self.fix}"


def switch_for(controller: Controller, listed: Listed) -> Switch:
    return switch_to([controller], [one for one in listed.values() if one.manager == controller.manager])


@dataclass
class Route:
    """One topic, or one gripper's action, and the nodes that it reaches."""

    topic: str
    is_action: bool
    controller: str | None
    """The node that the robot file's `controller` stands for, unless the topic leads into another namespace."""
    receivers: set[str] = field(default_factory=set)
    managed: set[str] = field(default_factory=set)
    """Those of the receivers that a manager has ever listed."""

    @classmethod
    def of(cls, channel: Channel, robot: Robot, resolve: Callable[[str], str]) -> "Route":
        name = robot.controller_of(channel.topic)
        return cls(resolve(channel.topic), channel.is_action, name and resolve(name))

    @property
    def named(self) -> str | None:
        """The node of the controller to switch to. `rtcontrol sim` has none."""
        names = {node.rpartition("/")[2]: node for node in sorted(self.receivers)}
        if self.controller is None or SIM_NODE in names:
            return None
        return names.get(self.controller.rpartition("/")[2], self.controller)

    @property
    def nodes(self) -> set[str]:
        """Those that a manager might have."""
        return self.receivers | {self.named} if self.named else self.receivers

    def controllers(self, listed: Listed) -> list[Controller]:
        self.managed |= self.receivers & listed.keys()
        return [listed[node] for node in sorted(self._needed) if node in listed]

    def obstacle(self, listed: Listed, may_switch: bool) -> Obstacle | None:
        """With `may_switch`, a controller that the robot file names need not be active yet."""
        controllers = self.controllers(listed)
        if not controllers:
            if not self._needed:
                return None
            known = f"`controller` may be {', '.join(sorted(one.name for one in listed.values()))}"
            fix = f"load it. {known}" if listed and self.named else "start the driver, and load it"
            return Obstacle(f"no controller manager has a controller {min(self._needed)}", fix)
        first = controllers[0]
        if self.named and may_switch:
            return self._why_not_to_switch(first)
        if any(one.takes_commands for one in controllers):
            return None
        command = switch_for(first, listed).command(first.manager)
        fix = f"give the action `controller: {first.name}`, or run `{command}`"
        return Obstacle(f"the controller {first.node} is {first.condition}", fix)

    @property
    def _needed(self) -> set[str]:
        return {self.named} if self.named else self.managed

    def _why_not_to_switch(self, controller: Controller) -> Obstacle | None:
        if controller.state not in ("active", "inactive"):
            return Obstacle(f"the controller {controller.node} is {controller.state}", "configure it")
        # A gripper's controller offers its action only once it has been active.
        offers_it_later = self.is_action and self.topic.startswith(f"{controller.node}/")
        if controller.node in self.receivers or (offers_it_later and not controller.is_active):
            return None
        problem = f"the controller {controller.node} does not listen on {self.topic}"
        return Obstacle(problem, "correct the action's `controller` or `topic`")
