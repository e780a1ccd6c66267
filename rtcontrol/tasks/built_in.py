"""The built-in tasks, and loading a user's own."""

import math
from collections.abc import Callable
from types import ModuleType

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector
from rtcontrol.errors import UserError, unknown
from rtcontrol.sensing.reading_layout import UnknownReadingError
from rtcontrol.tasks.answers import WrongAnswerError, as_flag, as_goal, as_reward
from rtcontrol.tasks.arm import ApproachGoal, LiftCube
from rtcontrol.tasks.detected import DetectedTask
from rtcontrol.tasks.goal import GoalTask
from rtcontrol.tasks.rover import DriveToGoal
from rtcontrol.tasks.task import State, Task, sensor_of_type
from rtcontrol.tasks.user_code import FAILURES, describe_failure, import_named

MAX_LEVELS = 32


class SwingUp(Task):
    """Swing the first joint up from hanging (angle 0) and balance it."""

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        sensor = sensor_of_type(robot, "JointState")
        self._position = f"{sensor}.position"
        self._velocity = f"{sensor}.velocity"
        self._joint = robot.joints[0]

    def reward(self, before: State, command: Vector, after: State) -> float:
        cosine = math.cos(after.joint(self._position, self._joint))
        if -cosine >= math.cos(0.25):
            return 1.0
        # Fading with speed keeps spinning round from paying as well as slowing down near the top.
        return (1 - cosine) / 4 * math.exp(-((after.joint(self._velocity, self._joint) / 5) ** 2))

    def start_pose(self, rng: np.random.Generator) -> dict[str, float]:
        return {self._joint: rng.uniform(-0.05, 0.05)}


class WalkForward(Task):
    """The reward is the forward speed in m/s."""

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self._velocity = sensor_of_type(robot, "Odometry") + ".linear_velocity"

    def reward(self, before: State, command: Vector, after: State) -> float:
        return float(after[self._velocity][0])


class WalkStraight(WalkForward):
    """Turning lessens the reward, or circles would pay as well. A plain cost for it would teach standing still."""

    def reward(self, before: State, command: Vector, after: State) -> float:
        yaw_rate = float(after[self._velocity.replace(".linear_", ".angular_")][2])
        return super().reward(before, command, after) / (1 + abs(yaw_rate))


class FromGymnasium(Task):
    """The environment's own reward and flags."""

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self._sensor = sensor_of_type(robot, "Gymnasium")

    def reward(self, before: State, command: Vector, after: State) -> float:
        return float(after[f"{self._sensor}.reward"][0])

    def terminated(self, before: State, command: Vector, after: State) -> bool:
        return bool(after[f"{self._sensor}.terminated"][0])

    def truncated(self, after: State) -> bool:
        return bool(after[f"{self._sensor}.truncated"][0])

    def succeeded(self, after: State) -> bool:
        return bool(after[f"{self._sensor}.success"][0])


class FromTopics(Task):
    """Other nodes judge: by sensors named `reward`, `success` and `failure`, of which one is enough."""

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        named = {name: robot.sensors.get(name) for name in ("reward", "success", "failure")}
        self._sources = {name: f"{name}.{next(iter(one.kind.fields))}" for name, one in named.items() if one}
        if not self._sources:
            raise ValueError("it needs a sensor named reward, success or failure")

    def reward(self, before: State, command: Vector, after: State) -> float:
        if "reward" in self._sources:
            return float(after[self._sources["reward"]][0])
        return float(self._says("success", after)) - self._says("failure", after)

    def terminated(self, before: State, command: Vector, after: State) -> bool:
        return self._says("success", after) or self._says("failure", after)

    def succeeded(self, after: State) -> bool:
        return self._says("success", after)

    def _says(self, name: str, state: State) -> bool:
        return name in self._sources and bool(state[self._sources[name]][0] > 0)


BUILTIN_TASKS: dict[str, type[Task]] = {
    "swing_up": SwingUp,
    "walk_forward": WalkForward,
    "walk_straight": WalkStraight,
    "drive_to_goal": DriveToGoal,
    "reach_goal": GoalTask,
    "approach_goal": ApproachGoal,
    "lift_cube": LiftCube,
    "from_topics": FromTopics,
    "gymnasium": FromGymnasium,
}


def load_task(robot: Robot) -> Task:
    """The task gets a copy of the robot, so that it cannot edit the limits in use."""
    try:
        task = _make_task(robot.model_copy(deep=True))
        levels = task.levels
    except UserError:
        raise
    except FAILURES as error:
        raise UserError(f"task: cannot load {robot.task}: {describe_failure(error)}") from None
    is_named = isinstance(levels, list | tuple) and all(isinstance(name, str) for name in levels)
    if not is_named or len(set(levels)) < len(levels) or len(levels) > MAX_LEVELS:
        raise UserError(
            f"task: `levels` should be a list of up to {MAX_LEVELS} different names, not {levels!r:.60}"
        )
    if robot.curriculum.level not in (None, *levels):
        raise UserError(f"curriculum.level: {unknown('level', robot.curriculum.level, levels)}")
    if levels and type(task).succeeded is Task.succeeded:
        raise UserError("task: it has `levels`, so it needs `succeeded` to say when one is passed")
    return task


def load_judge(robot: Robot) -> Task:
    """What the control loop asks for rewards and endings: the task, under the detector if there is one."""
    task = load_task(robot)
    return DetectedTask(robot.model_copy(deep=True), task) if robot.detector else task


def _make_task(robot: Robot) -> Task:
    if robot.task is None:
        return Task(robot)
    where, colon, name = robot.task.rpartition(":")
    if not colon and name not in BUILTIN_TASKS:
        raise UserError(f"task: {unknown('task', name, BUILTIN_TASKS)}, or your own as my_task.py:Reach")
    tasks = _tasks_in(import_named(where, "task")) if colon else BUILTIN_TASKS
    if name not in tasks:
        raise UserError(f"task: in {where}, {unknown('subclass of rtcontrol.Task', name, tasks)}")
    return tasks[name](robot)


def judges_success(robot: Robot) -> bool:
    """Whether the task itself can call an episode a success, so that a rate of 0% says something."""
    judge = type(load_judge(robot)).succeeded
    if judge is FromTopics.succeeded:
        return "success" in robot.sensors
    return judge not in (Task.succeeded, FromGymnasium.succeeded)


def rehearse_task(description: Description) -> None:
    """Call each method on made-up readings, so that a wrong name or type shows before the robot moves."""
    task = load_task(description.robot)
    for number, check in enumerate(description.robot.detector.checks if description.robot.detector else ()):
        try:
            description.layout.find(check.source)[check.select or slice(None)]
        except (UnknownReadingError, IndexError) as error:
            raise UserError(f"detector.checks.{number}: {error}") from None
    command = np.zeros(description.actions.command_size)
    state = State(description.layout, np.full(len(description.layout.labels), 0.5))
    if type(task).action_done is not Task.action_done and description.robot.max_action_seconds is None:
        raise UserError(
            "task: it has action_done, which is asked only where an action may last: "
            "add max_action_seconds to the robot file"
        )
    _rehearse(task.reset)
    if goal := description.layout.goal:
        _rehearse(lambda: as_goal(task.draw_goal(np.random.default_rng(0)), goal.size))
    _rehearse(lambda: as_flag("terminated", task.terminated(state, command, state)))
    _rehearse(lambda: as_flag("truncated", task.truncated(state)))
    _rehearse(lambda: as_flag("succeeded", task.succeeded(state)))
    _rehearse(lambda: as_flag("action_done", task.action_done(command, 1, state)))
    _rehearse(lambda: as_reward(task.reward(state, command, state)))


def _rehearse(call: Callable[[], object]) -> None:
    try:
        call()
    except (UnknownReadingError, WrongAnswerError, NameError, AttributeError, TypeError, SystemExit) as error:
        raise UserError(f"task: {describe_failure(error)}") from None
    except Exception:  # the made-up readings may be to blame
        return


def _tasks_in(module: ModuleType) -> dict[str, type[Task]]:
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Task) and value not in (Task, GoalTask)
    }
