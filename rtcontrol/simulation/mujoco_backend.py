"""A MuJoCo scene as a robot."""

import math
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from rtcontrol.config.assets import locate
from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector
from rtcontrol.errors import RunError, UserError
from rtcontrol.kinematics.models import load_scene
from rtcontrol.simulation.base_state import BaseState
from rtcontrol.simulation.mujoco_base import base_state
from rtcontrol.simulation.mujoco_cameras import Cameras
from rtcontrol.simulation.mujoco_drives import Drives
from rtcontrol.simulation.mujoco_hanging import Stand
from rtcontrol.simulation.mujoco_sensors import SENSOR_MODELS, Scene
from rtcontrol.simulation.mujoco_stability import SUSPECT_SPEED, checked_step, look_ahead
from rtcontrol.simulation.mujoco_truth import scene_truth
from rtcontrol.simulation.mujoco_variation import Variations
from rtcontrol.simulation.viewer import Viewer
from rtcontrol.tasks.answers import as_goal, as_scenery, as_start_pose
from rtcontrol.tasks.built_in import load_task
from rtcontrol.tasks.user_code import FAILURES, describe_failure

_SENSOR_MODELS = SENSOR_MODELS | {"Scene": scene_truth}


def substeps_of(description: Description, timestep: float) -> int:
    """Physics steps in a period, for a scene with this time step of its own."""
    robot = description.robot
    stream = description.command_limits.stream
    fastest = min(
        timestep, *map(robot.sensor_period, robot.sensors), 1 / stream.rate_hz if stream else math.inf
    )
    return robot.sim.substeps or math.ceil(robot.period / fastest - 1e-9)


class MujocoBackend:
    reports_success = False

    def __init__(self, description: Description, view: bool = False, films: bool = False) -> None:
        self._robot = robot = description.robot
        self._task = load_task(robot)
        path = locate(robot.sim.scene or "")
        model = load_scene(path, "sim.scene")
        self.substeps = substeps_of(description, model.opt.timestep)
        model.opt.timestep = robot.period / self.substeps
        self._model = model
        self._data = mujoco.MjData(model)
        self._scene = scene = Scene(model, self._data)
        self._has_looked_ahead = False
        self._goal_size = description.layout.goal.size if description.layout.goal else 0
        self._goal = np.zeros(self._goal_size)
        mocap_bodies = [model.body(body).name for body in np.flatnonzero(model.body_mocapid >= 0)]
        shows_goal = self._goal_size == 3 and robot.goal_sensor in mocap_bodies
        self._goal_marker = robot.goal_sensor if shows_goal else None
        try:
            self._drives = Drives(scene, description)
            self._keyframe = scene.find("key", robot.sim.keyframe) if robot.sim.keyframe else None
            self._cameras = Cameras(scene, description, view, films) if description.images or films else None
            self._readers: dict[str, Callable[[], Any]] = dict(self._cameras.readers) if self._cameras else {}
            for name, sensor in robot.sensors.items():
                if sensor.type in _SENSOR_MODELS:
                    self._readers[name] = _SENSOR_MODELS[sensor.type](
                        scene, sensor, description.layout.joints[name]
                    )
                elif sensor.type == "Goal":
                    self._readers[name] = lambda: self._goal
                elif name not in self._readers and not sensor.kind.optional:
                    raise ValueError(f"a {sensor.type} sensor cannot be simulated by MuJoCo")
            self._stand = Stand(scene, robot, bool(robot.sim.hang))
            if robot.sim.hang and not self._stand.base:
                raise ValueError("sim.hang needs a floating base, and this robot is fixed in place")
            self._variations = Variations(scene, robot, self._drives, self._stand)
        except ValueError as error:
            raise UserError(f"the robot does not fit the scene {path}: {error}") from None
        self._viewer = Viewer(model, self._data) if view else None

    def reset(self, seed: int, level: int) -> Vector:
        if np.abs(self._data.qvel).max(initial=0) > SUSPECT_SPEED:
            look_ahead(self._model, self._data)
        try:
            self._set_the_scene(seed, level)
        except FAILURES as error:
            hooks = "draw_goal, start_pose or scenery" if self._goal_size else "start_pose or scenery"
            raise RunError(f"task: {hooks} failed: {describe_failure(error)}") from None
        standing_still = self._drives.standing_still()
        self.command(standing_still)
        self._scene.moved()
        self._scene.settle()
        if not self._has_looked_ahead:
            self._has_looked_ahead = True
            look_ahead(self._model, self._data)
        return standing_still

    def _set_the_scene(self, seed: int, level: int) -> None:
        task = self._task
        scene = self._scene
        random = np.random.default_rng(seed)
        task.level = level
        if self._goal_size:
            self._goal = as_goal(task.draw_goal(random), self._goal_size)
            task.goal = self._goal.copy()
        pose = as_start_pose(task.start_pose(random))
        scenery = as_scenery(task.scenery(random))
        self._variations.draw(
            seed, {scene.find("body", name): one.mass for name, one in scenery.items() if one.mass}
        )
        if self._keyframe is None:
            mujoco.mj_resetData(self._model, self._data)
        else:
            mujoco.mj_resetDataKeyframe(self._model, self._data, self._keyframe)
        for joint, position in pose.items():
            self._data.qpos[self._model.jnt_qposadr[scene.joint(joint)]] = position
        if self._goal_marker:
            scene.place(self._goal_marker, self._goal.tolist(), None)
        for body, placement in scenery.items():
            if placement.position or placement.orientation:
                scene.place(body, placement.position, placement.orientation)
        self._stand.lift()

    def command(self, values: Vector) -> None:
        self._drives.command(values)

    def step(self) -> None:
        self._drives.before_step()
        checked_step(self._model, self._data)
        self._stand.hold()
        self._scene.moved()
        if self._viewer:
            self._viewer.show()

    def read(self, sensor: str) -> Any:
        return self._readers[sensor]()

    def base_state(self) -> BaseState | None:
        return base_state(self._scene, self._robot)

    def picture(self) -> Pixels:
        assert self._cameras
        return self._cameras.film()

    def close(self) -> None:
        if self._cameras:
            self._cameras.close()
        if self._viewer:
            self._viewer.close()
