"""Which of a running robot's controllers its file should command."""

from collections.abc import Collection
from typing import NamedTuple

from rtcontrol.actions.command_types import GRIPPERS, TOPIC_TYPES, TWISTS
from rtcontrol.config.field_paths import action_class
from rtcontrol.config.importers.draft import STREAM_HZ, Joint
from rtcontrol.config.importers.urdf import Urdf
from rtcontrol.config.numbers import is_number
from rtcontrol.errors import UserError, unknown
from rtcontrol.ros.controller_manager import NO_TYPES, silent
from rtcontrol.ros.controllers import Controller
from rtcontrol.ros.survey import Survey


class Taker(NamedTuple):
    """A node that takes commands."""

    kind: str
    topic: str
    node: str
    controller: Controller | None = None
    """What a manager says of it."""
    is_asked_for: bool = False

    @property
    def is_idle(self) -> bool:
        return bool(self.controller and not self.controller.takes_commands)

    @property
    def switch_to(self) -> str | None:
        return self.controller.name if self.controller and (self.is_idle or self.is_asked_for) else None


class LiveControllers:
    def __init__(self, survey: Survey, prefix: str, topics: list[str], has_joints: bool) -> None:
        self._survey = survey
        self._prefix = prefix
        subscribers = [
            Taker(kind, topic, end.node)
            for kind, ros_type in TOPIC_TYPES.items()
            for topic in topics
            for end in survey.subscribers(topic)
            if end.ros_type == ros_type and (kind in TWISTS or has_joints)
        ]
        servers = [
            Taker(kind, action, end.node)
            for kind, ros_type in GRIPPERS.items()
            for action in survey.actions()
            for end in survey.servers(action)
            if end.ros_type == ros_type and action.startswith(prefix)
        ]
        self._listing = survey.controllers(one.node for one in (*subscribers, *servers))
        self._subscribers = self._one_for_each_topic(subscribers)
        self._servers = self._one_for_each_topic(servers)

    def choose(self, wanted: str | None, doubts: list[str]) -> Taker:
        """One, since two controllers may want the same joints. Among equals, the first in the order of TOPIC_TYPES."""
        if not self._subscribers:
            raise UserError(
                f"nothing under {self._prefix} subscribes to a {', '.join(TOPIC_TYPES)}, or no joint states come: "
                "start the robot and its controller, and check --namespace and ROS_DOMAIN_ID"
            )
        unasked = [NO_TYPES] * self._listing.lacks_types + list(map(silent, self._listing.silent))
        doubts += [f"{obstacle}." for obstacle in unasked]
        # Of the controllers that a driver loads, those for efforts and velocities are the least forgiving.
        found = sorted(
            self._subscribers, key=lambda one: (one.is_idle, "effort" in one.topic, "velocity" in one.topic)
        )
        chosen = found[0]
        if wanted:
            if unasked:
                raise UserError(f"--controller: {unasked[0]}")
            managed = {one.controller.name: one for one in reversed(found) if one.controller}
            if not managed:
                raise UserError(
                    f"--controller: no controller manager under {self._prefix} has one that takes commands"
                )
            if wanted not in managed:
                raise UserError(f"--controller: {unknown('controller', wanted, managed)}")
            chosen = managed[wanted]._replace(is_asked_for=True)
        if chosen.controller and chosen.is_idle:
            doubts.append(f"{chosen.node} is {chosen.controller.condition}, so arming will switch to it.")
        for other in found:
            if other.topic != chosen.topic:
                doubts.append(_alternative(other))
        return chosen

    def stream_hz(self, taker: Taker) -> float | None:
        """A forward controller passes each step on as it is, once in each of its manager's cycles."""
        if taker.controller is None:
            return STREAM_HZ if "forward" in taker.node + taker.topic else None
        rate = self._survey.parameter(taker.controller.manager, "update_rate")
        return min(STREAM_HZ, rate) if is_number(rate) and rate > 0 else STREAM_HZ

    def grippers(self, free_joints: Collection[str], urdf: Urdf | None, doubts: list[str]) -> list[Joint]:
        """`free_joints` are those that are measured, and that nothing else commands."""
        joints: dict[str, Joint] = {}
        for server in sorted(self._servers, key=lambda one: one.is_idle):
            name = self._survey.parameter(server.node, "joint")
            is_free = isinstance(name, str) and name in free_joints and name not in joints
            if reason := _why_left_out(server, name if is_free else None, urdf):
                doubts.append(f"The {server.kind} action {server.topic} is left out, as {reason}.")
                continue
            effort = self._survey.parameter(server.node, "max_effort")
            joints[name] = Joint(
                name,
                "position",
                topic=server.topic.removeprefix(self._prefix),
                type=server.kind,
                controller=server.switch_to,
                max_effort=effort if is_number(effort) and effort > 0 else None,
            )
        return list(joints.values())

    def _one_for_each_topic(self, takers: list[Taker]) -> list[Taker]:
        """A controller, rather than a recorder that listens beside it."""
        by_topic: dict[str, Taker] = {}
        for taker in takers:
            controller = self._listing.controllers.get(taker.node)
            if controller or taker.topic not in by_topic:
                by_topic[taker.topic] = taker._replace(controller=controller)
        return list(by_topic.values())


def _alternative(taker: Taker) -> str:
    if controller := taker.controller:
        return f"{taker.node} is {controller.condition}, and `init --controller {controller.name}` would take it."
    return f"{taker.node} also takes commands, as a {taker.kind} on {taker.topic}."


def _why_left_out(server: Taker, joint: str | None, urdf: Urdf | None) -> str | None:
    try:
        action_class(GRIPPERS[server.kind])
    except UserError as missing:
        return str(missing)
    if joint is None:
        return f"{server.node} names no `joint` of its own that the joint states report"
    if not (urdf and joint in urdf.joints and urdf.joints[joint].range):
        return f"no robot_description gives the range of {joint}"
    return None
