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
    settings = description.robot.operator
    if operator := loop.sources.operator:

        def on_joy(message: Any) -> None:
            operator.hear_joy(message.axes, message.buttons, now())

        def on_override(message: Any) -> None:
            operator.hear_override(message.data, now())

        if settings.joy:
            spinner.subscribe(Joy, config.resolve(settings.joy.topic), ros.NEWEST_ONLY, on_joy)
        if settings.override_topic:
            spinner.subscribe(
                Float64MultiArray, config.resolve(settings.override_topic), ros.NEWEST_ONLY, on_override
            )

    if listener := loop.sources.listener:

        def on_command(channel: Channel, message: Any) -> None:
            count = len(channel.joints)  # gains may follow
            values = channel.read(message)
            listener.hear(
                channel.places[:count], values[:count] if count < len(channel.places) else values, now()
            )

        for channel in description.actions.channels:
            if channel.places[0] >= description.actions.command_size:
                continue  # a topic of gains alone
            kind = message_class(channel.ros_type)
            spinner.subscribe(
                kind, config.resolve(channel.topic), ros.BEST_EFFORT, partial(on_command, channel)
            )
