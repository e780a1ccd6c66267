"""The topics on which a person, or another controller, has a say in the action."""

import time
from functools import partial
from typing import Any

from sensor_msgs.msg import Joy
from std_msgs.msg import Float64MultiArray

from rtcontrol.control.loop import ControlLoop
from rtcontrol.nodes import ros
from rtcontrol.nodes.graph import RobotPlan
from rtcontrol.robot.actions import Channel
from rtcontrol.robot.description import Description
from rtcontrol.robot.message_types import COMMAND_TYPES


def listen(spinner: ros.Spinner, plan: RobotPlan, description: Description, loop: ControlLoop) -> None:
    def on_joy(message: Any) -> None:
        loop.takeover.hear_joy(message.axes, message.buttons, time.monotonic())

    def on_override(message: Any) -> None:
        loop.takeover.hear_override(message.data, time.monotonic())

    def on_command(channel: Channel, message: Any) -> None:
        assert loop.overheard
        loop.overheard.hear(
            channel.places, COMMAND_TYPES[channel.type].read(message, channel.joints), time.monotonic()
        )

    operator = description.robot.operator
    if operator.joy:
        spinner.subscribe(Joy, plan.resolve(operator.joy.topic), ros.NEWEST_ONLY, on_joy)
    if operator.override_topic:
        spinner.subscribe(
            Float64MultiArray, plan.resolve(operator.override_topic), ros.NEWEST_ONLY, on_override
        )
    for channel in description.actions.channels if loop.overheard else ():
        kind = ros.message_class(COMMAND_TYPES[channel.type].ros_type)
        spinner.subscribe(kind, plan.resolve(channel.topic), ros.BEST_EFFORT, partial(on_command, channel))
