"""Calling a running policy node's services from the command line."""

import os
import time
from typing import Any

import rclpy
from std_srvs.srv import Trigger

from rtcontrol.config.schema.modes import mode_name
from rtcontrol.errors import RunError, UserError, unknown
from rtcontrol.launcher.graph import MARK_SERVICES, POLICY_NODE, SHADOW, SWITCH
from rtcontrol.ros.node import open_node

_FIND_SECONDS = 6.0
_ANSWER_SECONDS = 1.0
_TRIES = 4
_DISCOVERY_SECONDS = 1.0


def call(service: str, namespace: str, shadow: bool = False) -> str:
    """The robot's state after the call. Raises RunError with the reason for a refusal."""
    request = service.partition("/")[0]
    with open_node(f"rtcontrol_{request}_{os.getpid()}", namespace) as node:
        client = node.create_client(Trigger, SHADOW * shadow + service)
        deadline = time.monotonic() + _FIND_SECONDS
        while not client.service_is_ready():
            if time.monotonic() > deadline:
                if service.startswith(SWITCH):
                    _explain_missing_mode(node, service.removeprefix(SWITCH), namespace)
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
                    raise RunError(f"{request} was refused: {future.result().message}")
                if service in ("stop", "disarm", "pause"):
                    _reach_everyone(client)
                return str(future.result().message)
    raise RunError(f"the policy node did not answer `{service}`")


def switch(name: str, namespace: str) -> str:
    try:
        mode_name(name)
    except ValueError as error:
        raise UserError(str(error)) from None
    return call(SWITCH + name, namespace)


def _explain_missing_mode(node: Any, name: str, namespace: str) -> None:
    """Raises UserError if a policy node is there."""
    if (POLICY_NODE, namespace or "/") not in node.get_node_names_and_namespaces():
        return
    prefix = f"{namespace}/{SWITCH}"
    offered = node.get_service_names_and_types_by_node(POLICY_NODE, namespace or "/")
    modes = [service.removeprefix(prefix) for service, _ in offered if service.startswith(prefix)]
    if not modes:
        raise UserError("this run has no modes: they need `deploy`, and `modes` in the robot file")
    raise UserError(unknown("mode", name, modes))


def _reach_everyone(client: Any) -> None:
    """The node that answered may be a second, idle one. A request goes to all that have been discovered."""
    for _ in range(10):
        time.sleep(_DISCOVERY_SECONDS / 10)
        client.call_async(Trigger.Request())
