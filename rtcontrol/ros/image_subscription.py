"""A subscription to images that is as reliable as their publishers."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy

from rtcontrol.ros.node import Spinner

_LOOK_SECONDS = 0.1


def are_reliable(offered: list[QoSProfile]) -> bool:
    return all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offered)


class ImageSubscription:
    """A raw frame overflows Fast DDS's buffers, and only a reliable subscriber is sent the lost pieces again.

    But a reliable one hears no best-effort publisher, so the choice waits until the publishers are known.
    """

    def __init__(
        self, node: Any, spinner: Spinner, kind: Any, topic: str, callback: Callable[[Any], None]
    ) -> None:
        self._node = node
        self._spinner = spinner
        self._kind = kind
        self._topic = node.resolve_topic_name(topic)
        self._callback = callback
        self._subscribed: set[ReliabilityPolicy] = set()
        self._in_use: ReliabilityPolicy | None = None
        self._looked_at = -math.inf

    def follow_publishers(self) -> None:
        """Call it between waits: a driver may start late, or start again with another QoS."""
        now = time.monotonic()
        if now < self._looked_at + _LOOK_SECONDS:
            return
        self._looked_at = now
        offered = [one.qos_profile for one in self._node.get_publishers_info_by_topic(self._topic)]
        if not offered:
            return
        self._in_use = ReliabilityPolicy.RELIABLE if are_reliable(offered) else ReliabilityPolicy.BEST_EFFORT
        if self._in_use not in self._subscribed:
            self._subscribed.add(self._in_use)
            qos = QoSProfile(depth=1, reliability=self._in_use)
            self._spinner.subscribe(self._kind, self._topic, qos, partial(self._hear, self._in_use))

    def _hear(self, reliability: ReliabilityPolicy, message: Any) -> None:
        if reliability == self._in_use:  # both kinds hear a reliable publisher
            self._callback(message)
