"""A node, its QoS, and a wait set to spin it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import rclpy
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from rtcontrol.ros.fast_dds import without_type_lookup

# A best-effort subscription and a reliable publisher each match any peer.
NEWEST_ONLY = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
BEST_EFFORT = QoSProfile(depth=16, reliability=ReliabilityPolicy.BEST_EFFORT)
"""Deep enough for several publishers that each send some of the joints at once."""
RELIABLE = QoSProfile(depth=10, reliability=ReliabilityPolicy.RELIABLE)
LATCHED = QoSProfile(
    depth=10, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL
)


@contextlib.contextmanager
def open_node(name: str, namespace: str) -> Iterator[Any]:
    with without_type_lookup():
        # rclpy's own signal handlers would shut the context down before the stop command is out.
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        node = Node(
            name,
            namespace=namespace,
            cli_args=["--ros-args", "-r", "/parameter_events:=parameter_events"] if namespace else [],
            enable_rosout=False,
            start_parameter_services=False,
            parameter_overrides=[Parameter("start_type_description_service", value=False)],
        )
    try:
        yield node
    finally:
        node.destroy_node()
        rclpy.shutdown()


class Spinner:
    """In place of an executor, which builds its wait set anew and wraps a task around every message."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._subscriptions: list[tuple[Any, Any, bool, int, Callable[[Any], None]]] = []
        self._services: list[Any] = []
        self._clients: list[tuple[Any, Callable[[int, Any], None]]] = []
        self._wait_set: Any = None
        self._has_grown = True

    @property
    def is_idle(self) -> bool:
        """Whether it has nothing to wait for, which a wait set refuses."""
        return not (self._subscriptions or self._services or self._clients)

    def subscribe(
        self, kind: Any, topic: str, qos: Any, callback: Callable[[Any], None], raw: bool = False
    ) -> None:
        """With `raw`, the callback gets each message's bytes."""
        handle = self._node.create_subscription(kind, topic, callback, qos).handle
        self._subscriptions.append((handle, kind, raw, qos.depth, callback))
        self._has_grown = True

    def serve(self, name: str, answer: Callable[[], tuple[bool, str]]) -> None:
        """Offer a std_srvs/Trigger service."""

        def respond(request: Any, response: Any) -> None:
            response.success, response.message = answer()

        self.offer(Trigger, name, respond)

    def offer(self, kind: Any, name: str, respond: Callable[[Any, Any], None]) -> None:
        """A service of any type. `respond` takes the request, and fills in the response."""
        self._services.append(self._node.create_service(kind, name, respond))
        self._has_grown = True

    def client(self, name: str, callback: Callable[[int, Any], None]) -> Any:
        """A std_srvs/Trigger client for `call`. `callback` gets the call's number and the response."""
        client = self._node.create_client(Trigger, name)
        self._clients.append((client, callback))
        self._has_grown = True
        return client

    @staticmethod
    def call(client: Any) -> int:
        return int(client.handle.send_request(Trigger.Request()))

    def wait(self, timeout: float) -> None:
        """Sleep until something has come, at most `timeout` seconds."""
        if self._has_grown:
            self._has_grown = False
            counts = len(self._subscriptions), 0, 0, len(self._clients), len(self._services), 0
            self._wait_set = rclpy_implementation.WaitSet(*counts, self._node.context.handle)
        wait_set = self._wait_set
        wait_set.clear_entities()
        for subscription in self._subscriptions:
            wait_set.add_subscription(subscription[0])
        for service in self._services:
            wait_set.add_service(service.handle)
        for client, _ in self._clients:
            wait_set.add_client(client.handle)
        wait_set.wait(max(0, round(timeout * 1e9)))

    def take_messages(self) -> None:
        is_ready = self._wait_set.is_ready
        for index, (handle, kind, raw, depth, callback) in enumerate(self._subscriptions):
            if is_ready("subscription", index):
                for _ in range(depth):  # no more, so that a flood cannot keep the loop from its other work
                    taken = handle.take_message(kind, raw)
                    if taken is None:
                        break
                    callback(taken[0])

    def take_calls(self) -> None:
        is_ready = self._wait_set.is_ready
        for index, service in enumerate(self._services):
            if is_ready("service", index):
                request, header = service.handle.service_take_request(service.srv_type.Request)
                if header is not None:
                    response = service.srv_type.Response()
                    service.callback(request, response)
                    with contextlib.suppress(RuntimeError):  # the caller has gone
                        service.send_response(response, header)
        for index, (client, callback) in enumerate(self._clients):
            if is_ready("client", index):
                header, response = client.handle.take_response(Trigger.Response)
                if header is not None:
                    callback(header.request_id.sequence_number, response)
