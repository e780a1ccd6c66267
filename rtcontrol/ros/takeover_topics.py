"""The topics on which a person, or another controller, has a say in the action."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rtcontrol.actions.command_types import Channel
from rtcontrol.config.description import Description
from rtcontrol.config.field_paths import message_class
from rtcontrol.control.loop import ControlLoop
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.ros import node as ros
from rtcontrol.ros.operator_topics import listen_to_operator


def listen(
    spinner: ros.Spinner,
    config: NodeConfig,
    description: Description,
    loop: ControlLoop,
    now: Callable[[], float],
) -> None:
    if operator := loop.sources.operator:
        listen_to_operator(spinner, config, description.robot.operator, operator, now)

    if listener := loop.sources.listener:

        def on_command(channel: Channel, message: Any) -> None:
            listener.hear_message(channel, message, now())

        for channel in listener.channels:
            kind = message_class(channel.ros_type)
            spinner.subscribe(
                kind, config.resolve(channel.topic), ros.BEST_EFFORT, partial(on_command, channel)
            )
