"""The built-in rover's task, and its worlds."""

import math
from collections.abc import Sequence

import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector
from rtcontrol.tasks.task import State, Task, sensor_of_type

_ARRIVED = 0.3
_TOUCHING = 0.19
"""From the lidar, at the middle of a body of radius 0.16."""
_PRIZE = 5.0
_PENALTY = 5.0
_COST_OF_A_STEP = 0.01

# The room's walls stand at ±3 m. These sizes are those of sim/rover/scene.xml.
_REACH, _START_REACH = 2.3, 1.5  # the start leaves room to get out of a dead end
_PILLARS = 8
_PILLAR_CLEARANCE = 0.75
_HALF_WALL = 0.7

Scenery = dict[str, Sequence[float]]


class DriveToGoal(Task):
    """The reward is the progress towards the goal in metres, with a prize for arriving and a penalty for a crash."""

    levels = ("empty", "scattered", "wall", "dead_end")

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self._ranges = sensor_of_type(robot, "LaserScan") + ".nearest"
        self._position = sensor_of_type(robot, "Odometry") + ".position"
        self._goal = sensor_of_type(robot, "PoseStamped") + ".position"

    def reward(self, before: State, command: Vector, after: State) -> float:
        outcome = _PRIZE * self.succeeded(after) - _PENALTY * self._crashed(after)
        return self._distance(before) - self._distance(after) - _COST_OF_A_STEP + outcome

    def terminated(self, before: State, command: Vector, after: State) -> bool:
        return self._crashed(after) or self._distance(after) < _ARRIVED

    def succeeded(self, after: State) -> bool:
        return self._distance(after) < _ARRIVED and not self._crashed(after)

    def scenery(self, rng: np.random.Generator) -> Scenery:
        start = goal = np.zeros(2)
        while not 2.5 < math.dist(start, goal) < 4.5:
            start, goal = (rng.uniform(-reach, reach, 2) for reach in (_START_REACH, _REACH))
        obstacles = (lambda *_: {}, _pillars, _wall, _dead_end)[self.level](rng, start, goal)
        return {"rover": (*start, rng.uniform(-math.pi, math.pi)), "goal": (*goal, 0.0), **obstacles}

    def _distance(self, state: State) -> float:
        return math.dist(state[self._position][:2], state[self._goal][:2])

    def _crashed(self, state: State) -> bool:
        return bool(state[self._ranges].min() < _TOUCHING)


def _pillars(rng: np.random.Generator, start: Vector, goal: Vector) -> Scenery:
    """Far enough apart for the rover to pass between any two. The first stands near the straight way."""
    places = [(start + goal) / 2 + rng.uniform(-0.25, 0.25, 2)]
    while len(places) < _PILLARS:
        place = rng.uniform(-_REACH, _REACH, 2)
        near_an_end = min(math.dist(place, start), math.dist(place, goal)) < _PILLAR_CLEARANCE
        if not near_an_end and all(math.dist(place, other) > 1.0 for other in places):
            places.append(place)
    return {f"pillar{number}": (*place, 0.0) for number, place in enumerate(places)}


def _on_the_way(start: Vector, goal: Vector, ahead: float, left: float, turn: float) -> Sequence[float]:
    """A pose, from the middle of the straight way and along it."""
    east, north = (goal - start) / math.dist(start, goal)
    x, y = (start + goal) / 2 + ahead * np.array([east, north]) + left * np.array([-north, east])
    return x, y, math.atan2(north, east) + turn


def _wall(rng: np.random.Generator, start: Vector, goal: Vector) -> Scenery:
    return {
        "wall0": _on_the_way(start, goal, 0.0, rng.uniform(-0.3, 0.3), math.pi / 2 + rng.uniform(-0.4, 0.4))
    }


def _dead_end(rng: np.random.Generator, start: Vector, goal: Vector) -> Scenery:
    """Three walls, round the start and closed towards the goal: the way out leads away from it."""
    end = 0.9 - math.dist(start, goal) / 2
    left = rng.uniform(-0.2, 0.2)
    return {
        "wall0": _on_the_way(start, goal, end, left, math.pi / 2),
        "wall1": _on_the_way(start, goal, end - _HALF_WALL, left + _HALF_WALL, 0.0),
        "wall2": _on_the_way(start, goal, end - _HALF_WALL, left - _HALF_WALL, 0.0),
    }
