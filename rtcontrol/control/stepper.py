"""The tick: the one implementation of delay, the action queue and steps, for the graph and for lockstep."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32, all_finite
from rtcontrol.control import events
from rtcontrol.control.episode import Episode
from rtcontrol.control.following import RelativeFollowing
from rtcontrol.control.goals import Goals
from rtcontrol.control.last_target import LastTarget
from rtcontrol.control.limiter import Limiter
from rtcontrol.control.machine import Output
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.states import State
from rtcontrol.control.step import Outcome, Step
from rtcontrol.control.tool_target import ToolTarget
from rtcontrol.faults import Fault
from rtcontrol.policies.action_source import ActionSource, Situation
from rtcontrol.sensing.readings import Readings
from rtcontrol.tasks.curriculum import Curriculum
from rtcontrol.tasks.guard import GuardedTask, guarded
from rtcontrol.tasks.task import State as Sensors

Submit = Callable[[events.Event, float], Output]
"""Gives the state machine an event and the time, and sends whatever comes out."""
LAST_STEP = "the last step was taken"


class Machine(Protocol):
    """What a tick needs of the state machine."""

    limiter: Limiter

    @property
    def state(self) -> State: ...

    @property
    def armed(self) -> bool: ...

    @property
    def reason(self) -> str: ...

    @property
    def standing_still(self) -> Vector: ...

    @property
    def commanded(self) -> Vector: ...

    @property
    def blended_to(self) -> Vector: ...

    def update(self, event: events.Event, now: float) -> Output: ...


class Moment(NamedTuple):
    """What one tick froze."""

    now: float
    values: Vector
    sensors: Sensors
    observation: Vector32
    after_gap: bool
    ending: str | None
    """Why the episode has ended here, if it has."""


class Stepper:
    def __init__(
        self,
        description: Description,
        task: GuardedTask,
        source: ActionSource,
        readings: Readings,
        recorder: Recorder,
        options: LoopOptions,
        machine: Machine,
        submit: Submit,
    ) -> None:
        robot = description.robot
        self._description = description
        self._actions = description.actions
        self._task = task
        self._source = source
        self._readings = readings
        self._recorder = recorder
        self._options = options
        self._machine = machine
        self._limiter = machine.limiter
        self._submit = submit
        self._episode_steps = robot.episode_steps if options.time_limit else None
        self._reported_periods = description.gymnasium_sensor and f"{description.gymnasium_sensor}.duration"
        self._success_reward = robot.success_reward
        self.curriculum = Curriculum(
            task.levels, robot.curriculum, options.training, options.top_level, options.seed
        )
        self.mark = Outcome.NONE
        """What a person has said of this episode, which ends it at the next tick."""
        self._episode: Episode | None = None
        self._relative_following = RelativeFollowing(description)
        self._last_target = LastTarget(description) if len(self._actions.relative_to_target) else None
        self._tool_targets: list[ToolTarget] = []
        self._goals = Goals(description, task, readings, options.seed)
        self._warm_up_episode = Episode(description, np.zeros(self._actions.command_size))
        self._open: tuple[Step, Sensors] | None = None
        """Step t and sₜ, from tick t until tick t+1 completes them."""
        self._is_complete = False

    def problem(self, now: float) -> str | None:
        """What is wrong with the readings, if anything."""
        return self._readings.problem(now) or self._description.hard_limits.violation(self._readings.values)

    def inspect(self, now: float) -> None:
        """Pass good readings on to the state machine, and raise Fault for bad ones, or for a source that has failed."""
        if problem := self.problem(now):
            raise Fault(problem)
        self._machine.update(events.Measured(self._readings.values), now)
        if problem := self._source.problem(now):
            raise Fault(problem)

    def begin(self) -> None:
        """The state machine has begun an episode."""
        standing_still = self._actions.at_rest(self._machine.standing_still)
        self._readings.count_events_anew()
        self._task.reset(self.curriculum.level)
        self._goals.begin()
        self._source.reset(standing_still)
        self._relative_following.restart()
        if self._last_target:
            self._last_target.target = self._machine.standing_still
        description = self._description
        self._tool_targets = [
            ToolTarget(part, description.command_limits, description.robot.period, self._readings.values)
            for part in self._actions.tools
        ]
        self._episode = Episode(description, standing_still)

    def abandon(self) -> None:
        """Cut the episode short at the last good observation, and empty the queue."""
        if self._episode:
            self._end(whole=False)

    def tick(self, now: float, after_gap: bool) -> str | None:
        """Both halves of a tick. Returns why the episode has ended, if it has."""
        moment = self.sense(now, after_gap)
        if not moment.ending:
            self.respond(moment)
        return moment.ending

    def sense(self, now: float, after_gap: bool) -> Moment:
        """A tick's first half: freeze the sensors, and end the episode, with its stop, if they say so."""
        episode = self._episode
        assert episode is not None
        self.inspect(now)
        values = self._readings.values.copy()
        if self._options.shadow:
            self._take_actual_step(episode, now)
        elif problem := self._following_error(values):
            raise Fault(problem)
        self._readings.count_events_anew()
        sensors = Sensors(self._description.layout, values)
        observation = episode.observe(values, self._limiter.last_command)
        if not all_finite(observation):
            raise Fault(f"value {np.isfinite(observation).argmin()} of the observation is NaN or infinite")

        is_last_step = self._recorder.steps + 1 == self._options.max_steps and self._open is not None
        own_ending = self._ending(episode, values, sensors)
        ending = own_ending or (LAST_STEP if is_last_step else None)
        moment = Moment(now, values, sensors, observation, after_gap, ending)
        if ending:
            self._submit(events.EndEpisode(ending), now)
            self._source.conclude(self._situation(episode, moment))
            self.complete(moment)
            self._end(whole=own_ending is not None)
        return moment

    def respond(self, moment: Moment) -> None:
        """Its second half: send the command, and choose the action."""
        episode = self._episode
        assert episode is not None
        now, _, sensors, observation, _, _ = moment
        options = self._options
        learnable = self._machine.state is State.RUNNING and (not options.shadow or bool(options.records))
        delayed = episode.delayed_action()
        if delayed is not None:  # sent first, so that inference cannot jitter it
            command = self._send(episode, delayed, moment)
        situation = self._situation(episode, moment)
        if not learnable and self._machine.state is State.BLENDING:
            situation.blended_to = self._machine.blended_to
        proposal = self._source.propose(situation)
        if proposal.needs_blend:
            self._submit(events.ChangeOfHands(), now)
        if delayed is None:
            command = self._send(episode, proposal.action, moment)
        episode.advance(proposal.action)
        if self._open:
            self._open[0].action_goes_on = proposal.is_repeat
        self.complete(moment)
        step = Step(
            now,
            proposal.version,
            self._recorder.episodes,
            observation,
            proposal.action,
            command,
            self._readings.ages(now),
            learnable and proposal.learnable,
            observation,
            proposal.extras,
        )
        step.frame = situation.frame
        step.by_person = proposal.by_person
        self._open = step, sensors
        self._is_complete = False

    def complete(self, moment: Moment) -> None:
        """Give the open step its reward, and record it. `respond` does so last, unless it has been done."""
        if self._open is None or self._is_complete:
            return
        step, before = self._open
        self._is_complete = True
        step.reward = self._task.reward(before, step.command, moment.sensors)
        if self.mark is step.outcome is Outcome.SUCCESS:
            step.reward += self._success_reward
        step.next_observation = moment.observation
        step.next_frame = self._readings.frame
        step.duration = moment.now - step.time
        if self._reported_periods:
            step.periods = guarded(
                "the environment", moment.sensors.__getitem__, self._reported_periods
            ).item()
        step.level = self.curriculum.level
        step.top_level = self.curriculum.top
        step.learnable &= not moment.after_gap
        self._recorder.add(step)

    def warm(self) -> None:
        """Go through the motions of a tick, to no effect. After a sleep the same code takes five times as long."""
        if self._open:
            step = self._open[0]
            values = np.zeros_like(self._readings.values)
            self._warm_up_episode.observe(values, step.command)
            self._source.warm()
            target = self._actions.target(step.action, step.command)
            self._limiter.in_range(self._actions.command(target, values))

    def _situation(self, episode: Episode, moment: Moment) -> Situation:
        now, values, sensors, observation, after_gap, _ = moment
        frame = self._readings.frame
        last_command = self._limiter.last_command
        return Situation(
            now, observation, frame, sensors, values, episode.last_action, last_command, None, after_gap
        )

    def _following_error(self, values: Vector) -> str | None:
        stance = self._description.stance
        if not stance.followers:
            return None
        following = self._relative_following
        return stance.following_error(values, self._machine.commanded) or (
            following.problem(values, self._machine.commanded) if following.is_needed else None
        )

    def _take_actual_step(self, episode: Episode, now: float) -> None:
        """Where we send nothing, the source may know what the robot was really sent."""
        if self._open and (actual := self._source.actual_step(self._open[0].time, now)):
            step = self._open[0]
            step.action = actual.action
            step.command = self._limiter.last_command = actual.command
            step.learnable &= actual.learnable
            episode.amend(actual.action)
            self._source.amend(actual.action)

    def _ending(self, episode: Episode, values: Vector, sensors: Sensors) -> str | None:
        """Whether the open step ends the episode. Known before the next command, which then is the stop."""
        if self._open is None:
            return None
        step, before = self._open
        outside = self._description.soft_limits.violation(values)
        step.terminated = bool(outside) or self._task.terminated(before, step.command, sensors)
        step.truncated = self._task.truncated(sensors) or episode.ticks == self._episode_steps
        if self.mark:
            step.outcome = self.mark
            step.terminated = self.mark is not Outcome.DISCARD
            return f"the episode was marked: {self.mark.name.lower()}"
        if step.terminated or step.truncated:
            step.outcome = Outcome(self._task.succeeded(sensors))
            is_out_of_time = not step.terminated and episode.ticks == self._episode_steps
            return outside or ("its time was up" if is_out_of_time else "the task ended the episode")
        return None

    def _send(self, episode: Episode, action: Vector32, moment: Moment) -> Vector:
        """Returns what the limits made of this action."""
        target = self._absolute(self._actions.target(action, episode.standing_still), moment.values)
        for tool in self._tool_targets:
            place = tool.part.place
            # In shadow, the robot follows the targets of someone else.
            last = self._machine.standing_still if self._options.shadow else self._limiter.last_command
            target[place] = tool.after(action[self._actions.shares[tool.part]], last[place], moment.values)
        command = self._submit(events.Drive(target, moment.values), moment.now).command
        if command is None or not self._machine.armed:
            raise Fault(self._machine.reason)
        return command

    def _absolute(self, target: Vector, values: Vector) -> Vector:
        last = self._last_target
        if last is None:
            return self._actions.absolute(target, values, target)
        origin = self._machine.standing_still  # in shadow, the robot follows the targets of someone else
        if not self._options.shadow:
            origin = last.origin(self._limiter.last_command, origin)
        last.target = self._actions.absolute(target, values, origin)
        self._relative_following.withheld = origin + target - last.target
        return last.target

    def _end(self, whole: bool) -> None:
        outcome = self._open[0].outcome if whole and self._open else Outcome.DISCARD
        self.curriculum.end_episode(None if outcome is Outcome.DISCARD else outcome is Outcome.SUCCESS)
        self.mark = Outcome.NONE
        self._episode = None
        self._open = None
        self._recorder.end_episode(whole)
