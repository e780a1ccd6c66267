"""A run's messages, on /rosout."""

from typing import Any

from builtin_interfaces.msg import Time
from rcl_interfaces.msg import Log
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile

from rtcontrol.errors import printable
from rtcontrol.launcher.graph import ROSOUT_TOPIC, resolved
from rtcontrol.launcher.monitor import MonitorConfig

_QOS = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL, lifespan=Duration(seconds=10))
"""As rcl's own publisher has it."""


class Rosout:
    def __init__(self, node: Any, config: MonitorConfig, names: list[str]) -> None:
        """`names` are those of the nodes that speak, one for each robot."""
        first = config.robots[0]
        # The one name outside a simulated run's namespace: tools look for it nowhere else, and it moves nothing.
        topic = resolved(ROSOUT_TOPIC, first.namespace, first.robot["remap"])
        self._publisher = node.create_publisher(Log, topic, _QOS)
        self._least_level = config.least_level
        self._loggers = [name[1:].replace("/", ".") for name in names]

    def publish(self, robot: int, level: int, stamp_ns: int, text: str) -> None:
        if level >= self._least_level:
            stamp = Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)
            self._publisher.publish(
                Log(stamp=stamp, level=int(level), name=self._loggers[robot], msg=printable(text))
            )

    def wait_until_delivered(self) -> None:
        self._publisher.wait_for_all_acked(Duration(seconds=0.2))
