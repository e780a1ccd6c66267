"""The tick of a robot with modes: it runs whichever policy, pose or damping the state machine has in force."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from rtcontrol.config.description import Description
from rtcontrol.control import events
from rtcontrol.control.machine import StateMachine
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.other_policy import MachineView, OtherPolicy
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.sources import Sources
from rtcontrol.control.step import Session
from rtcontrol.control.stepper import LAST_STEP, Stepper, Submit
from rtcontrol.faults import Fault
from rtcontrol.notices import Level, Notice
from rtcontrol.sensing.readings import Readings
from rtcontrol.tasks.guard import GuardedTask


class _Policy(NamedTuple):
    description: Description
    stepper: Stepper
    view: MachineView | None = None
    """The robot file's own policy needs none."""
    stride: int = 1
    """How many of the robot's ticks make one of its own."""


class ModeRunner:
    """Each stay in a policy is an episode of that policy, with a fresh history and fresh recurrent state."""

    def __init__(
        self,
        description: Description,
        machine: StateMachine,
        submit: Submit,
        readings: Readings,
        own: Stepper,
        recorder: Recorder,
        others: Mapping[str, OtherPolicy],
        options: LoopOptions,
        notify: Callable[[str], None],
    ) -> None:
        assert machine.modes
        self._description = description
        self._machine = machine
        self._modes = machine.modes
        self._submit = submit
        self._readings = readings
        self._own = own
        self._recorder = recorder
        self._options = options
        self._notify = notify
        self._policies = {self._modes.table.own.name: _Policy(description, own)}
        self._policies |= {name: self._prepare(others[name]) for name in self._modes.table.other_policies}
        self._policy: _Policy | None = None
        self._entries_seen = 0
        self._other_steps = 0
        """The ticks of all modes but the robot file's own policy, which the recorder does not count."""

    @property
    def steps(self) -> int:
        return self._recorder.steps + self._other_steps

    def tick(self, now: float, after_gap: bool) -> str | None:
        """Why the robot is no longer driven, if this tick has ended that. Raises Fault."""
        modes = self._modes
        if modes.entries == self._entries_seen and self._has_ended():
            self._submit(events.ModeEnded(), now)
        if modes.entries != self._entries_seen:
            self._begin()
        max_steps = self._options.max_steps
        if max_steps is not None and self.steps >= max_steps:
            return self._end(LAST_STEP, now)
        policy = self._policy
        if policy and not policy.view:
            return policy.stepper.tick(now, after_gap)

        self._other_steps += 1
        self._own.inspect(now)
        values = self._readings.values
        mode = modes.current
        if not mode.is_damping:  # a limp robot follows nothing, and may lie as it likes
            if problem := self._description.stance.following_error(values, self._machine.commanded):
                raise Fault(problem)
            if outside := self._description.soft_limits.violation(values):
                return self._end(outside, now)
        if policy and policy.view:
            if modes.ticks % policy.stride == 0:
                return policy.stepper.tick(now, after_gap)
            policy.view.repeat(values, now)
        else:
            self._submit(events.Drive(modes.target(self._machine.standing_still), values, mode.gains), now)
        return None

    def warm(self) -> None:
        if self._policy:
            self._policy.stepper.warm()

    def abandon(self) -> None:
        if self._policy:
            self._policy.stepper.abandon()
        self._policy = None

    def _prepare(self, other: OtherPolicy) -> _Policy:
        description = other.description
        options = replace(self._options, max_steps=None)
        task = GuardedTask(other.task)
        source = Sources(description, other.runtime, task, options, self._notify).outermost
        view = MachineView(description, self._description, self._machine, self._submit)
        unlogged = Recorder(Session.begin(description, 0, description.robot.name), 0, None)
        stepper = Stepper(description, task, source, self._readings, unlogged, options, view, view.submit)
        return _Policy(
            description, stepper, view, round(description.robot.period / self._description.robot.period)
        )

    def _has_ended(self) -> bool:
        modes = self._modes
        if modes.current.settings.then is None:
            return False
        if self._policy is None:
            return not modes.seconds_left
        motion = self._policy.description.motion
        return motion is not None and modes.ticks >= motion.ticks * self._policy.stride

    def _begin(self) -> None:
        modes = self._modes
        self.abandon()
        self._entries_seen = modes.entries
        self._notify(Notice(f"mode: {modes.current.name}, from step {self.steps:,}", Level.INFO))
        if policy := self._policies.get(modes.current.name):
            self._policy = policy
            if policy.view:
                policy.view.begin(modes.at_rest)
            modes.handover.postpone(policy.description.robot.delay * policy.stride)
            policy.stepper.begin()

    def _end(self, reason: str, now: float) -> str:
        self._submit(events.EndEpisode(reason), now)
        self.abandon()
        return reason
