"""Looking at a live graph, for `doctor` and `init`. It has no publisher, so it cannot move anything."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import rclpy
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python

from rtcontrol.config.field_paths import message_class
from rtcontrol.ros import node as ros
from rtcontrol.ros.controller_manager import ManagerClient, find_managers, manager_services
from rtcontrol.ros.controller_route import Listed
from rtcontrol.ros.controllers import namespace_of
from rtcontrol.ros.endpoints import FEEDBACK, Endpoint, receivers
from rtcontrol.ros.image_subscription import ImageSubscription
from rtcontrol.sensing.message_types import SENSOR_TYPES

_ANSWER_SECONDS = 1.5
_MANAGER_SECONDS = 4.0
_IMAGE_TYPES = {kind.ros_type for kind in SENSOR_TYPES.values() if kind.picture}


class Listing(NamedTuple):
    """What the controller managers say."""

    controllers: Listed
    silent: list[str]
    """The managers that did not answer."""
    lacks_types: bool = False
    """Whether there are managers, and nothing to ask them with."""


class Survey:
    def __init__(self, node: Any) -> None:
        self.node = node
        self._spinner = ros.Spinner(node)
        self._cameras: list[ImageSubscription] = []

    def topics(self) -> list[str]:
        return sorted(name for name, _ in self.node.get_topic_names_and_types())

    def services(self) -> dict[str, list[str]]:
        return dict(self.node.get_service_names_and_types())

    def publishers(self, topic: str) -> list[Endpoint]:
        return self._others(self.node.get_publishers_info_by_topic(topic))

    def subscribers(self, topic: str) -> list[Endpoint]:
        return self._others(self.node.get_subscriptions_info_by_topic(topic))

    def actions(self) -> list[str]:
        return [topic.removesuffix(FEEDBACK) for topic in self.topics() if topic.endswith(FEEDBACK)]

    def servers(self, action: str) -> list[Endpoint]:
        return receivers(self.node, action, is_action=True)

    def controllers(self, nodes: Iterable[str]) -> Listing:
        """Asks each manager that might have one of these nodes."""
        spaces = set(map(namespace_of, nodes))
        names = [name for name in find_managers(self.node) if namespace_of(name) in spaces]
        services = manager_services()
        if names and services is None:
            return Listing({}, [], lacks_types=True)
        managers = [ManagerClient(self.node, name, services, time.monotonic()) for name in names]
        end = time.monotonic() + _MANAGER_SECONDS
        while (waiting := [one for one in managers if not one.has_listed]) and time.monotonic() < end:
            self.listen(0.02)
            for manager in waiting:
                manager.poll(time.monotonic())
        listed = {one.node: one for manager in managers for one in manager.controllers}
        return Listing(listed, [manager.name for manager in waiting])

    def subscribe(
        self, topic: str, ros_type: str, callback: Callable[[Any], None], latched: bool = False
    ) -> None:
        kind = message_class(ros_type)
        if ros_type in _IMAGE_TYPES:  # as the camera node does, so that both see the same stream
            self._cameras.append(ImageSubscription(self.node, self._spinner, kind, topic, callback))
        else:
            self._spinner.subscribe(kind, topic, ros.LATCHED if latched else ros.BEST_EFFORT, callback)

    def listen(self, seconds: float, until: Callable[[], object] = bool) -> None:
        """`until` is asked after each message."""
        end = time.monotonic() + seconds
        while time.monotonic() < end and not until():
            for camera in self._cameras:
                camera.follow_publishers()
            if self._spinner.is_idle:
                time.sleep(0.05)
            else:
                self._spinner.wait(0.02)
                self._spinner.take_messages()

    def parameter(self, node: str, name: str) -> Any:
        """None where the node lacks it, or does not answer."""
        if f"{node}/get_parameters" not in self.services():
            return None
        client = self.node.create_client(GetParameters, f"{node}/get_parameters")
        try:
            for _ in range(
                2 * client.wait_for_service(_ANSWER_SECONDS)
            ):  # the first answer can be lost to discovery
                future = client.call_async(GetParameters.Request(names=[name]))
                rclpy.spin_until_future_complete(self.node, future, timeout_sec=_ANSWER_SECONDS)
                if future.done():
                    return next(map(parameter_value_to_python, future.result().values), None)
            return None
        finally:
            self.node.destroy_client(client)

    def _others(self, infos: list[Any]) -> list[Endpoint]:
        return [Endpoint.from_info(info) for info in infos if info.node_name != self.node.get_name()]


@contextlib.contextmanager
def open_survey(namespace: str) -> Iterator[Survey]:
    with ros.open_node(f"rtcontrol_survey_{os.getpid()}", namespace) as node:
        yield Survey(node)
