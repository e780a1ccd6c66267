"""The safety state and its reason, on /diagnostics."""

import math
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from rtcontrol.control.states import Mode
from rtcontrol.launcher.graph import DIAGNOSTICS_TOPIC, NodeConfig
from rtcontrol.ros.node import RELIABLE

_LEVELS = {Mode.DISARMED: DiagnosticStatus.WARN, Mode.STOPPED: DiagnosticStatus.ERROR}


class Diagnostics:
    def __init__(self, node: Any, config: NodeConfig) -> None:
        self._clock = node.get_clock()
        self._robot = config.name
        self._publisher = node.create_publisher(DiagnosticArray, config.resolve(DIAGNOSTICS_TOPIC), RELIABLE)
        self._name = f"rtcontrol: {config.own('safety')}"
        self._last: tuple[Mode, str, int] | None = None
        self._robot_modes = ["", *config.robot.get("modes", ())]
        self._next = -math.inf

    def update(self, now: float, mode: Mode, reason: str, missed_deadlines: int, robot_mode: int = 0) -> None:
        """Publishes on a change, and once a second. `robot_mode` is the number of the mode in force, if any."""
        if (mode, reason, robot_mode) == self._last and now < self._next:
            return
        self._last = (mode, reason, robot_mode)
        self._next = now + 1.0
        values = {"state": mode.value, "reason": reason, "missed_deadlines": str(missed_deadlines)}
        if len(self._robot_modes) > 1:
            values["mode"] = self._robot_modes[robot_mode]
        status = DiagnosticStatus(
            level=_LEVELS.get(mode, DiagnosticStatus.OK),
            name=self._name,
            message=f"{mode.value}: {reason}" if reason else mode.value,
            hardware_id=self._robot,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._clock.now().to_msg()
        self._publisher.publish(message)
