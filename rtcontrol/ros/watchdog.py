"""The watchdog: sends the stop command when the policy node dies or hangs while the robot is armed."""

import shutil
import time
from typing import Any

from rtcontrol.control.safety import Mode
from rtcontrol.launcher import pulse as slot
from rtcontrol.launcher.graph import WATCHDOG_NODE, NodeConfig
from rtcontrol.launcher.pulse import Pulse
from rtcontrol.link.reports import Reporter, run_child
from rtcontrol.process import StopRequest
from rtcontrol.ros.clock import clock_for
from rtcontrol.ros.diagnostics import Diagnostics
from rtcontrol.ros.node import CommandPublisher, open_node
from rtcontrol.ros.realtime import raise_priority, wake_promptly

TRIP_REASON = "the watchdog stopped the robot: the policy node died or hung"
_LINGER_SECONDS = 0.3
"""Before it ends it repeats the stop for this long, to outlast a command that was still on its way."""


def main(values: dict[str, Any], reporter: Reporter, stop: StopRequest) -> None:
    config = NodeConfig.model_validate(values)
    description = config.description()
    robot = description.robot
    actions = description.actions
    pulse = Pulse(config.pulse_file, actions.command_size)
    limit = robot.stale_after()
    slots = pulse.slots
    wake_promptly()
    with open_node(config.own(WATCHDOG_NODE), config.namespace) as node:
        raise_priority(robot.realtime.priority)
        commands = (
            None
            if config.shadow
            else CommandPublisher(node, config, actions.channels, clock_for(node, config, robot.period))
        )
        diagnostics = Diagnostics(node, config)
        next_stop = 0.0
        leave_at = None
        while leave_at is None or (pulse.tripped and time.monotonic() < leave_at):
            now = time.monotonic()
            if stop and leave_at is None:
                leave_at = now + _LINGER_SECONDS
            slots[slot.WATCHDOG_BEAT] = 0.0 if leave_at else now  # so that nothing arms once it is leaving
            silent_for = now - slots[slot.POLICY_BEAT]
            if slots[slot.ARMED] and not pulse.tripped and (silent_for > limit or leave_at):
                slots[slot.TRIPS] += 1
                if not leave_at:
                    reporter.notify(TRIP_REASON)
            if pulse.tripped and commands and now >= next_stop:
                commands.send(pulse.stop_command)
                next_stop = now + min(robot.period, 0.1)
            if not slots[slot.ARMED]:
                slots[slot.WATCHDOG_HEARD] = float(commands is None or not commands.unheard)
            mode, reason = (Mode.STOPPED, TRIP_REASON) if pulse.tripped else pulse.shown()
            diagnostics.update(now, mode, reason, int(slots[slot.MISSED_DEADLINES]))
            # It wakes when the limit would pass, and otherwise seldom: each wake-up can delay a tick.
            nap = robot.period if pulse.tripped or silent_for > limit else limit - silent_for + 1e-3
            time.sleep(min(nap, limit / 4, 0.05))
        if commands and slots[slot.TRIPS]:
            commands.wait_until_delivered()
    if stop.orphaned:  # the command was killed, and cannot tidy up
        shutil.rmtree(config.private_folder, ignore_errors=True)


if __name__ == "__main__":
    run_child(main)
