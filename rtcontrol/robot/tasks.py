"""The built-in tasks, and loading a user's own."""

import importlib
import importlib.util
import math
import sys
import traceback
from pathlib import Path
from types import ModuleType

import numpy as np

from rtcontrol.errors import UserError, unknown
from rtcontrol.robot.description import Description
from rtcontrol.robot.readings import UnknownReadingError
from rtcontrol.robot.spec import Robot
from rtcontrol.robot.task import State, Task
from rtcontrol.robot.values import Vector


def _sensor_of_type(robot: Robot, kind: str) -> str:
    for name, sensor in robot.sensors.items():
        if sensor.type == kind:
            return name
    raise ValueError(f"it needs a sensor of type {kind}")


class SwingUp(Task):
    """Swing the first joint up from hanging (angle 0) and balance it."""

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        sensor = _sensor_of_type(robot, "JointState")
        self._position, self._velocity = f"{sensor}.position", f"{sensor}.velocity"
        self._joint = robot.action.joints[0]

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
        self._velocity = _sensor_of_type(robot, "Odometry") + ".linear_velocity"

    def reward(self, before: State, command: Vector, after: State) -> float:
        return float(after[self._velocity][0])


class FromGymnasium(Task):
    """The environment's own reward and flags."""

    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self._sensor = _sensor_of_type(robot, "Gymnasium")

    def reward(self, before: State, command: Vector, after: State) -> float:
        return float(after[f"{self._sensor}.reward"][0])

    def terminated(self, before: State, command: Vector, after: State) -> bool:
        return bool(after[f"{self._sensor}.terminated"][0])

    def truncated(self, after: State) -> bool:
        return bool(after[f"{self._sensor}.truncated"][0])


BUILTIN_TASKS: dict[str, type[Task]] = {
    "swing_up": SwingUp,
    "walk_forward": WalkForward,
    "gymnasium": FromGymnasium,
}


def load_task(robot: Robot) -> Task:
    if robot.task is None:
        return Task(robot)
    where, colon, name = robot.task.rpartition(":")
    if not colon and name not in BUILTIN_TASKS:
        raise UserError(f"task: {unknown('task', name, BUILTIN_TASKS)}, or your own as my_task.py:Reach")
    try:
        tasks = _tasks_in(_import(where)) if colon else BUILTIN_TASKS
        if name not in tasks:
            raise UserError(f"task: in {where}, {unknown('subclass of rtcontrol.Task', name, tasks)}")
        return tasks[name](robot)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"task: cannot load {robot.task}: {describe_failure(error)}") from None


def rehearse_task(description: Description) -> None:
    """Call the task once on made-up readings, so that a wrong name shows before the robot moves."""
    task, state = (
        load_task(description.robot),
        State(description.layout, np.full(len(description.layout.labels), 0.5)),
    )
    try:
        task.reset()
        task.terminated(state, np.zeros(description.actions.size), state)
        task.truncated(state)
        float(task.reward(state, np.zeros(description.actions.size), state))
    except (UnknownReadingError, NameError, AttributeError, TypeError) as error:
        raise UserError(f"task: {describe_failure(error)}") from None
    except Exception:  # the made-up readings may be to blame
        return


def describe_failure(error: Exception) -> str:
    """An exception in one line, with the last place in the user's code that it passed."""
    ours = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith((ours, "<"))]
    place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"


def _import(where: str) -> ModuleType:
    if not where.endswith(".py"):
        return importlib.import_module(where)
    if not Path(where).is_file():
        raise UserError(f"task: there is no file {where}")
    spec = importlib.util.spec_from_file_location(f"rtcontrol_task_{Path(where).stem}", where)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(Path(where).parent) not in sys.path:
        sys.path.append(str(Path(where).parent))  # so that it can import the files beside it
    spec.loader.exec_module(module)
    return module


def _tasks_in(module: ModuleType) -> dict[str, type[Task]]:
    return {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Task) and value is not Task
    }
