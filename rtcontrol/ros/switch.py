"""Listening to a Bool topic, such as the e-stop's, whatever QoS its publishers have."""

import math
from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy
from std_msgs.msg import Bool

from rtcontrol.ros import node as ros

_HISTORY_SECONDS = 0.5


class SwitchListener:
    def __init__(
        self, node: Any, spinner: ros.Spinner, topic: str, on_change: Callable[[bool], None]
    ) -> None:
        self._node = node
        self._spinner = spinner
        self._topic = node.resolve_topic_name(topic)
        self._on_message = lambda message: on_change(message.data)
        self._history_read_at: float | None = None
        # The first matches any publisher, and the second loses nothing.
        for qos in (ros.BEST_EFFORT, ros.RELIABLE):
            spinner.subscribe(Bool, self._topic, qos, self._on_message)

    def why_not_ready(self, now: float) -> str | None:
        """A latched switch may have been set before we started, and only a latched subscription hears that.

        It is made only where needed, because other publishers would warn of an incompatible subscriber.
        """
        if self._history_read_at is None:
            publishers = self._node.get_publishers_info_by_topic(self._topic)
            if any(info.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for info in publishers):
                self._spinner.subscribe(Bool, self._topic, ros.LATCHED, self._on_message)
                self._history_read_at = now + _HISTORY_SECONDS
        return (
            f"still reading the state of {self._topic}"
            if now < (self._history_read_at or -math.inf)
            else None
        )
