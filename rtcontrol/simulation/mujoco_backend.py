"""A MuJoCo scene as a robot."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from rtcontrol.config.assets import locate
from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector
from rtcontrol.errors import RunError, UserError, require_utf8
from rtcontrol.simulation.base_state import BaseState
from rtcontrol.simulation.mujoco_base import base_state
from rtcontrol.simulation.mujoco_cameras import Cameras
from rtcontrol.simulation.mujoco_drives import Drives
from rtcontrol.simulation.mujoco_sensors import SENSOR_MODELS, Scene
from rtcontrol.simulation.mujoco_stability import SUSPECT_SPEED, checked_step, look_ahead
from rtcontrol.simulation.mujoco_variation import Variations
from rtcontrol.simulation.viewer import Viewer
from rtcontrol.tasks.answers import as_scenery, as_start_pose
from rtcontrol.tasks.built_in import load_task
from rtcontrol.tasks.user_code import FAILURES, describe_failure


def load_model(path: Path, key: str) -> Any:
    if not path.is_file():
        raise UserError(f"{key}: there is no file {path}")
    require_utf8(str(path))
    mujoco.set_mju_user_warning(lambda text: None)  # or it writes MUJOCO_LOG.TXT. `step` notices divergence.
    try:
        return mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise UserError(f"{key}: MuJoCo cannot read {path}: {error}") from None


class MujocoBackend:
    reports_success = False

    def __init__(self, description: Description, view: bool = False, films: bool = False) -> None:
        self._robot = robot = description.robot
        self._task = load_task(robot)
        path = locate(robot.sim.scene or "")
        model = load_model(path, "sim.scene")
        stream = description.command_limits.stream
        fastest = min(
            model.opt.timestep,
            *map(robot.sensor_period, robot.sensors),
            1 / stream.rate_hz if stream else math.inf,
        )
        self.substeps = robot.sim.substeps or math.ceil(robot.period / fastest - 1e-9)
        model.opt.timestep = robot.period / self.substeps
        self._model = model
        self._data = mujoco.MjData(model)
        self._scene = scene = Scene(model, self._data)
        self._has_looked_ahead = False
        try:
            self._drives = Drives(scene, description)
            self._keyframe = scene.find("key", robot.sim.keyframe) if robot.sim.keyframe else None
            self._cameras = Cameras(scene, description, view, films) if description.images or films else None
            self._readers: dict[str, Callable[[], Any]] = dict(self._cameras.readers) if self._cameras else {}
            for name, sensor in robot.sensors.items():
                if sensor.type in SENSOR_MODELS:
                    self._readers[name] = SENSOR_MODELS[sensor.type](
                        scene, sensor, description.layout.joints[name]
                    )
                elif name not in self._readers and not sensor.kind.optional:
                    raise ValueError(f"a {sensor.type} sensor cannot be simulated by MuJoCo")
        except ValueError as error:
            raise UserError(f"the robot does not fit the scene {path}: {error}") from None
        self._variations = Variations(model, self._data, self._drives, robot.sim.randomize)
        self._viewer = Viewer(model, self._data) if view else None

    def reset(self, seed: int, level: int) -> Vector:
        if np.abs(self._data.qvel).max(initial=0) > SUSPECT_SPEED:
            look_ahead(self._model, self._data)
        self._variations.draw(seed)
        if self._keyframe is None:
            mujoco.mj_resetData(self._model, self._data)
        else:
            mujoco.mj_resetDataKeyframe(self._model, self._data, self._keyframe)
        random = np.random.default_rng(seed)
        try:
            self._task.level = level
            for joint, position in as_start_pose(self._task.start_pose(random)).items():
                self._data.qpos[self._model.jnt_qposadr[self._scene.joint(joint)]] = position
            for body, pose in as_scenery(self._task.scenery(random)).items():
                self._scene.place(body, *pose)
        except FAILURES as error:
            raise RunError(f"task: start_pose or scenery failed: {describe_failure(error)}") from None
        standing_still = self._drives.standing_still()
        self.command(standing_still)
        self._scene.moved()
        self._scene.settle()
        if not self._has_looked_ahead:
            self._has_looked_ahead = True
            look_ahead(self._model, self._data)
        return standing_still

    def command(self, values: Vector) -> None:
        self._drives.command(values)

    def step(self) -> None:
        self._drives.apply_gains()
        checked_step(self._model, self._data)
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
