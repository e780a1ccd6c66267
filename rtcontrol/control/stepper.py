"""The tick: the one implementation of delay, the action queue and steps, for the graph and for lockstep."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32, all_finite
from rtcontrol.control.episode import Episode
from rtcontrol.control.listener import CommandListener
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.safety import Mode, Safety
from rtcontrol.control.step import Outcome, Step
from rtcontrol.control.takeover import Takeover
from rtcontrol.policies.source import ActionSource
from rtcontrol.sensing.readings import Readings
from rtcontrol.tasks.curriculum import Curriculum
from rtcontrol.tasks.task import State, Task
from rtcontrol.tasks.user_code import describe_failure

T = TypeVar("T")
_LARGEST_REWARD = float(np.finfo(np.float32).max)


class Fault(Exception):
    """The robot must stop and stay stopped. The message is the reason."""


class CodeFault(Fault):
    """The task or the policy failed, and not the robot."""


class Moment(NamedTuple):
    """What one tick froze."""

    now: float
    values: Vector
    state: State
    observation: Vector32
    after_gap: bool
    ending: str | None
    """Why the episode has ended here, if it has."""


class Stepper:
    def __init__(
        self,
        description: Description,
        task: Task,
        policy: ActionSource,
        recorder: Recorder,
        options: LoopOptions,
        send: Callable[[Vector], None],
    ) -> None:
        self._description = description
        self._actions = description.actions
        self._stance = description.stance
        self._task = task
        self._policy = policy
        self._recorder = recorder
        self._options = options
        self._send = send
        self._episode_steps = description.robot.episode_steps if options.time_limit else None
        self._max_action_ticks = description.robot.max_action_ticks
        self.records_a_person = options.records == "person"
        self._reported_periods = description.gymnasium_sensor and f"{description.gymnasium_sensor}.duration"
        self.curriculum = Curriculum(
            task.levels, description.robot.curriculum, options.training, options.top_level, options.seed
        )
        robot = description.robot
        self.takeover = Takeover(description)
        self._takes_over = robot.operator.can_drive and not options.shadow
        self.listener = CommandListener(self._actions) if options.records == "controller" else None
        self.mark = Outcome.NONE
        """What a person has said of this episode, which ends it at the next tick."""
        stated = robot.operator.success_reward
        self._success_reward = float(robot.task is None) if stated is None else stated
        self.safety = Safety(description.command_limits)
        self.readings = Readings(description.robot, description.layout, description.images)
        self._episode: Episode | None = None
        self._warm_up_episode = Episode(description, np.zeros(self._actions.command_size))
        self._open: tuple[Step, State] | None = None
        """Step t and sₜ, from tick t until tick t+1 completes them."""
        self._is_complete = False

    @property
    def in_episode(self) -> bool:
        return self._episode is not None

    def inspect(self, now: float) -> str | None:
        """What is wrong with the readings, if anything. Only good ones move the pose that `hold` keeps."""
        values = self.readings.values
        problem = self.readings.problem(now) or self._description.hard_limits.violation(values)
        if not problem and self._stance.holds:
            self.safety.measure(self._stance.target(values, self.safety.stop_command))
        return problem or (self.takeover.problem(now) if self._takes_over else None)

    def is_overruled(self, now: float) -> bool:
        return self._takes_over and self.takeover.is_active(now)

    def anchor(self) -> Vector:
        """Start blending and the slew limit from the present readings. Returns the target of standing still."""
        stop = self.safety.stop_command
        target = self._stance.target(self.readings.values, stop)
        self.safety.start_from(target, self._stance.command(target, stop))
        return target

    def begin(self) -> None:
        """Begin an episode from the present readings."""
        target = self._actions.at_rest(self.anchor())
        self.readings.count_events_anew()
        self._task.level = self.curriculum.level
        self._guarded("the task", self._task.reset)
        self._policy.reset()
        self.takeover.forget()
        self._episode = Episode(self._description, target)

    def abandon(self) -> None:
        """Cut the episode short at the last good observation, and empty the queue."""
        if self._episode:
            self._end(whole=False)

    def tick(self, now: float, after_gap: bool) -> str | None:
        """Do one tick of an episode. If that ended it, the stop has been sent and this returns why."""
        moment = self.sense(now, after_gap)
        if not moment.ending:
            self.respond(moment)
        return moment.ending

    def sense(self, now: float, after_gap: bool) -> Moment:
        """A tick's first half: freeze the sensors, and end the episode if they say so."""
        episode = self._episode
        assert episode is not None
        problem = self.inspect(now)
        if not (problem or self._options.shadow):
            problem = self._stance.following_error(self.readings.values, self.safety.last_command)
        if problem:
            raise Fault(problem)
        if self.listener and self._open:
            self.listener.fill_in(step := self._open[0], now)
            episode.amend(step.action)
            self.safety.last_command = step.command
        values = self.readings.values.copy()
        self.readings.count_events_anew()
        state = State(self._description.layout, values)
        observation = episode.observe(values, self.safety.last_command)
        if not all_finite(observation):
            raise Fault(f"value {np.isfinite(observation).argmin()} of the observation is NaN or infinite")

        moment = Moment(now, values, state, observation, after_gap, self._ending(episode, values, state))
        if moment.ending:
            self._send(self.safety.stop())
            self.complete(moment)
            self._end(whole=moment.ending != "the last step")
        return moment

    def respond(self, moment: Moment) -> None:
        """Its second half: send the command, and choose the action."""
        episode = self._episode
        (now, values, state, observation, _, _) = moment
        assert episode is not None
        learnable = self.safety.mode is Mode.RUNNING and (
            not self._options.shadow or self.listener is not None
        )
        delayed = episode.delayed_action()
        if delayed is not None:  # sent first, so that inference cannot jitter it
            command = self._command(episode, delayed, values)
        by_person = self.records_a_person or self.is_overruled(now)
        held = None if by_person or self.takeover.is_handing_back else self.lasting_step(state)
        if held:
            action = held.action
            version = held.policy_version
            extras = held.extras
        else:
            action = self._act(episode, observation)
            version = self._policy.version
            extras = self._policy.extras
        if by_person or self.takeover.is_handing_back:
            action = self._overrule(episode, action, by_person, now)
            extras = None
            learnable &= bool(
                np.abs(action).max() <= 1
            )  # without `clip`, a person reaches further than a learner
        if delayed is None:
            command = self._command(episode, action, values)
        episode.advance(action, held is not None)
        self.complete(moment)
        number = self._recorder.episodes
        ages = self.readings.ages(now)
        step = Step(now, version, number, observation, action, command, ages, learnable, observation, extras)
        step.frame = self.readings.frame
        step.by_person = by_person
        self._open = (step, state)
        self._is_complete = False

    def warm(self) -> None:
        """Go through the motions of a tick, to no effect. After a sleep the same code takes five times as long."""
        if self._open:
            step = self._open[0]
            values = np.zeros_like(self.readings.values)
            self._warm_up_episode.observe(values, step.command)
            with contextlib.suppress(Exception):  # the tick reports a policy that fails
                self._policy.warm()
            self.safety.in_range(
                self._actions.command(self._actions.target(step.action, step.command), values)
            )

    def _ending(self, episode: Episode, values: Vector, state: State) -> str | None:
        """Whether the open step ends the episode. Known before the next command, which then is the stop."""
        if self._open is None:
            return None
        step, before = self._open
        outside = self._description.soft_limits.violation(values)
        step.terminated = bool(
            outside or self._guarded("the task", self._task.terminated, before, step.command, state)
        )
        step.truncated = bool(self._guarded("the task", self._task.truncated, state)) or (
            episode.ticks == self._episode_steps
        )
        if self.mark:
            step.outcome = self.mark
            step.terminated = self.mark is not Outcome.DISCARD
            return f"the episode was marked: {self.mark.name.lower()}"
        if step.terminated or step.truncated:
            step.outcome = Outcome(bool(self._guarded("the task", self._task.succeeded, state)))
            return outside or "the task ended the episode"
        return "the last step" if self._recorder.steps + 1 == self._options.max_steps else None

    def lasting_step(self, state: State) -> Step | None:
        """The open step, if its action lasts for this tick too."""
        episode = self._episode
        if self._open is None or episode is None or episode.ticks_held >= self._max_action_ticks:
            return None
        step = self._open[0]
        target = self._actions.target(step.action, episode.standing_still)
        step.action_goes_on = not self._guarded(
            "the task", self._task.action_done, target, episode.ticks_held, state
        )
        return step if step.action_goes_on else None

    def complete(self, moment: Moment) -> None:
        """Give the open step its reward, and record it. `respond` does so last, unless it has been done."""
        if self._open is None or self._is_complete:
            return
        (step, before) = self._open
        (now, _, state, observation, after_gap, _) = moment
        self._is_complete = True
        step.reward = self._guarded("the task", lambda: float(self._task.reward(before, step.command, state)))
        if self.mark is step.outcome is Outcome.SUCCESS:
            step.reward += self._success_reward
        if not abs(step.reward) <= _LARGEST_REWARD:
            raise CodeFault(f"the task's reward is {step.reward:g}, not a finite number")
        step.next_observation = observation
        step.next_frame = self.readings.frame
        step.duration = now - step.time
        if self._reported_periods:
            step.periods = self._guarded("the environment", state.__getitem__, self._reported_periods).item()
        step.level = self.curriculum.level
        step.top_level = self.curriculum.top
        step.learnable &= not after_gap
        self._recorder.add(step)

    def _act(self, episode: Episode, observation: Vector32) -> Vector32:
        image = () if self.readings.frame is None else (episode.frames.push(self.readings.frame),)
        action = self._guarded("the policy", self._policy.act, observation, *image)
        if not all_finite(action):
            raise CodeFault("the policy's output is NaN or infinite")
        return action

    def _overrule(self, episode: Episode, action: Vector32, by_person: bool, now: float) -> Vector32:
        """The policy has run all the same, so that its memory is whole when it gets the robot back."""
        takeover = self.takeover
        action = (
            takeover.persons_action(
                now, episode.last_action, self.safety.last_command, episode.standing_still
            )
            if by_person
            else takeover.hand_back(action)
        )
        self._policy.amend(action)
        return action

    def _command(self, episode: Episode, action: Vector32, values: Vector) -> Vector:
        target = self._actions.absolute(self._actions.target(action, episode.standing_still), values)
        return self.drive(self.safety.blend(target), values)

    def drive(self, target: Vector, values: Vector) -> Vector:
        """Send what the limits allow of the command for this target."""
        command = self.safety.limit(self._actions.command(target, values))
        if not self.safety.armed:
            raise Fault(self.safety.reason)
        self._send(command)
        return command

    def _end(self, whole: bool) -> None:
        outcome = self._open[0].outcome if whole and self._open else Outcome.DISCARD
        self.curriculum.end_episode(None if outcome is Outcome.DISCARD else outcome is Outcome.SUCCESS)
        self.mark = Outcome.NONE
        self._episode = self._open = None
        self._recorder.end_episode(whole)

    @staticmethod
    def _guarded(who: str, function: Callable[..., T], *arguments: object) -> T:
        try:
            return function(*arguments)
        except Exception as error:  # the user's code, whose failure must end in a stop
            raise CodeFault(f"{who} failed: {describe_failure(error)}") from None
