"""Calling a running policy node's services from the command line."""

import os
import time
from typing import Any

import rclpy
from std_srvs.srv import Trigger

from rtcontrol.errors import RunError, UserError
from rtcontrol.launcher.graph import MARK_SERVICES, POLICY_NODE, SHADOW
from rtcontrol.ros.node import open_node

_FIND_SECONDS = 6.0
_ANSWER_SECONDS = 1.0
_TRIES = 4
_DISCOVERY_SECONDS = 1.0


def call(service: str, namespace: str, shadow: bool = False) -> str:
    """The robot's state after the call. Raises RunError with the reason for a refusal."""
    with open_node(f"rtcontrol_{service}_{os.getpid()}", namespace) as node:
        client = node.create_client(Trigger, SHADOW * shadow + service)
        deadline = time.monotonic() + _FIND_SECONDS
        while not client.service_is_ready():
            if time.monotonic() > deadline:
                others = sorted(
                    space
                    for name, space in node.get_node_names_and_namespaces()
                    if name == SHADOW * shadow + POLICY_NODE
                )
                fix = (
                    f"pass --namespace with one of {', '.join(others)}"
                    if others
                    else "is it running, on this ROS_DOMAIN_ID?"
                )
                raise UserError(
                    f"no policy node offers `{service}` in the namespace '{namespace or '/'}': {fix}"
                )
            time.sleep(0.01)
        if service != "stop":
            # An answer to a caller that it has not yet discovered would hold up the control loop.
            time.sleep(0.1)
        # A mark that was repeated could end the next episode too. The other calls are safe to repeat.
        for _ in range(1 if service in (*MARK_SERVICES, "proceed") else _TRIES):
            future = client.call_async(Trigger.Request())
            rclpy.spin_until_future_complete(node, future, timeout_sec=_ANSWER_SECONDS)
            if future.done():
                if not future.result().success:
                    raise RunError(f"{service} was refused: {future.result().message}")
                if service in ("stop", "disarm", "pause"):
                    _reach_everyone(client)
                return str(future.result().message)
    raise RunError(f"the policy node did not answer `{service}`")


def _reach_everyone(client: Any) -> None:
    """The node that answered may be a second, idle one. A request goes to all that have been discovered."""
    for _ in range(10):
        time.sleep(_DISCOVERY_SECONDS / 10)
        client.call_async(Trigger.Request())
