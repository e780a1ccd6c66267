"""Who is at the other end of a topic or of an action."""

from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy

from rtcontrol.config.field_paths import full_type

SEND_GOAL = "/_action/send_goal"
FEEDBACK = "/_action/feedback"
"""An action's server is the publisher of this topic under its name."""
_FOR_EVER_NS = 10**18


class Endpoint(NamedTuple):
    node: str
    """It lacks the leading slash while its name is not yet discovered, or if it is no ROS node."""
    ros_type: str
    qos: Any

    @classmethod
    def from_info(cls, info: Any) -> "Endpoint":
        node = f"{info.node_namespace.rstrip('/')}/{info.node_name}"
        ros_type = full_type(info.topic_type) or info.topic_type.removesuffix("_FeedbackMessage")
        return cls(node, ros_type, info.qos_profile)

    @property
    def is_latched(self) -> bool:
        return bool(self.qos.durability == DurabilityPolicy.TRANSIENT_LOCAL)

    def refuses_our_commands(self) -> str | None:
        """Why this subscriber's QoS cannot match our publisher's, if it cannot."""
        # rclpy's own check takes a discovered "infinite" for a limit.
        times = self.qos.deadline, self.qos.liveliness_lease_duration
        if any(0 < time.nanoseconds < _FOR_EVER_NS for time in times):
            return "it asks for a deadline or a liveliness lease"
        return "it asks for transient-local durability" if self.is_latched else None


def receivers(node: Any, name: str, is_action: bool) -> list[Endpoint]:
    """A topic's subscribers, or an action's servers."""
    infos = (
        node.get_publishers_info_by_topic(name + FEEDBACK)
        if is_action
        else node.get_subscriptions_info_by_topic(name)
    )
    return [Endpoint.from_info(info) for info in infos]
