"""Success and reward by the robot file's detector. Its task still sets each episode up."""

import math
from collections.abc import Sequence

import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector
from rtcontrol.sensing.images import DETECTOR_FIELD
from rtcontrol.tasks.task import State, Task


class DetectedTask(Task):
    def __init__(self, robot: Robot, own: Task) -> None:
        super().__init__(robot)
        assert robot.detector
        self._settings = robot.detector
        self._own = own
        self.levels = own.levels
        self._in_a_row = 0
        self._judged: State | None = None

    def reset(self) -> None:
        self._own.level = self.level
        self._own.reset()
        self._in_a_row = 0

    def reward(self, before: State, command: Vector, after: State) -> float:
        return float(self.succeeded(after))

    def terminated(self, before: State, command: Vector, after: State) -> bool:
        return self.succeeded(after)

    def succeeded(self, after: State) -> bool:
        if after is not self._judged:  # a tick asks several times
            self._judged = after
            self._in_a_row = self._in_a_row + 1 if self._looks_done(after) else 0
        return self._in_a_row >= self._settings.frames

    def truncated(self, after: State) -> bool:
        return self._own.truncated(after)

    def action_done(self, target: Vector, ticks: int, now: State) -> bool:
        return self._own.action_done(target, ticks, now)

    def draw_goal(self, rng: np.random.Generator) -> Sequence[float] | Vector:
        return self._own.draw_goal(rng)

    def _looks_done(self, state: State) -> bool:
        for check in self._settings.checks:
            values = state[check.source][check.select or slice(None)]
            low = -math.inf if check.low is None else check.low
            high = math.inf if check.high is None else check.high
            if values.min() < low or values.max() > high:
                return False
        return bool(state[DETECTOR_FIELD][0] >= self._settings.threshold)
