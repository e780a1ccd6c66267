"""A task as the tick calls it. Whatever its code does, it changes nothing of ours, and its failure ends in a stop."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from rtcontrol.config.values import Vector
from rtcontrol.faults import CodeFault
from rtcontrol.tasks.answers import as_flag, as_goal, as_reward
from rtcontrol.tasks.task import State, Task
from rtcontrol.tasks.user_code import FAILURES, describe_failure

T = TypeVar("T")
_LARGEST_REWARD = float(np.finfo(np.float32).max)


def guarded(who: str, function: Callable[..., T], *arguments: object) -> T:
    try:
        return function(*arguments)
    except FAILURES as error:
        raise CodeFault(f"{who} failed: {describe_failure(error)}") from None


class GuardedTask:
    """Each hook gets its own copy of an array, since the original is the limits' last command and goes in the log."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.levels = task.levels

    def reset(self, level: int) -> None:
        self._task.level = level
        guarded("the task", self._task.reset)

    def draw_goal(self, random: np.random.Generator, size: int) -> Vector:
        value = guarded("the task", self._task.draw_goal, random)
        return guarded("the task", as_goal, value, size)

    def reward(self, before: State, command: Vector, after: State) -> float:
        value = guarded("the task", self._task.reward, before, command.copy(), after)
        reward = guarded("the task", as_reward, value)
        if not abs(reward) <= _LARGEST_REWARD:
            raise CodeFault(f"the task's reward is {reward:g}, not a finite number")
        return reward

    def terminated(self, before: State, command: Vector, after: State) -> bool:
        return self._ask("terminated", before, command.copy(), after)

    def truncated(self, after: State) -> bool:
        return self._ask("truncated", after)

    def succeeded(self, after: State) -> bool:
        return self._ask("succeeded", after)

    def action_done(self, target: Vector, ticks: int, now: State) -> bool:
        return self._ask("action_done", target.copy(), ticks, now)

    def _ask(self, hook: str, *arguments: object) -> bool:
        value = guarded("the task", getattr(self._task, hook), *arguments)
        return guarded("the task", as_flag, hook, value)
