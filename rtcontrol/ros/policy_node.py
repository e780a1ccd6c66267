"""The policy node: a shell around the control loop. It waits for nothing but its sensors."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from std_msgs.msg import UInt8MultiArray

from rtcontrol.config.field_paths import message_class
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.safety import Mode
from rtcontrol.control.step import Outcome, Session
from rtcontrol.control.ticks import ticks_for
from rtcontrol.errors import RunError
from rtcontrol.launcher import pulse as slot
from rtcontrol.launcher.graph import MARK_SERVICES, OPERATOR_SERVICES, POLICY_NODE, NodeConfig
from rtcontrol.launcher.step_queue import PolicySide
from rtcontrol.link.reports import Reporter, run_child
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.policies.source import ActionSource, NoPolicy
from rtcontrol.policies.training_policy import TrainingPolicy
from rtcontrol.process import StopRequest
from rtcontrol.ros import node as ros
from rtcontrol.ros import takeover_topics
from rtcontrol.ros.clock import clock_for
from rtcontrol.ros.diagnostics import Diagnostics
from rtcontrol.ros.realtime import prepare_control_process, wake_promptly
from rtcontrol.ros.robot_port import RobotPort
from rtcontrol.tasks.built_in import load_task

_STATUS_SECONDS = 0.5
_WARM_LEAD_SECONDS = 0.002


class PolicyNode:
    def __init__(self, node: Any, config: NodeConfig, reporter: Reporter) -> None:
        description = config.description()
        self._robot = robot = description.robot
        self._reporter = reporter
        self._spinner = ros.Spinner(node)
        session = Session.begin(description, config.session, config.name)
        self._queue = PolicySide(config.queue_file, session) if config.run else None
        self._policy: ActionSource
        if config.policy_file:
            self._policy = load_policy(Path(config.policy_file), description)
        else:
            self._policy = (
                NoPolicy(description.actions.size)
                if config.records
                else TrainingPolicy(description, config.seed)
            )
        task = load_task(robot)
        self._clock = clock_for(node, config, robot.period)
        self._port = RobotPort(
            node,
            self._spinner,
            config,
            description,
            task.levels,
            self._queue,
            self._clock,
            self._on_estop,
            reporter.notify,
            self._on_reset,
        )
        recorder = Recorder(
            session, time.time_ns() - time.monotonic_ns(), self._queue.put if self._queue else None
        )
        self._loop = ControlLoop(description, task, self._policy, recorder, config.loop_options, self._port)
        self._ticks = ticks_for(description, self._loop.readings)
        self._diagnostics = Diagnostics(node, config)
        self._now = self._wall = time.monotonic()
        """The loop's time, and the computer's. They differ under use_sim_time."""
        self._fresh = False
        self._next_status = 0.0
        self._shown: tuple[Mode, str] | None = None
        self._stale_after = robot.stale_after()

        for name, sensor in robot.sensors.items():
            kind = sensor.kind
            self._spinner.subscribe(
                UInt8MultiArray if kind.picture else message_class(kind.ros_type),
                config.frames_topic(name) if kind.picture else config.resolve(sensor.topic),
                ros.BEST_EFFORT if sensor.type == "JointState" or sensor.events else ros.NEWEST_ONLY,
                partial(self._on_sensor, name, name == robot.ticking_sensor),
            )
        for name in OPERATOR_SERVICES:
            self._spinner.serve(config.own(name), partial(self._answer, getattr(self, f"_{name}")))
        for name, outcome in MARK_SERVICES.items() if config.run else ():
            self._spinner.serve(config.own(name), partial(self._answer, partial(self._loop.mark, outcome)))
        takeover_topics.listen(self._spinner, config, description, self._loop, lambda: self._now)
        self._marks_seen = self._enters_seen = 0.0

    def run(self, stop: StopRequest) -> None:
        loop = self._loop
        spinner = self._spinner
        ticks = self._ticks
        port = self._port
        # Longer than a period where it can be, so that it does not wake just as the next message is due.
        shortest_limit = min(map(self._robot.stale_after, (None, *self._robot.sensors)))
        idle = min(1.5 * self._robot.period, shortest_limit / 4, 0.05)
        chores_wait = False
        warm_at = math.inf
        while not loop.finished and not stop:
            patience = min(idle, self._robot.period / 3) if chores_wait else idle
            wake_at = min(ticks.deadline(), warm_at) if loop.in_episode else math.inf
            spinner.wait(min(patience, self._clock.wall_seconds_until(wake_at)))
            wall = self._wall = time.monotonic()
            self._now = self._clock.now(wall)
            self._mind_watchdog(wall)
            self._mind_keys()
            spinner.take_messages()
            now = self._now
            if not loop.in_episode:
                ticks.restart()
            ticked = ticks.poll(now, self._fresh)
            self._fresh = False
            if ticked:
                port.tick_began = wall
                loop.tick(now, ticks.take_missed())
                port.tick_began = None
                warm_at = self._time_to_warm(wall)
            elif now >= warm_at:
                if now < warm_at + _WARM_LEAD_SECONDS / 2:  # any later, and it could hold up the tick
                    loop.warm()
                warm_at = math.inf
            spinner.take_calls()
            loop.watch(now)
            if loop.safety.armed and (loss := port.loss(wall)):
                loop.fault(loss, now)
            self._beat(wall)
            if wall >= self._next_status or (self._queue and self._queue.needs_attention):
                # Not straight after a tick: its command may still need this core to reach the robot.
                chores_wait = ticked and not chores_wait
                if not chores_wait:
                    self._do_chores(wall)
        if loop.failure:
            raise RunError(loop.failure)

    def close(self) -> None:
        self._loop.finish()
        self._beat(time.monotonic())
        self._port.close()
        self._report()
        if self._queue:
            self._queue.close()

    def _time_to_warm(self, tick_began: float) -> float:
        """Only where inference stands between sensor and command, caches go cold, and a tick is short."""
        period = self._robot.period
        took = time.monotonic() - tick_began
        pays = self._robot.delay == 0 and period >= 5 * _WARM_LEAD_SECONDS and took < _WARM_LEAD_SECONDS
        return self._now + period - _WARM_LEAD_SECONDS if pays else math.inf

    def _on_sensor(self, name: str, drives_the_tick: bool, message: Any) -> None:
        if drives_the_tick and self._robot.use_sim_time:
            self._clock.witness(message)
            self._now = self._clock.now(self._wall)
        if self._loop.readings.receive(name, message, self._now, self._now - self._wall) and drives_the_tick:
            self._fresh = True

    def _on_estop(self, pressed: bool) -> None:
        self._loop.estop(pressed, self._now)

    def _on_reset(self, success: bool, message: str) -> None:
        if success:
            self._loop.reset_done(self._now)
        else:
            self._loop.fault(f"the reset failed: {message}", self._now)

    def _answer(self, request: Callable[[], str | None]) -> tuple[bool, str]:
        refusal = request()
        return refusal is None, refusal or self._loop.safety.mode.value

    def _arm(self) -> str | None:
        return self._loop.arm(self._now)

    def _disarm(self) -> None:
        self._loop.disarm("asked to")

    def _clear(self) -> str | None:
        return self._loop.clear()

    def _pause(self) -> str | None:
        return self._loop.pause()

    def _proceed(self) -> str | None:
        return self._loop.proceed(self._now)

    def _stop(self) -> None:
        self._loop.fault("e-stop, by the stop service", self._now, by_operator=True)

    def _mind_keys(self) -> None:
        slots = self._port.pulse.slots
        if slots[slot.MARKS] != self._marks_seen:
            self._marks_seen = slots[slot.MARKS]
            if refusal := self._loop.mark(Outcome(int(self._marks_seen) % len(Outcome))):
                self._reporter.notify(refusal)
        if slots[slot.ENTERS] != self._enters_seen:
            self._enters_seen = slots[slot.ENTERS]
            self._loop.confirm(self._now)

    def _mind_watchdog(self, now: float) -> None:
        slots = self._port.pulse.slots
        trips = slots[slot.TRIPS]
        if not (slots[slot.ARMED] or trips != slots[slot.TRIPS_SEEN]):
            return
        if now - slots[slot.POLICY_BEAT] > self._stale_after:
            self._loop.fault(
                f"the policy node hung for {(now - slots[slot.POLICY_BEAT]) * 1000:.0f} ms", self._now
            )
        elif now - slots[slot.WATCHDOG_BEAT] > self._stale_after:
            self._loop.fault("the watchdog died or hung", self._now)
        elif trips != slots[slot.TRIPS_SEEN]:
            self._loop.fault("the watchdog stopped the robot", self._now)
        slots[slot.TRIPS_SEEN] = trips

    def _do_chores(self, now: float) -> None:
        if now >= self._next_status:
            self._next_status = now + _STATUS_SECONDS
            self._report()
            late_publisher = self._port.late_publisher(now) if self._loop.safety.armed else None
            if late_publisher:
                self._loop.fault(late_publisher, self._now)
        if self._queue is None:
            return
        update = self._queue.take()
        if update and isinstance(self._policy, TrainingPolicy):
            self._policy.apply(update, self._now)
        if self._queue.overflowed:
            raise RunError("the logger has stopped taking steps, so the robot was stopped")
        if self._queue.logger_is_leaving:
            self._loop.finish()

    def _beat(self, now: float) -> None:
        pulse = self._port.pulse
        safety = self._loop.safety
        pulse.stop_command[:] = safety.stop_command
        pulse.slots[slot.POLICY_BEAT] = now
        pulse.slots[slot.ARMED] = float(safety.armed)
        pulse.slots[slot.MISSED_DEADLINES] = float(self._loop.missed_deadlines)
        if self._shown != (safety.mode, safety.reason):
            self._shown = safety.mode, safety.reason
            pulse.show(*self._shown)
        # The watchdog publishes diagnostics, which keeps that out of this loop, for as long as it lives.
        if not safety.armed and not self._port.watchdog_is_alive(now):
            self._diagnostics.update(now, safety.mode, safety.reason, self._loop.missed_deadlines)

    def _report(self) -> None:
        loop = self._loop
        returns = loop.recorder.recent_returns
        age = self._now - self._policy.updated_at if isinstance(self._policy, TrainingPolicy) else math.inf
        self._reporter.status(
            {
                "state": loop.safety.mode.value,
                "reason": loop.safety.reason,
                "steps": loop.recorder.steps,
                "recent_return": round(fmean(returns), 3) if returns else None,
                "policy_version": self._policy.version,
                "missed_deadlines": loop.missed_deadlines,
                "latency_us": self._port.latency.summary(),
                "latency_counts": self._port.latency.counts(),
                "weights_age_seconds": round(age, 1) if math.isfinite(age) else None,
            }
            | loop.progress()
        )


def main(values: dict[str, Any], reporter: Reporter, stop: StopRequest) -> None:
    config = NodeConfig.model_validate(values)
    wake_promptly()
    with ros.open_node(config.own(POLICY_NODE), config.namespace) as node:
        policy_node = PolicyNode(node, config, reporter)
        try:
            prepare_control_process(config.description().robot.realtime)
            policy_node.run(stop)
        finally:
            policy_node.close()


if __name__ == "__main__":
    run_child(main)
