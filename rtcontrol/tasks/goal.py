"""A task whose reward depends only on how near the robot has come to the episode's goal."""

import math

from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector
from rtcontrol.tasks.task import State, Task, sensor_of_type


class GoalTask(Task):
    """It needs a sensor of type Goal. The episode is a success if it ends within the goal's `tolerance`.

    Change `goal_reward` and leave `reward` and `terminated` alone, and the learner can also learn from the goals
    that the robot reached by accident.
    """

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        name = sensor_of_type(robot, "Goal")
        self._desired = f"{name}.desired"
        self._achieved = robot.sensors[name].achieved or ""
        self.tolerance = robot.sensors[name].tolerance or 0.0

    def goal_reward(self, achieved: Vector, goal: Vector) -> float:
        """For a step that ends at `achieved`."""
        return float(math.dist(achieved, goal) <= self.tolerance)

    def reward(self, before: State, command: Vector, after: State) -> float:
        return self.goal_reward(after[self._achieved], after[self._desired])

    def succeeded(self, after: State) -> bool:
        return math.dist(after[self._achieved], after[self._desired]) <= self.tolerance
