"""The watchdog's own ear for the joints, which it needs to damp them by their efforts."""

import time
from typing import Any

from rtcontrol.config.description import Description
from rtcontrol.control import events
from rtcontrol.control.reading_checks import ReadingChecks
from rtcontrol.control.transmitter import between_ticks
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.ros.clock import Clock
from rtcontrol.ros.node import Spinner
from rtcontrol.ros.sensor_topics import SensorTopics
from rtcontrol.sensing.readings import Readings


class JointListener:
    """It subscribes from the start, since discovery is slow, and reads nothing until it is asked to."""

    def __init__(self, node: Any, config: NodeConfig, description: Description) -> None:
        assert description.actions.servo
        self._description = description
        self._spinner = Spinner(node)
        self._checks = ReadingChecks(description, config.loop_options)
        self._readings = Readings(description.robot, description.layout, checks=self._checks)
        self._topics = SensorTopics(
            self._spinner, config, description, self._readings, Clock(), description.actions.servo.sensors
        )

    def drop_backlog(self) -> None:
        """Nothing tells how long the queued messages have waited."""
        self.wait(0)
        self._readings.forget()
        self._checks.restart()

    def wait(self, seconds: float) -> events.BetweenTicks:
        self._spinner.wait(seconds)
        now = self._topics.now = self._topics.wall = time.monotonic()
        self._spinner.take_messages()
        return between_ticks(self._description, self._readings, self._checks, now)
