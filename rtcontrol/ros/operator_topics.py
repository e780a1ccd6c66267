"""The topics on which a person drives."""

from collections.abc import Callable
from typing import Any

from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Float64MultiArray

from rtcontrol.config.field_paths import message_class
from rtcontrol.config.schema.episodes import Operator
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.policies.operator_input import OperatorInput
from rtcontrol.ros import node as ros
from rtcontrol.sensing.message_types import SENSOR_TYPES


def listen_to_operator(
    spinner: ros.Spinner,
    config: NodeConfig,
    settings: Operator,
    operator: OperatorInput,
    now: Callable[[], float],
) -> None:
    def subscribe(kind: Any, topic: str, hear: Callable[[Any], None]) -> None:
        spinner.subscribe(kind, config.resolve(topic), ros.NEWEST_ONLY, hear)

    if settings.joy:
        subscribe(Joy, settings.joy.topic, lambda joy: operator.hear_joy(joy.axes, joy.buttons, now()))
    if settings.override_topic:
        subscribe(
            Float64MultiArray,
            settings.override_topic,
            lambda array: operator.hear_override(array.data, now()),
        )
    if leader := settings.leader:
        subscribe(
            JointState, leader.topic, lambda joints: operator.hear_leader(joints.name, joints.position, now())
        )
        if leader.button is not None:
            subscribe(
                Joy, settings.buttons_topic, lambda joy: operator.hear_leaders_button(joy.buttons, now())
            )
    if settings.twist and (mouse := operator.mouse):
        twist = SENSOR_TYPES[settings.twist.type]
        read = twist.read
        assert read
        subscribe(
            message_class(twist.ros_type),
            settings.twist.topic,
            lambda one: mouse.hear_twist(read(one)[:6], now()),
        )
        if settings.twist.choices:
            subscribe(Joy, settings.twist.buttons_topic, lambda joy: mouse.hear_buttons(joy.buttons, now()))
