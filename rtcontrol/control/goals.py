"""Where each episode's goal comes from: its topic, once anything has come on that, and until then the task."""

import math

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.sensing.readings import Readings
from rtcontrol.tasks.guard import GuardedTask


class Goals:
    def __init__(self, description: Description, task: GuardedTask, readings: Readings, seed: int) -> None:
        self._sensor = description.robot.goal_sensor
        self._size = description.layout.goal.size if description.layout.goal else 0
        self._task = task
        self._readings = readings
        self._random = np.random.default_rng([seed, 4])

    def begin(self) -> None:
        if self._sensor and self._readings.heard_at(self._sensor) == -math.inf:
            self._readings.assume(self._sensor, self._task.draw_goal(self._random, self._size))
