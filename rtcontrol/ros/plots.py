"""Reward, return and policy version, as plain numbers that PlotJuggler and rqt_plot can draw."""

import math
from typing import Any

from rclpy.qos import QoSProfile
from std_msgs.msg import Float64, Int64

from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.launcher.plot_ring import PlotRing

_QOS = QoSProfile(depth=100)


class Plots:
    def __init__(self, node: Any, name: str, config: NodeConfig) -> None:
        self._ring = PlotRing(config.plot_file)
        self._reward = node.create_publisher(Float64, f"{name}/reward", _QOS)
        self._return = node.create_publisher(Float64, f"{name}/episode_return", _QOS)
        self._version = node.create_publisher(Int64, f"{name}/policy_version", _QOS)

    def publish(self) -> bool:
        """Whether anyone subscribes."""
        rows = self._ring.take()
        for row in rows:
            self._reward.publish(Float64(data=row.reward))
            if not math.isnan(row.episode_return):
                self._return.publish(Float64(data=row.episode_return))
        if rows:
            self._version.publish(Int64(data=int(rows[-1].policy_version)))
        publishers = self._reward, self._return, self._version
        is_watched = any(publisher.get_subscription_count() for publisher in publishers)
        self._ring.is_watched[0] = float(is_watched)
        return is_watched
