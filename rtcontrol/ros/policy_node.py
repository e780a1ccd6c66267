"""The policy node: a shell around the control loop. It waits for nothing but its sensors."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from rtcontrol.config.description import Description
from rtcontrol.control import events
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.other_policy import OtherPolicy
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.states import State
from rtcontrol.control.step import Outcome, Session
from rtcontrol.control.ticks import ticks_for
from rtcontrol.errors import RunError
from rtcontrol.launcher import pulse as slot
from rtcontrol.launcher.graph import MARK_SERVICES, OPERATOR_SERVICES, POLICY_NODE, ModePolicy, NodeConfig
from rtcontrol.launcher.plot_ring import PlotRing
from rtcontrol.launcher.step_queue import PolicySide
from rtcontrol.link.reports import Reporter, run_child
from rtcontrol.policies.action_source import ActionSource
from rtcontrol.policies.chunks.player import ChunkPlayer
from rtcontrol.policies.chunks.policy import ChunkedPolicy
from rtcontrol.policies.chunks.process import PolicyProcess
from rtcontrol.policies.corrected import Corrected
from rtcontrol.policies.from_runtime import FromRuntime
from rtcontrol.policies.opening import find_base, load_mode_policy
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.policies.runtime import NoPolicy
from rtcontrol.policies.server.address import server_address
from rtcontrol.policies.training_policy import TrainingPolicy
from rtcontrol.process import StopRequest
from rtcontrol.ros import mode_requests, takeover_topics
from rtcontrol.ros import node as ros
from rtcontrol.ros.clock import clock_for
from rtcontrol.ros.diagnostics import Diagnostics
from rtcontrol.ros.heartbeat import Heartbeat
from rtcontrol.ros.readiness import Readiness
from rtcontrol.ros.realtime import prepare_control_process, wake_promptly
from rtcontrol.ros.robot_port import RobotPort
from rtcontrol.ros.sensor_topics import SensorTopics
from rtcontrol.tasks.built_in import load_judge, load_task

_STATUS_SECONDS = 0.5


class PolicyNode:
    def __init__(self, node: Any, config: NodeConfig, reporter: Reporter) -> None:
        description = config.description()
        self._robot = robot = description.robot
        self._config = config
        self._servo = description.actions.servo
        self._reporter = reporter
        self._spinner = ros.Spinner(node)
        session = Session.begin(description, config.session, config.name)
        self._queue = PolicySide(config.queue_file, session) if config.run else None
        self._learned: TrainingPolicy | None = None
        self._process: PolicyProcess | None = None
        source = self._open_source(description)
        others = {name: _load(other, name) for name, other in config.mode_policies.items()}
        task = load_judge(robot)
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
        self._loop = ControlLoop(description, task, source, recorder, config.loop_options, self._port, others)
        self._ticks = ticks_for(description, self._loop.readings)
        self._diagnostics = Diagnostics(node, config)
        self._plots = PlotRing(config.plot_file)
        self._now = self._wall = time.monotonic()
        """The loop's time, and the computer's. They differ under use_sim_time."""
        self._next_status = 0.0
        self._machine = self._loop.machine
        self._heartbeat = Heartbeat(self._port.pulse, self._machine, robot.stale_after())
        self._is_latched = False

        self._sensors = SensorTopics(self._spinner, config, description, self._loop.readings, self._clock)
        requests: dict[str, Callable[[], str | None]] = {
            "arm": lambda: self._loop.arm(self._now),
            "disarm": partial(self._submit, events.Disarm("asked to")),
            "clear": partial(self._submit, events.Clear()),
            "stop": partial(self._submit, events.Latch("e-stop, by the stop service", by_operator=True)),
            "pause": partial(self._submit, events.Pause()),
            "proceed": lambda: self._loop.proceed(self._now),
        }
        for name in OPERATOR_SERVICES:
            self._spinner.serve(config.own(name), partial(self._answer, requests[name]))
        for name, outcome in MARK_SERVICES.items() if config.run else ():
            self._spinner.serve(config.own(name), partial(self._answer, partial(self._loop.mark, outcome)))
        takeover_topics.listen(self._spinner, config, description, self._loop, lambda: self._now)
        mode_requests.listen(
            self._spinner,
            config,
            robot.operator.buttons_topic,
            self._loop,
            lambda: self._now,
            reporter.notify,
        )
        self._marks_seen = self._enters_seen = 0.0

    @property
    def _policy_version(self) -> int:
        return self._learned.version if self._learned else 0

    def run(self, stop: StopRequest) -> None:
        loop = self._loop
        spinner = self._spinner
        ticks = self._ticks
        port = self._port
        machine = self._machine
        # Longer than a period where it can be, so that it does not wake just as the next message is due.
        shortest_limit = min(map(self._robot.stale_after, (None, *self._robot.sensors)))
        idle = min(1.5 * self._robot.period, shortest_limit / 4, 0.05)
        sensors = self._sensors
        readiness = Readiness(self._robot, loop.warm)
        is_plotted = self._plots.is_watched
        chores_wait = False
        while not machine.finished and not stop:
            patience = min(idle, self._robot.period / 3) if chores_wait else idle
            wake_at = machine.deadline()
            if loop.in_episode:
                wake_at = min(wake_at, ticks.deadline(), readiness.wake_at)
            spinner.wait(min(patience, self._clock.wall_seconds_until(wake_at)))
            wall = self._wall = sensors.wall = time.monotonic()
            self._now = sensors.now = self._clock.now(wall)
            if latch := self._heartbeat.check(wall):
                loop.submit(latch, self._now)
            self._mind_keys()
            spinner.take_messages()
            now = self._now = sensors.now
            if not loop.in_episode:
                ticks.restart()
            ticked = ticks.poll(now, sensors.is_fresh)
            sensors.is_fresh = False
            if ticked:
                port.tick_began = wall
                loop.tick(now, ticks.take_missed())
                port.tick_began = None
                readiness.ticked(now, time.monotonic() - wall)
                if is_plotted[0]:
                    self._plots.put(loop.recorder, self._policy_version)
            else:
                readiness.poll(now)
            spinner.take_calls()
            loop.watch(now)
            if machine.armed and (loss := port.loss(wall)):
                loop.fault(loss, now)
            self._beat(wall)
            if self._is_latched != (machine.state is State.STOPPED):
                self._note_latch()
            if wall >= self._next_status or (self._queue and self._queue.needs_attention):
                # Not straight after a tick: its command may still need this core to reach the robot.
                chores_wait = ticked and not chores_wait
                if not chores_wait:
                    self._do_chores(wall)
        if loop.failure:
            raise RunError(loop.failure)
        if self._ends_in_a_fault():
            raise RunError(f"the run was cut short by a fault: {machine.reason}")

    def close(self) -> None:
        self._wall = time.monotonic()
        self._now = self._clock.now(self._wall)
        try:
            if latch := self._heartbeat.check(self._wall):
                self._loop.submit(latch, self._now)
            self._loop.finish(self._now)
            self._report()
            if self._queue:
                self._queue.close()
        finally:
            self._hold_the_stop()
        self._port.close()
        if self._process:
            self._process.close()

    def _open_source(self, description: Description) -> ActionSource:
        config = self._config
        if config.policy_file:
            source = self._open_policy(config.policy_file, description)
        elif config.records:
            source = FromRuntime(NoPolicy(description.actions.size), description.spaces)
        else:
            self._learned = TrainingPolicy(description, config.seed)
            source = FromRuntime(self._learned, description.spaces)
        if description.has_base and description.base:
            base = self._open_policy(str(find_base(description)), description.base)
            return Corrected(base, source, description)
        return source

    def _open_policy(self, name: str, description: Description) -> ActionSource:
        """A server, or a file that gives chunks, gets a process of its own."""
        policy = None if server_address(name) else load_policy(Path(name), description)
        if policy is None or isinstance(policy, ChunkedPolicy):
            self._process = PolicyProcess(name, description, self._config.chunks_file)
            return ChunkPlayer(self._process, description)
        return FromRuntime(policy, description.spaces)

    def _hold_the_stop(self) -> None:
        """By the computer's clock, since a simulator's may have stopped."""
        hold = self._machine.hold
        ahead = self._now - self._wall
        servo = self._servo
        longest_nap = min(hold.interval, self._robot.stale_after() / 4, servo.interval if servo else math.inf)
        while True:
            wall = time.monotonic()
            self._now = wall + ahead
            self._heartbeat.check(wall)  # takes the stop back from a watchdog that is ending too
            if servo:  # its damping needs the joints' speeds to the end
                self._sensors.wall = wall
                self._sensors.now = self._now
                self._spinner.wait(0)
                self._spinner.take_messages()
                self._loop.between_ticks(self._now)
            self._loop.submit(events.Time(), self._now)
            self._beat(wall)
            if not hold.is_holding(self._now):
                return
            time.sleep(min(max(hold.deadline() - self._now, 0.0), longest_nap))

    def _ends_in_a_fault(self) -> bool:
        """Whether a run that has an end of its own is stopped short of it, and not by a person."""
        has_an_end = self._config.max_steps is not None or self._config.max_episodes is not None
        return has_an_end and self._machine.state is State.STOPPED and not self._machine.by_operator

    def _note_latch(self) -> None:
        self._is_latched = not self._is_latched
        if not self._is_latched:
            return
        if self._config.simulated and self._ends_in_a_fault():  # nobody stands beside a simulator to clear it
            self._loop.finish(self._now)
            return
        where = f" --namespace {self._config.namespace}" * bool(self._config.namespace)
        where += " --shadow" * self._config.shadow
        self._reporter.notify(
            f"waiting for `rtcontrol clear{where}` and then `rtcontrol arm{where}`. Ctrl-C ends the run"
        )

    def _submit(self, event: events.Event) -> str | None:
        return self._loop.submit(event, self._now).refusal

    def _on_estop(self, pressed: bool) -> None:
        self._submit(events.Estop(pressed))

    def _on_reset(self, success: bool, message: str) -> None:
        self._submit(events.Done(State.SERVICE) if success else events.Latch(f"the reset failed: {message}"))

    def _answer(self, request: Callable[[], str | None]) -> tuple[bool, str]:
        refusal = request()
        return refusal is None, refusal or self._machine.mode.value

    def _mind_keys(self) -> None:
        slots = self._port.pulse.slots
        if slots[slot.MARKS] != self._marks_seen:
            self._marks_seen = slots[slot.MARKS]
            if refusal := self._loop.mark(Outcome(int(self._marks_seen) % len(Outcome))):
                self._reporter.notify(refusal)
        if slots[slot.ENTERS] != self._enters_seen:
            self._enters_seen = slots[slot.ENTERS]
            self._submit(events.Done(State.PROMPT))

    def _do_chores(self, now: float) -> None:
        if now >= self._next_status:
            self._next_status = now + _STATUS_SECONDS
            self._report()
            if not self._machine.armed:
                self._port.unread_switch(now)  # ahead of time, or the first request to arm would be refused
            elif late_publisher := self._port.late_publisher(now):
                self._loop.fault(late_publisher, self._now)
        if self._queue is None:
            return
        update = self._queue.take()
        if update and self._learned:
            self._learned.apply(update, self._now)
        if self._queue.overflowed:
            raise RunError("the logger has stopped taking steps, so the robot was stopped")
        if self._queue.logger_is_leaving:
            self._loop.finish(self._now)

    def _beat(self, wall: float) -> None:
        machine = self._machine
        self._heartbeat.beat(wall, self._now, self._loop.missed_deadlines)
        # The watchdog publishes diagnostics, which keeps that out of this loop, for as long as it lives.
        if not machine.armed and not self._port.watchdog_is_alive(wall):
            self._diagnostics.update(wall, machine.mode, machine.reason, self._loop.missed_deadlines)

    def _report(self) -> None:
        loop = self._loop
        returns = loop.recorder.recent_returns
        age = self._now - self._learned.updated_at if self._learned else math.inf
        self._reporter.status(
            {
                "state": self._machine.mode.value,
                "reason": self._machine.reason,
                "steps": loop.steps,
                "recent_return": round(fmean(returns), 3) if returns else None,
                "policy_version": self._policy_version,
                "missed_deadlines": loop.missed_deadlines,
                "latency_us": self._port.latency.summary(),
                "latency_counts": self._port.latency.counts(),
                "weights_age_seconds": round(age, 1) if math.isfinite(age) else None,
            }
            | loop.progress()
        )


def _load(policy: ModePolicy, mode: str) -> OtherPolicy:
    description = Description(policy.robot, f"modes.{mode}.policy")
    runtime = load_mode_policy(Path(policy.policy_file), description)
    return OtherPolicy(description, load_task(description.robot), runtime)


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
