"""The tick: the one implementation of delay, the action queue and steps, for the graph and for lockstep."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from rtcontrol.control.episode import Episode
from rtcontrol.control.policy import Policy
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.safety import Mode, Safety
from rtcontrol.robot.description import Description
from rtcontrol.robot.readings import Readings
from rtcontrol.robot.step import Step
from rtcontrol.robot.task import State, Task
from rtcontrol.robot.tasks import describe_failure
from rtcontrol.robot.values import Vector, Vector32, all_finite

T = TypeVar("T")
_LARGEST_REWARD = float(np.finfo(np.float32).max)


class Fault(Exception):
    """The robot must stop and stay stopped. The message is the reason."""


class CodeFault(Fault):
    """The task or the policy failed, and not the robot."""


@dataclass(frozen=True)
class Plan:
    """What a control loop is for."""

    training: bool = False
    """Whether episodes end in a reset on a real robot too. Without it their end is a latched stop there."""
    time_limit: bool = False
    """Whether `episode_seconds` applies."""
    max_steps: int | None = None
    shadow: bool = False
    arm: bool = False
    """Whether to arm without being asked, as soon as nothing stands in the way."""
    simulated: bool = False
    """Whether the robot is the run's own simulator, which a reset brings back from any state."""
    clear_faults: bool = False
    """Whether to clear faults and arm again unasked: only ever with the run's own simulator."""


class Stepper:
    def __init__(
        self,
        description: Description,
        task: Task,
        policy: Policy,
        recorder: Recorder,
        plan: Plan,
        send: Callable[[Vector], None],
    ) -> None:
        self._description, self._actions = description, description.actions
        self._task, self._policy, self._recorder, self._plan, self._send = task, policy, recorder, plan, send
        self._episode_steps = description.robot.episode_steps if plan.time_limit else None
        self.safety = Safety(description.command_limits)
        self.readings = Readings(description.robot, description.layout)
        self._episode: Episode | None = None
        self._understudy = Episode(description, np.zeros(self._actions.size, np.float32))
        self._open: tuple[Step, State] | None = None
        """Step t and sₜ, from tick t until tick t+1 completes them."""

    @property
    def in_episode(self) -> bool:
        return self._episode is not None

    def inspect(self, now: float) -> str | None:
        """What is wrong with the readings, if anything. Only good ones move the pose that `hold` keeps."""
        values = self.readings.values
        problem = self.readings.problem(now) or self._description.hard_limits.violation(values)
        if not problem and self._actions.targets_are_positions:
            self.safety.measure(self._actions.pose(values))
        return problem

    def begin(self) -> None:
        """Begin an episode from the present readings."""
        values = self.readings.values.copy()
        target = command = self.safety.stop_command
        if self._actions.targets_are_positions:
            target = self._actions.pose(values)
            command = command if self._actions.gains else target
        self.safety.start_from(target, command)
        self._guarded("the task", self._task.reset)
        self._policy.reset()
        self._episode = Episode(self._description, self._actions.action_for(target))

    def abandon(self) -> None:
        """Cut the episode short at the last good observation, and empty the queue."""
        if self._episode:
            self._end(whole=False)

    def tick(self, now: float, after_gap: bool) -> str | None:
        """Do one tick of an episode. If that ended it, the stop has been sent and this returns why."""
        episode = self._episode
        assert episode is not None
        problem = self.inspect(now)
        if problem:
            raise Fault(problem)
        values = self.readings.values.copy()
        state = State(self._description.layout, values)
        observation = episode.observe(values, self.safety.last_command)
        if not all_finite(observation):
            raise Fault(f"value {np.isfinite(observation).argmin()} of the observation is NaN or infinite")

        ending = self._ending(episode, values, state)
        if ending:
            self._send(self.safety.stop())
            self._complete(now, observation, state, after_gap)
            self._end(whole=ending != "the last step")
            return ending

        learnable = self.safety.mode is Mode.RUNNING and not self._plan.shadow
        delayed = episode.delayed_action()
        if delayed is None:
            action = self._act(observation)
            command = self._command(action, values)
        else:  # sent first, so that inference cannot jitter it
            command = self._command(delayed, values)
            action = self._act(observation)
        episode.advance(action)
        self._complete(now, observation, state, after_gap)
        version, number, ages = self._policy.version, self._recorder.episodes, self.readings.ages(now)
        self._open = (
            Step(now, version, number, observation, action, command, ages, learnable, observation),
            state,
        )
        return None

    def warm(self) -> None:
        """Go through the motions of a tick, to no effect. After a sleep the same code takes five times as long."""
        if self._open:
            step, values = self._open[0], np.zeros_like(self.readings.values)
            self._understudy.observe(values, step.command)
            with contextlib.suppress(Exception):  # the tick reports a policy that fails
                self._policy.warm()
            self.safety.in_range(self._actions.command(self._actions.target(step.action), values))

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
        if step.terminated or step.truncated:
            return outside or "the task ended the episode"
        return "the last step" if self._recorder.steps + 1 == self._plan.max_steps else None

    def _complete(self, now: float, observation: Vector32, state: State, after_gap: bool) -> None:
        if self._open is None:
            return
        step, before = self._open
        step.reward = self._guarded("the task", lambda: float(self._task.reward(before, step.command, state)))
        if not abs(step.reward) <= _LARGEST_REWARD:
            raise CodeFault(f"the task's reward is {step.reward:g}, not a finite number")
        step.next_observation, step.duration = observation, now - step.time
        step.learnable &= not after_gap
        self._recorder.add(step)

    def _act(self, observation: Vector32) -> Vector32:
        action = self._guarded("the policy", self._policy.act, observation)
        if not all_finite(action):
            raise CodeFault("the policy's output is NaN or infinite")
        return action

    def _command(self, action: Vector32, values: Vector) -> Vector:
        target = self.safety.blend(self._actions.target(action))
        command = self.safety.limit(self._actions.command(target, values))
        if not self.safety.armed:
            raise Fault(self.safety.reason)
        self._send(command)
        return command

    def _end(self, whole: bool) -> None:
        self._episode = self._open = None
        self._recorder.end_episode(whole)

    @staticmethod
    def _guarded(who: str, function: Callable[..., T], *arguments: object) -> T:
        try:
            return function(*arguments)
        except Exception as error:  # the user's code, whose failure must end in a stop
            raise CodeFault(f"{who} failed: {describe_failure(error)}") from None
