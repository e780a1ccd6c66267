"""The watchdog: sends the stop command when the policy node dies or hangs while the robot is armed."""

import math
import shutil
import time
from typing import Any

from rtcontrol.control.states import Mode
from rtcontrol.control.stop_hold import StopHold
from rtcontrol.control.transmitter import Transmitter
from rtcontrol.launcher import pulse as slot
from rtcontrol.launcher.graph import WATCHDOG_NODE, NodeConfig
from rtcontrol.launcher.pulse import Pulse
from rtcontrol.link.reports import Reporter, run_child
from rtcontrol.notices import Level, Notice
from rtcontrol.process import StopRequest
from rtcontrol.ros.clock import clock_for
from rtcontrol.ros.command_publisher import CommandPublisher
from rtcontrol.ros.controller_watch import ControllerWatch
from rtcontrol.ros.diagnostics import Diagnostics
from rtcontrol.ros.node import open_node
from rtcontrol.ros.realtime import raise_priority, wake_promptly

TRIP_REASON = "the watchdog stopped the robot: the policy node died or hung"
_REPORT_SECONDS = 0.5
_SWITCH_BACK_SECONDS = 2.5


class Watchdog:
    def __init__(self, node: Any, config: NodeConfig, reporter: Reporter) -> None:
        description = config.description()
        self._robot = robot = description.robot
        self._session = config.session
        self._reporter = reporter
        self._limit = robot.stale_after()
        self._pulse = Pulse(config.pulse_file, description.actions.command_size)
        self._transmitter = Transmitter(description)
        self._hold = StopHold(robot.period, self._transmitter.hold_seconds)
        self._joints = None
        if description.actions.servo and not config.shadow:
            from rtcontrol.ros.joint_listener import JointListener

            self._joints = JointListener(node, config, description)
        self._stop_is_a_pose = description.stance.commands_poses
        raise_priority(robot.realtime.priority)
        clock = clock_for(node, config, robot.period)
        self._commands = (
            None if config.shadow else CommandPublisher(node, config, description.actions.channels, clock)
        )
        asks = robot.safety.ask_controller_manager and not (config.shadow or config.simulated)
        self._controllers = (
            ControllerWatch(node, config, description, self._pulse, reporter.notify) if asks else None
        )
        self._diagnostics = Diagnostics(node, config)
        self._next_report = math.inf

    def run(self, stop: StopRequest) -> None:
        """Asked to end, it first stops a robot that is still armed, and sees that stop's second out."""
        slots = self._pulse.slots
        while True:
            now = time.monotonic()
            is_leaving = bool(stop)
            slots[slot.WATCHDOG_BEAT] = 0.0 if is_leaving else now  # so that nothing arms once it is leaving
            silent_for = now - slots[slot.POLICY_BEAT]
            if slots[slot.GUARDED] and not self._pulse.tripped and (silent_for > self._limit or is_leaving):
                self._trip(now)
                if not is_leaving:  # or the command tells of the death that ends the run
                    self._reporter.notify(Notice(TRIP_REASON, Level.ERROR))
            if not self._pulse.tripped:
                self._hold.end()  # the policy node is back, and has taken the stop over
            self._send_stop(now)
            if self._controllers:
                in_use = self._hold.is_holding(now) if self._pulse.tripped else bool(slots[slot.GUARDED])
                self._controllers.poll(now, in_use)
            if not slots[slot.GUARDED]:
                slots[slot.WATCHDOG_HEARD] = float(self._commands is None or not self._commands.unheard)
            self._tell(now, silent_for)
            if is_leaving and not self._hold.is_holding(now):
                break
            # It wakes when the limit would pass, and otherwise seldom: each wake-up can delay a tick.
            wake_in = self._limit - silent_for + 1e-3 if silent_for <= self._limit else self._robot.period
            self._wait(
                max(0.0, min(wake_in, self._limit / 4, 0.05, self._hold.deadline() - time.monotonic()))
            )
        if self._commands and slots[slot.TRIPS]:
            self._commands.wait_until_delivered()
        if self._controllers:
            self._controllers.close(_SWITCH_BACK_SECONDS)

    def _trip(self, now: float) -> None:
        slots = self._pulse.slots
        slots[slot.TRIPPED_AT] = now
        slots[slot.TRIPS] += 1
        command = self._pulse.stop_command.copy()
        self._hold.start(command, now, is_endless=not self._stop_is_a_pose)
        self._transmitter.stop(command, now)
        if self._commands:
            self._commands.forget_goals()
        if self._joints:
            self._joints.drop_backlog()
        self._send_stop(now)
        self._next_report = now

    def _send_stop(self, now: float) -> None:
        if self._hold.due(now) is not None and self._commands:
            self._commands.send(self._transmitter.setpoint(now))

    def _wait(self, seconds: float) -> None:
        """While it damps joints by their efforts, it answers each of their readings."""
        if not (self._joints and self._commands and self._hold.is_holding(time.monotonic())):
            time.sleep(seconds)
            return
        heard = self._joints.wait(seconds)
        if self._transmitter.read(heard.readings, heard.read_at):
            self._commands.stream(self._transmitter.setpoint(time.monotonic()))

    def _tell(self, now: float, silent_for: float) -> None:
        """A policy node that hangs cannot say that the robot is stopped, so the watchdog does."""
        pulse = self._pulse
        mode, reason = (Mode.STOPPED, TRIP_REASON) if pulse.tripped else pulse.shown()
        robot_mode = 0 if pulse.tripped else int(pulse.slots[slot.ROBOT_MODE])
        self._diagnostics.update(now, mode, reason, int(pulse.slots[slot.MISSED_DEADLINES]), robot_mode)
        is_over = not pulse.tripped and self._next_report < math.inf
        if now >= self._next_report or is_over:
            trip = {"session": self._session, "reason": TRIP_REASON, "silent_seconds": silent_for}
            self._reporter.status({"trip": trip} if pulse.tripped else {})
            self._next_report = now + _REPORT_SECONDS if pulse.tripped else math.inf


def main(values: dict[str, Any], reporter: Reporter, stop: StopRequest) -> None:
    config = NodeConfig.model_validate(values)
    wake_promptly()
    with open_node(config.own(WATCHDOG_NODE), config.namespace) as node:
        Watchdog(node, config, reporter).run(stop)
    if stop.orphaned:  # the command was killed, and cannot tidy up
        shutil.rmtree(config.private_folder, ignore_errors=True)


if __name__ == "__main__":
    run_child(main)
