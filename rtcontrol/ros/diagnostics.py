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
        self._last: tuple[Mode, str] | None = None
        self._next = -math.inf

    def update(self, now: float, mode: Mode, reason: str, missed_deadlines: int) -> None:
        """Publishes on a change, and once a second."""
        if (mode, reason) == self._last and now < self._next:
            return
        self._last = (mode, reason)
        self._next = now + 1.0
        values = {"state": mode.value, "reason": reason, "missed_deadlines": str(missed_deadlines)}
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
