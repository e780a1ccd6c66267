"""Proving a robot file's message types and field paths against the installed ROS packages."""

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
