"""Proving a robot file's message types and field paths against the installed ROS packages."""

from rtcontrol.config.description import Description
from rtcontrol.config.field_paths import Slot, message_class
from rtcontrol.errors import UserError


def check_messages(description: Description) -> None:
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
    except ValueError as error:
        raise UserError(f"{key}: {error}") from None
