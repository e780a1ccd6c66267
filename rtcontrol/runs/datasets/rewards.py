"""Logged steps with the rewards and the endings that another task gives them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.schema import StateLimits
from rtcontrol.config.schema.dataset import Dataset
from rtcontrol.config.values import Vector
from rtcontrol.control.step import Outcome, Records
from rtcontrol.errors import UserError
from rtcontrol.faults import CodeFault
from rtcontrol.runs.datasets.blocks import Blocks
from rtcontrol.runs.datasets.logged_readings import readings_in
from rtcontrol.runs.sources import task_identity
from rtcontrol.sensing.reading_layout import ReadingLayout, UnknownReadingError
from rtcontrol.sensing.sight import Sight
from rtcontrol.tasks.built_in import BUILTIN_TASKS, load_judge
from rtcontrol.tasks.guard import GuardedTask
from rtcontrol.tasks.task import State, Task


def with_rewards_for(
    description: Description,
    blocks: Blocks,
    their_task: str | None,
    source: object,
    notify: Callable[[str], None],
) -> Blocks:
    """`blocks` hold whole episodes, which the task of this `task_identity` rewarded."""
    robot = description.robot
    has_changed = bool(robot.task or robot.detector) and their_task not in (
        None,
        task_identity(robot.task, robot.detector),
    )
    stated = (robot.dataset or Dataset()).rewards
    if (stated or ("task" if has_changed else "recorded")) == "recorded":
        yield from blocks
        return
    judge = _Judge(description, their_task, source)
    is_first = True
    for session, records, share in blocks:
        ends = np.flatnonzero(records["terminated"] | records["truncated"]) + 1
        try:
            episodes = [judge.judged(steps.copy()) for steps in np.split(records, ends) if len(steps)]
        except _LackError as lack:
            if stated or not is_first:
                raise UserError(
                    f"{lack}, or keep its old rewards with --set dataset.rewards=recorded"
                ) from None
            notify(f"{lack}. Its steps keep their old rewards")
            yield session, records, share
            yield from blocks
            return
        is_first &= not episodes
        yield session, np.concatenate([records[:0], *episodes]), share
    notify(f"the steps of {source} were rewarded anew by the robot's task")


class _LackError(UserError):
    """The log lacks a reading that the task needs."""


class _LoggedState(State):
    """It notes a reading that a task asked for and the log lacks, which the task's own error would only hint at."""

    __slots__ = ("_lacked",)

    def __init__(self, layout: ReadingLayout, values: Vector, lacked: list[str]) -> None:
        super().__init__(layout, values)
        self._lacked = lacked

    def __getitem__(self, source: str) -> Vector:
        return self._noting(source, lambda: State.__getitem__(self, source))

    def joint(self, source: str, joint: str) -> float:
        return self._noting(f"{source}[{joint}]", lambda: State.joint(self, source, joint))

    def _noting(self, name: str, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except UnknownReadingError:
            raise
        except ValueError:
            self._lacked.append(name)
            raise


class _Judge:
    def __init__(self, description: Description, their_task: str | None, source: object) -> None:
        robot = description.robot
        self._description = description
        self._source = source
        self._task = GuardedTask(load_judge(robot))
        self._sight = Sight(robot, description.images) if robot.detector and description.images else None
        self._lacked: list[str] = []
        self._has_soft_limits = robot.safety.soft != StateLimits()
        self._success_reward = robot.success_reward
        old = Task if their_task == "" else BUILTIN_TASKS.get(their_task or "")
        self._successes_are_marks = old is not None and old.succeeded is Task.succeeded
        """A log does not say who called an episode a success, and the old task's code is never run."""

    def judged(self, steps: Records) -> Records:
        """One episode, up to where the task ends it."""
        x = np.concatenate((steps["observation"], steps["next_observation"][-1:]))
        layout = self._description.layout
        readings = readings_in(self._description, x)
        if self._sight and layout.detector:
            frames = (*steps["frame"], steps["next_frame"][-1])
            readings[:, layout.detector] = [[self._sight.probability(frame)] for frame in frames]
        states = [_LoggedState(layout, row, self._lacked) for row in readings]
        task = self._task
        row = 0
        try:
            task.reset(min(int(steps["level"][0]), max(0, len(task.levels) - 1)))
            for row, (before, after) in enumerate(pairwise(states)):
                if row == len(steps) - 1 and steps["outcome"][row] == Outcome.SUCCESS:
                    after = self._after_a_wait(readings[-1], after)
                terminated = task.terminated(before, steps["command"][row], after)
                is_over = task.truncated(after) or terminated or row == len(steps) - 1
                outcome = Outcome(is_over and task.succeeded(after))
                steps["reward"][row] = task.reward(before, steps["command"][row], after)
                if is_over:
                    break
        except CodeFault as fault:
            raise self._refusal(f"step {row} of episode {steps['episode'][0] + 1}", fault) from None
        if self._lacked:  # the task went on without it
            raise self._refusal(f"episode {steps['episode'][0] + 1}", None)
        self._end(steps[row], terminated, outcome)
        return steps[: row + 1]

    def _after_a_wait(self, readings: Vector, last: _LoggedState) -> _LoggedState:
        """A success ended its episode at once, so a detector that wants several frames gets the last one again."""
        detector = self._description.robot.detector
        for _ in range(detector.frames - 1 if detector else 0):
            self._task.succeeded(last)
            last = _LoggedState(self._description.layout, readings, self._lacked)
        return last

    def _end(self, step: np.void, terminated: bool, outcome: Outcome) -> None:
        """What a person or a soft limit said of this step still holds. What the old task said does not."""
        old = Outcome(step["outcome"])
        if old is Outcome.FAILURE or (old is Outcome.SUCCESS and self._successes_are_marks):
            step["reward"] += self._success_reward * (old is Outcome.SUCCESS)
            return
        terminated |= bool(step["terminated"]) and old is Outcome.NONE and self._has_soft_limits
        step["outcome"] = old if old is Outcome.CUT and not terminated else outcome
        step["terminated"] = terminated
        step["truncated"] = not terminated
        step["action_goes_on"] = False

    def _refusal(self, place: str, fault: CodeFault | None) -> UserError:
        if not self._lacked:
            return UserError(f"{self._source}, {place}: {fault}")
        return _LackError(
            f"{self._source} had another task, and cannot be rewarded anew: the task reads {self._lacked[0]}, which "
            f"its log lacks in {place}. A log holds only the readings that the observation shows unclipped. Use "
            "the run's bag if it kept one"
        )
