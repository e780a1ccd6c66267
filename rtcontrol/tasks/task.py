"""What a task is: reward, termination and reset."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector, all_finite
from rtcontrol.sensing.reading_layout import ReadingLayout


class State:
    """The sensors as one tick froze them, in the robot's own units."""

    __slots__ = ("_layout", "_values")

    def __init__(self, layout: ReadingLayout, values: Vector) -> None:
        self._layout = layout
        self._values = values

    def __getitem__(self, source: str) -> Vector:
        """All values of `sensor.field`, as in `state["odom.linear_velocity"]`."""
        values = self._values[self._layout.fields.get(source) or self._layout.find(source)].copy()
        if not all_finite(values):
            raise ValueError(f"{source} is NaN, infinite or absent")
        return values

    def joint(self, source: str, joint: str) -> float:
        """One joint's value, as in `state.joint("joints.position", "elbow")`."""
        place = self._layout.places.get(f"{source}[{joint}]")
        value = self._values.item(self._layout.find(source, (joint,))[0] if place is None else place)
        if not math.isfinite(value):
            raise ValueError(f"{source}[{joint}] is NaN, infinite or absent")
        return value


class Task:
    """Subclass this and name it in the robot file, as `task: my_task.py:Reach`.

    `before` and `after` are the sensors at the two ends of a step, and `command` is what the robot was sent
    between them. Without a task the reward is 0.
    """

    levels: Sequence[str] = ()
    """Names for a curriculum, from the easiest. `succeeded` then decides how far training gets."""
    level = 0
    """The place in `levels` of this episode's. It is set before `reset`, `start_pose` and `scenery` are called."""
    goal: Any
    """With a sensor of type Goal, on the simulator's instance: what `draw_goal` gave for this episode."""

    def __init__(self, robot: Robot) -> None:
        self.robot = robot

    def reward(self, before: State, command: Vector, after: State) -> float:
        return 0.0

    def terminated(self, before: State, command: Vector, after: State) -> bool:
        """Whether the episode has come to its own end, by success or failure. A time limit is not one."""
        return False

    def truncated(self, after: State) -> bool:
        """Whether to cut the episode short, as a time limit does."""
        return False

    def succeeded(self, after: State) -> bool:
        """Whether the episode, which has just ended, was a success."""
        return False

    def action_done(self, target: Vector, ticks: int, now: State) -> bool:
        """With `max_action_seconds`: whether the action for `target`, chosen `ticks` ago, has run its course."""
        return False

    def reset(self) -> None:
        """Called as each episode begins, to forget the last one."""

    def start_pose(self, rng: np.random.Generator) -> dict[str, float]:
        """Joint positions for the simulator to start an episode from. It calls this on an instance of its own."""
        return {}

    def scenery(self, rng: np.random.Generator) -> dict[str, Any]:
        """For bodies of the scene, as `start_pose` is for joints.

        Each gets (x, y, yaw), or a dictionary with any of `position`, `orientation` (x, y, z, w) and `mass`.
        """
        return {}

    def draw_goal(self, rng: np.random.Generator) -> Sequence[float] | Vector:
        """With a sensor of type Goal: the next episode's. `start_pose` and `scenery` find it in `self.goal`."""
        sensor = self.robot.sensors[sensor_of_type(self.robot, "Goal")]
        return rng.uniform(np.array(sensor.low), np.array(sensor.high))


def sensor_of_type(robot: Robot, kind: str) -> str:
    for name, sensor in robot.sensors.items():
        if sensor.type == kind:
            return name
    raise ValueError(f"it needs a sensor of type {kind}")
