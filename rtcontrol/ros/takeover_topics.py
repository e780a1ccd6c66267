"""The topics on which a person, or another controller, has a say in the action."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sensor_msgs.msg import Joy
from std_msgs.msg import Float64MultiArray

from rtcontrol.actions.command_types import Channel
from rtcontrol.config.description import Description
from rtcontrol.config.field_paths import message_class
from rtcontrol.control.loop import ControlLoop
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.ros import node as ros


def listen(
    spinner: ros.Spinner,
    config: NodeConfig,
    description: Description,
    loop: ControlLoop,
    now: Callable[[], float],
) -> None:
    def on_joy(message: Any) -> None:
        loop.takeover.hear_joy(message.axes, message.buttons, now())

    def on_override(message: Any) -> None:
        loop.takeover.hear_override(message.data, now())

    def on_command(channel: Channel, message: Any) -> None:
        assert loop.listener
        loop.listener.hear(channel.places, channel.read(message), now())

    operator = description.robot.operator
    if operator.joy:
        spinner.subscribe(Joy, config.resolve(operator.joy.topic), ros.NEWEST_ONLY, on_joy)
    if operator.override_topic:
        spinner.subscribe(
            Float64MultiArray, config.resolve(operator.override_topic), ros.NEWEST_ONLY, on_override
        )
    for channel in description.actions.channels if loop.listener else ():
        kind = message_class(channel.ros_type)
        spinner.subscribe(kind, config.resolve(channel.topic), ros.BEST_EFFORT, partial(on_command, channel))
