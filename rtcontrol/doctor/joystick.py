"""The operator's joystick: whether its axes are at rest while nobody touches it."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from rtcontrol.config.description import Description
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.policies.operator_input import OperatorInput
from rtcontrol.ros.survey import Survey


class JoystickWatch:
    """It subscribes at once. Ask for its findings once the survey has listened for a few seconds."""

    def __init__(self, survey: Survey, description: Description, resolve: Callable[[str], str]) -> None:
        self._settings = description.robot.operator.joy
        self._joystick = description.joystick
        self._operator = OperatorInput(description)
        self._message: Any = None
        if self._settings:
            survey.subscribe(resolve(self._settings.topic), "sensor_msgs/Joy", self._hear)

    def findings(self) -> Iterator[Finding]:
        if self._settings is None or self._message is None:  # a robot may run without it
            return
        axes = self._message.axes
        if mismatch := self._joystick.mismatch(axes, self._message.buttons):
            yield error("joystick", f"the joystick {mismatch}", "correct operator.joy")
            return
        for joint, axis in self._settings.axes.items():
            if axis in self._operator.ignored_axes:
                yield warning(
                    "joystick",
                    f"joystick axis {axis}, which drives '{joint}', rests at {axes[axis]:.2g} and not near 0, "
                    "so it would move nothing",
                    "if it is a trigger, give operator.joy.axes a stick's axis",
                )
        if not self._operator.ignored_axes:
            yield ok("joystick", "the joystick's axes are at rest")

    def _hear(self, message: Any) -> None:
        self._message = message
        self._operator.hear_joy(message.axes, message.buttons, time.monotonic())
