"""The control loop: it turns readings and requests into the state machine's events, and acts on what comes out."""

import math
from collections.abc import Mapping
from typing import Any

from rtcontrol.config.description import Description
from rtcontrol.control import events
from rtcontrol.control.machine import Output, StateMachine
from rtcontrol.control.mode_runner import ModeRunner
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.other_policy import OtherPolicy
from rtcontrol.control.port import Port
from rtcontrol.control.reading_checks import ReadingChecks
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.reset_watch import ResetWatch
from rtcontrol.control.sources import Sources
from rtcontrol.control.states import ARMED, DRIVING, IN_EPISODE, LATCHED, State
from rtcontrol.control.step import Outcome
from rtcontrol.control.stepper import Stepper
from rtcontrol.control.stop_hold import HOLD_SECONDS
from rtcontrol.control.stop_log import StopLog
from rtcontrol.control.transmitter import between_ticks
from rtcontrol.faults import CodeFault, Fault
from rtcontrol.notices import Level, Notice
from rtcontrol.policies.action_source import ActionSource
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.sensing.readings import Readings
from rtcontrol.tasks.guard import GuardedTask
from rtcontrol.tasks.task import Task

MAX_FAULTS_IN_A_ROW = 10
"""After these, clearing again is pointless."""
_ARMING_RETRY_SECONDS = 0.05
_SETTLING_SECONDS = 1.0
"""After a reset service, for which a jump in the readings is still put down to it, as when it reset a simulator."""
_TIME = events.Time()


class ControlLoop:
    """Requests that can be refused return the reason, or None when they took effect."""

    def __init__(
        self,
        description: Description,
        task: Task,
        policy: PolicyRuntime | ActionSource,
        recorder: Recorder,
        options: LoopOptions,
        port: Port,
        other_policies: Mapping[str, OtherPolicy] | None = None,
    ) -> None:
        """`other_policies` has those that the robot file's modes name, by mode."""
        others = other_policies or {}
        for other in others.values():
            description.layout.used |= other.description.layout.used
        self._description = description
        self._robot = description.robot
        self._options = options
        self._port = port
        self._levels = task.levels
        self.recorder = recorder
        self._checks = ReadingChecks(description, options)
        self.machine = StateMachine(description, options, self._checks.reckon)
        self._works_between_ticks = self.machine.transmitter.works_between_ticks
        self.readings = Readings(self._robot, description.layout, description.images, self._checks)
        guarded_task = GuardedTask(task)
        self.sources = Sources(description, policy, guarded_task, options, port.notify)
        self._source = self.sources.outermost
        self._stepper = Stepper(
            description,
            guarded_task,
            self._source,
            self.readings,
            recorder,
            options,
            self.machine,
            self.submit,
        )
        self._modes = self.machine.modes and ModeRunner(
            description,
            self.machine,
            self.submit,
            self.readings,
            self._stepper,
            recorder,
            others,
            options,
            port.notify,
        )
        self._runner = self._modes or self._stepper
        self.warm = self._runner.warm
        self.curriculum = self._stepper.curriculum
        self._resets = ResetWatch(description, self.machine, self.readings, self.sources.operator, options)
        self._stops = StopLog(recorder, port.notify)
        self.missed_deadlines = 0
        self._missed_in_a_row = 0
        self._next_arming = -math.inf
        self._teleports_until = -math.inf
        self.failure: str | None = None
        """Why the run cannot go on, if it cannot."""

    @property
    def in_episode(self) -> bool:
        return self.machine.state in IN_EPISODE

    @property
    def finished(self) -> bool:
        return self.machine.finished

    @property
    def steps(self) -> int:
        return self._modes.steps if self._modes else self.recorder.steps

    def progress(self) -> dict[str, Any]:
        """For the run's summary."""
        progress: dict[str, Any] = {"stops": list(self._stops.latest)} if self._stops.latest else {}
        if self._levels and self._options.training:
            progress["level"] = self._levels[self.curriculum.top]
        if self._options.records:
            progress["episodes"] = self.recorder.kept_episodes
        elif self._robot.operator.can_drive:
            progress["taken_over"] = round(self.recorder.steps_by_person / max(1, self.recorder.steps), 4)
        if self._robot.reset.prompt:
            progress["prompt"] = self._robot.reset.prompt if self.machine.state is State.PROMPT else None
        if modes := self.machine.modes:
            progress["mode"] = modes.current.name if self.machine.armed else None
        return progress

    def submit(self, event: events.Event, now: float) -> Output:
        """The only way from anything to the robot."""
        before = self.machine.state
        output = self.machine.update(event, now)
        if output.setpoint is not None:
            if output.command is None:
                self._port.stream(output.setpoint)
            else:
                self._port.send(output.setpoint)
                self._checks.note_command(output.command)
        if self.machine.state is not before:
            self._follow(before, self.machine.state, now)
        return output

    def tick(self, now: float, missed: int = 0) -> None:
        """`missed` ticks were skipped since the last one."""
        try:
            if self.in_episode:
                self._count(missed)
            elif self.machine.state is not State.STARTING or not self._begin(now):
                return
            if ending := self._runner.tick(now, missed > 0):
                self._after_episode(ending, now)
        except Fault as fault:
            self.fault(str(fault), now)
            if isinstance(fault, CodeFault) and self._options.clear_faults:
                # A reset mends no code. To go on would learn from, or score, only the steps that it lets through.
                self.failure = str(fault)
                self.finish(now)

    def between_ticks(self, now: float) -> None:
        self.submit(between_ticks(self._description, self.readings, self._checks, now), now)

    def watch(self, now: float) -> None:
        """What time alone can bring about. Call it on each message, once a period, and by the machine's deadline."""
        if self._works_between_ticks:
            self.between_ticks(now)
        state = self.machine.state
        try:
            if state in IN_EPISODE:
                self._watch_episode(now)
                return  # no timer of the machine runs in an episode
            if state in ARMED:
                self._watch_reset(state, now)
            elif state is State.ARMING and now >= self._next_arming and (refusal := self.arm(now)):
                self._next_arming = now + _ARMING_RETRY_SECONDS
                self._stops.refused(refusal, now)
        except Fault as fault:
            self.fault(str(fault), now)
        self.submit(_TIME, now)

    def arm(self, now: float) -> str | None:
        if self.machine.armed:
            return None
        if refusal := self.submit(events.Arm(self._why_not_ready(now)), now).refusal:
            return refusal
        if not self._stepper.problem(now):  # a simulator arms in any state, which its reset then replaces
            self.submit(events.Measured(self.readings.values), now)
        self._port.take_control()
        self._reset_once_in_control(now)
        return None

    def proceed(self, now: float) -> str | None:
        """After a prompt or a pause."""
        if self.machine.state is State.PROMPT:
            return self.submit(events.Done(State.PROMPT), now).refusal
        if self.machine.state in (State.PAUSED, *LATCHED):
            return self.arm(now)
        return "no prompt waits, and the run is not paused"

    def switch(self, name: str, now: float) -> str | None:
        """To another of the robot file's modes."""
        outside = self._description.soft_limits.violation(self.readings.values) if self.in_episode else None
        return self.submit(events.Switch(name, outside), now).refusal

    def mark(self, outcome: Outcome) -> str | None:
        """End the episode with a person's verdict."""
        if not self.in_episode:
            return "no episode is under way"
        if (modes := self.machine.modes) and modes.current is not modes.table.own:
            return f"only the steps of the mode '{modes.table.own.name}' are logged"
        if outcome is Outcome.DISCARD and self._options.training and not self._options.records:
            return "the learner already has its steps, so it cannot be discarded"
        self._stepper.mark = outcome
        return None

    def fault(self, reason: str, now: float) -> None:
        self.submit(events.Latch(reason), now)

    def finish(self, now: float | None = None) -> None:
        """Stop the robot for good. Go on calling `watch` for as long as the stop is held."""
        self.submit(events.Finish(), self.machine.now if now is None else now)

    def _follow(self, before: State, state: State, now: float) -> None:
        """Do what a change of state asks of the rest."""
        if before is State.SERVICE:
            self._teleports_until = now + _SETTLING_SECONDS + 3 * self._robot.period
            if self.machine.by_simulator:
                self._checks.restart()
            if state in ARMED:
                self.readings.forget(now)
        if state in ARMED:
            self._resets.restart(now)
            if before not in ARMED:
                self._stops.armed()
        else:
            self._runner.abandon()

        if state is State.SERVICE:
            self._teleports_until = math.inf
            self._port.request_reset(self.curriculum.level)
        elif state is State.PROMPT:
            self._port.notify(f"{self._robot.reset.prompt}\nThen press Enter, or run `rtcontrol proceed`")
        elif state in LATCHED and before not in LATCHED:
            self._stops.latched(self.machine.reason)
            if state is State.RECOVERING and self._stops.faults_in_a_row >= MAX_FAULTS_IN_A_ROW:
                self.failure = f"{MAX_FAULTS_IN_A_ROW} faults in a row. The last: {self.machine.reason}"
                self.finish(now)
        elif before in ARMED and state not in ARMED and not self.finished:
            self._stops.disarmed(self.machine.reason)
        if state in DRIVING or before in DRIVING:
            self._checks.expect_commands(math.inf if state in DRIVING else now + HOLD_SECONDS)
        is_resetting = state in ARMED and state not in IN_EPISODE
        self._checks.expect_teleports(self._teleports_until if is_resetting else -math.inf)

    def _count(self, missed: int) -> None:
        self.missed_deadlines += missed
        self._missed_in_a_row = self._missed_in_a_row + missed if missed else 0
        if self._missed_in_a_row > self._robot.safety.max_missed_deadlines:
            raise Fault(f"{self._missed_in_a_row} deadlines were missed in a row")

    def _begin(self, now: float) -> bool:
        if not self._inspect_between_episodes(now):
            return False
        if reason := self._source.why_not_ready(now):
            self.submit(events.Suspend(reason), now)
            return False
        self.submit(self._resets.starting(now), now)
        if self.in_episode:
            self._missed_in_a_row = 0
            if not self._modes:  # their first tick begins whichever policy is in force
                self._stepper.begin()
        return self.in_episode

    def _after_episode(self, ending: str, now: float) -> None:
        recorder = self.recorder
        if self._options.records:
            self._port.notify(Notice(f"episode {recorder.episodes} is over, as {ending}", Level.INFO))
        max_steps = self._options.max_steps
        has_all_steps = max_steps is not None and self.steps >= max_steps
        if has_all_steps or recorder.kept_episodes == self._options.max_episodes:
            self.finish(now)
        else:
            self._reset(now)

    def _reset_once_in_control(self, now: float) -> None:
        if reason := self._port.why_not_in_control():
            self.submit(events.Waiting(reason), now)
        else:
            self._reset(now)

    def _reset(self, now: float) -> None:
        level = self.curriculum.level
        by_simulator = self._port.is_simulator(level)
        if self._levels and self._options.training and not (by_simulator or self._options.shadow):
            self._port.notify(f"set up the level '{self._levels[level]}' for the next episode")
        self.submit(events.Reset(by_simulator), now)

    def _watch_episode(self, now: float) -> None:
        if problem := self.readings.silence(now) or self._checks.problem(now):
            raise Fault(problem)
        if reason := self._source.why_not_ready(now):
            self.submit(events.Suspend(reason), now)

    def _watch_reset(self, state: State, now: float) -> None:
        if not self._inspect_between_episodes(now):
            return
        if state is State.IDLE:
            self._reset_once_in_control(now)
        elif state is State.HOMING:
            for event in self._resets.homing(now):
                self.submit(event, now)
        elif state is State.STILLNESS:
            self.submit(self._resets.stillness(), now)

    def _inspect_between_episodes(self, now: float) -> bool:
        """Whether there are good readings. Bad ones are a fault, as in an episode, unless a service explains them."""
        state = self.machine.state
        if state is State.SERVICE and self.machine.by_simulator:  # these readings are about to be replaced
            return False
        silence = self.readings.silence(now)
        if silence and (state is State.SERVICE or self.readings.awaits_first_readings()):
            excuse: str | None = silence
        else:
            excuse = self._checks.jump(now) if now <= self._teleports_until else None
        if excuse is None:
            self._stepper.inspect(now)
            return True
        is_current = not self.readings.awaits_first_readings()
        if is_current and (outside := self._description.hard_limits.violation(self.readings.values)):
            raise Fault(outside)
        if state is not State.SERVICE:
            still = self._robot.reset.still if state is State.STILLNESS else None
            self.submit(events.Waiting(excuse, still.seconds if still else 0.0), now)
        return False

    def _why_not_ready(self, now: float) -> str | None:
        return (
            self._source.why_not_ready(now)
            or self.readings.silence(now)
            or (None if self._options.simulated else self._unsafe_start(now))
            or self._port.why_not_ready()
        )

    def _unsafe_start(self, now: float) -> str | None:
        return (
            self._stepper.problem(now)
            or self._checks.doubt(now)
            or self._source.problem(now)
            or self._description.stance.out_of_range(self.readings.values)
            or self._outside_soft_limits()
        )

    def _outside_soft_limits(self) -> str | None:
        """A reset may bring the robot back within them, and a deployed robot gets none."""
        if self._options.training or self._port.is_simulator(self.curriculum.level):
            return None
        values = self.readings.values
        # A robot with modes may be led to its box by a pose.
        astray = None if self.machine.modes else self._description.actions.far_from_a_box(values)
        return self._description.soft_limits.violation(values) or astray
