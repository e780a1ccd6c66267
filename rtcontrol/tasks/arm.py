"""The built-in tasks of arms."""

import math
from typing import Any

import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector
from rtcontrol.tasks.goal import GoalTask
from rtcontrol.tasks.task import State, Task, sensor_of_type


class ApproachGoal(GoalTask):
    """The first half of the reward leads to the goal from afar, and the second pays for the last centimetres."""

    def goal_reward(self, achieved: Vector, goal: Vector) -> float:
        distance = math.dist(achieved, goal) / self.tolerance
        return (math.exp(-distance / 8) + math.exp(-distance)) / 2


class LiftCube(Task):
    """The reward is 1 for holding the body `cube` 10 cm above the floor, which ends the episode."""

    centre = (0.45, 0.0)
    """Of the square of 20 by 20 cm in which the cube starts."""
    height = 0.1
    """Of the cube's underside."""
    half_size = 0.02

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        scene = sensor_of_type(robot, "Scene")
        self._position = f"{scene}.cube.position"
        self._grip = f"{scene}.grip"

    def reward(self, before: State, command: Vector, after: State) -> float:
        return float(self.succeeded(after))

    def terminated(self, before: State, command: Vector, after: State) -> bool:
        return self.succeeded(after)

    def succeeded(self, after: State) -> bool:
        return bool(after[self._position][2] >= self.height + self.half_size and after[self._grip][0] > 0)

    def scenery(self, rng: np.random.Generator) -> dict[str, Any]:
        x, y = self.centre + rng.uniform(-0.1, 0.1, 2)
        return {"cube": (x, y, 0.0)}
