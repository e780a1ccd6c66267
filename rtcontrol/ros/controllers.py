"""What a ros2_control manager says of its controllers, and which of them a switch must touch. It needs no ROS."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

_MOTION_INTERFACES = "position", "velocity", "acceleration", "effort"


@dataclass(frozen=True)
class Controller:
    manager: str
    """Its manager's node."""
    name: str
    state: str
    interfaces: tuple[str, ...] = ()
    """The command interfaces that it claims while it is active, such as `elbow/position`."""
    is_chained: bool = False
    """Whether another controller commands it, in place of its topic."""

    @classmethod
    def from_message(cls, manager: str, message: Any) -> "Controller":
        """It reads only the fields of a ControllerState that all distributions have."""
        interfaces = tuple(message.claimed_interfaces or message.required_command_interfaces)
        return cls(manager, message.name, message.state, interfaces, message.is_chained)

    @property
    def node(self) -> str:
        return f"{namespace_of(self.manager)}/{self.name}"

    @property
    def is_active(self) -> bool:
        return self.state == "active"

    @property
    def takes_commands(self) -> bool:
        return self.is_active and not self.is_chained

    @property
    def condition(self) -> str:
        """Words that follow "it is"."""
        return "chained behind another controller" if self.is_active and self.is_chained else self.state

    def commands(self, other: "Controller") -> bool:
        """Whether it comes straight before the other in a chain."""
        return any(interface.startswith(f"{other.name}/") for interface in self.interfaces)

    def competes_with(self, other: "Controller") -> bool:
        """Most hardware moves a joint in one mode at a time, so a position competes with a velocity too."""
        return not self._resources().isdisjoint(other._resources())

    def _resources(self) -> set[str]:
        parts = (interface.rpartition("/") for interface in self.interfaces)
        return {joint if kind in _MOTION_INTERFACES else f"{joint}/{kind}" for joint, _, kind in parts}


class Switch(NamedTuple):
    """Names of one manager's controllers."""

    activate: frozenset[str] = frozenset()
    deactivate: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.activate or self.deactivate)

    def command(self, manager: str) -> str:
        """What a person types for it."""
        words = ["ros2 control switch_controllers"]
        if manager != "/controller_manager":
            words += ["-c", manager]
        for flag, names in ("--activate", self.activate), ("--deactivate", self.deactivate):
            if names:
                words += [flag, *sorted(names)]
        return " ".join(words)


def namespace_of(node: str) -> str:
    return node.rpartition("/")[0]


def switch_to(wanted: Iterable[Controller], listed: list[Controller]) -> Switch:
    """What makes the wanted controllers take commands from their topics. `listed` is all of their manager's."""
    heads = set(wanted)
    needed = set(heads)
    while following := {one for one in listed for leader in needed if leader.commands(one)} - needed:
        needed |= following
    running = {one for one in listed if one.is_active} - needed
    in_the_way = {one for one in running if any(map(one.commands, heads))}
    in_the_way |= {one for one in running for new in needed if not new.is_active and one.competes_with(new)}
    while leading := {one for one in running if any(map(one.commands, in_the_way))} - in_the_way:
        in_the_way |= leading
    return Switch(
        frozenset(one.name for one in needed if not one.is_active), frozenset(one.name for one in in_the_way)
    )
