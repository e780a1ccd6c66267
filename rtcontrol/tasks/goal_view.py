"""Where a task's goal lies in the state x, so that a learner can put another in its place."""

from typing import NamedTuple

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Indices, Vector, Vector32
from rtcontrol.errors import RunError
from rtcontrol.tasks.answers import as_reward
from rtcontrol.tasks.built_in import load_task
from rtcontrol.tasks.goal import GoalTask
from rtcontrol.tasks.user_code import FAILURES, describe_failure

_PLAIN_KEYS = {"from", "offset", "scale", "history", "joints"}


class _Term(NamedTuple):
    """One that holds a whole field, only shifted and scaled."""

    newest: Indices
    every_age: list[Indices]
    offset: Vector
    scale: Vector

    def read(self, x: Vector32) -> Vector:
        return x[:, self.newest] / self.scale + self.offset


class TaskGoalView:
    """Each x is (n, obs). Any two of the goal, what is achieved and the error between them give the third."""

    def __init__(
        self, task: GoalTask, desired: list[_Term], error: list[_Term], achieved: list[_Term]
    ) -> None:
        self._task = task
        self._desired = desired
        self._error = error
        self._achieved = achieved

    def achieved(self, x: Vector32) -> Vector:
        if self._achieved:
            return self._achieved[0].read(x)
        return self._desired[0].read(x) - self._error[0].read(x)

    def with_goal(self, x: Vector32, goal: Vector) -> Vector32:
        old = self._desired[0].read(x) if self._desired else self.achieved(x) + self._error[0].read(x)
        changed = x.copy()
        for term in self._desired + self._error:
            for places in term.every_age:
                changed[:, places] += term.scale * (goal - old)
        return changed

    def judge(self, achieved: Vector, goal: Vector) -> tuple[Vector32, np.ndarray]:
        """The rewards of steps that end there, and whether they end their episodes."""
        try:
            rewards = [as_reward(self._task.goal_reward(row.copy(), goal.copy())) for row in achieved]
        except FAILURES as error:
            raise RunError(f"the task's goal_reward failed: {describe_failure(error)}") from None
        return np.array(rewards, np.float32), np.zeros(len(rewards), bool)


def task_goal_view(description: Description) -> TaskGoalView | None:
    """None where the reward or x cannot be worked out for another goal."""
    robot = description.robot
    name = robot.goal_sensor
    if name is None or robot.detector or robot.max_action_ticks > 1:
        return None
    task = load_task(robot)
    if not isinstance(task, GoalTask):
        return None
    if type(task).reward is not GoalTask.reward or type(task).terminated is not GoalTask.terminated:
        return None
    desired, error, achieved = (
        _plain_terms(description, source)
        for source in (f"{name}.desired", f"{name}.error", robot.sensors[name].achieved or "")
    )
    reading_the_goal = [term for term in description.observation.terms if term.name.startswith(f"{name}.")]
    if len(reading_the_goal) > len(desired) + len(error) or sum(map(bool, (desired, error, achieved))) < 2:
        return None
    return TaskGoalView(task, desired, error, achieved)


def _plain_terms(description: Description, source: str) -> list[_Term]:
    layout = description.observation
    joints = description.layout.joints_of(source)
    return [
        _Term(
            layout.find(number, 0),
            [layout.find(number, age) for age in term.ticks.ages],
            term.offset,
            term.scale,
        )
        for number, term in enumerate(layout.terms)
        if term.name == source
        and term.contract.keys() <= _PLAIN_KEYS
        and term.contract.get("joints", joints) == joints
        and term.scale.all()
        and 0 in term.ticks.ages
        and (term.ticks.repeats or len(term.ticks.ages) == 1)
    ]
