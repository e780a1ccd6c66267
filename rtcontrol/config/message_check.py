"""Proving a robot file's message types and field paths against the installed ROS packages."""

from collections.abc import Callable
from typing import Any

from rtcontrol.actions.command_types import AsGoal
from rtcontrol.config.description import Description
from rtcontrol.config.field_paths import Slot, action_class, message_class
from rtcontrol.errors import UserError


def check_messages(description: Description, own_simulator: bool = False) -> None:
    key = ""
    try:
        for name, sensor in description.robot.sensors.items():
            key = f"sensors.{name}.fields"
            message = message_class(sensor.kind.ros_type)()
            for leaf in sensor.kind.paths:
                Slot(message, leaf).check(0)
        for channel in description.actions.channels:
            key = f"the action on {channel.topic}"
            channel.filler(message_class(channel.ros_type)())
            if isinstance(channel, AsGoal) and not own_simulator:
                action_class(channel.action_type)
    except ValueError as error:
        raise UserError(f"{key}: {error}") from None


def check_topics(description: Description, resolve: Callable[[str], str]) -> None:
    """ROS refuses one node two types on one topic, and would say so only once the run has begun."""
    robot = description.robot
    operator = robot.operator
    twist = operator.twist
    uses = [(f"sensors.{name}", one.topic, one.kind.ros_type) for name, one in robot.sensors.items()]
    uses += [("the action", one.topic, one.ros_type) for one in description.actions.channels]
    uses += [
        (key, topic, ros_type)
        for key, topic, ros_type in (
            ("safety.estop_topic", robot.safety.estop_topic, "std_msgs/Bool"),
            ("safety.ready_topic", robot.safety.ready_topic, "std_msgs/Bool"),
            ("operator.override_topic", operator.override_topic, "std_msgs/Float64MultiArray"),
            ("operator.joy.topic", operator.joy and operator.joy.topic, "sensor_msgs/Joy"),
            ("operator.leader.topic", operator.leader and operator.leader.topic, "sensor_msgs/JointState"),
            ("operator.twist.topic", twist and twist.topic, f"geometry_msgs/{twist and twist.type}"),
            ("operator.twist.buttons_topic", twist and twist.buttons_topic, "sensor_msgs/Joy"),
        )
        if topic
    ]
    first: dict[str, tuple[str, Any]] = {}
    for key, topic, ros_type in uses:
        kind = message_class(ros_type)
        other, other_kind = first.setdefault(resolve(topic), (key, kind))
        if kind is not other_kind:
            raise UserError(
                f"{other} and {key} are both on the topic {resolve(topic)}, as a {other_kind.__name__} and "
                f"a {kind.__name__}. A topic has one type: give one of them another topic"
            )
