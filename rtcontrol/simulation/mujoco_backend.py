"""A MuJoCo scene as a robot."""

import math
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from rtcontrol.errors import RunError, UserError
from rtcontrol.robot.action_part import ActionPart
from rtcontrol.robot.assets import locate
from rtcontrol.robot.description import Description
from rtcontrol.robot.message_types import SENSOR_TYPES
from rtcontrol.robot.tasks import load_task
from rtcontrol.robot.user_code import describe_failure
from rtcontrol.robot.values import Vector
from rtcontrol.simulation.mujoco_sensors import SENSOR_MODELS, Scene
from rtcontrol.simulation.viewer import Viewer

_BAD_VALUES = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{name}")) for name in ("QPOS", "QVEL", "QACC")]


class MujocoBackend:
    def __init__(self, description: Description, view: bool = False) -> None:
        robot, parts = description.robot, description.actions.parts
        self._task, self._stop = load_task(robot), description.command_limits.stop
        path = locate(robot.sim.scene or "")
        if not path.is_file():
            raise UserError(f"sim.scene: there is no file {path}")
        try:
            model = mujoco.MjModel.from_xml_path(str(path))
        except ValueError as error:
            raise UserError(f"sim.scene: MuJoCo cannot read {path}: {error}") from None
        # Or it writes MUJOCO_LOG.TXT. `step` notices divergence.
        mujoco.set_mju_user_warning(lambda text: None)
        fastest = min(model.opt.timestep, *map(robot.sensor_period, robot.sensors))
        self.substeps = robot.sim.substeps or math.ceil(robot.period / fastest - 1e-9)
        model.opt.timestep = robot.period / self.substeps
        self._model, self._data = model, mujoco.MjData(model)
        self._scene = scene = Scene(model, self._data)
        self._diverged = False
        try:
            joints = [scene.joint(name) for name in robot.joints]
            self._drives = [self._drive(joint, part) for part in parts for joint in joints[part.place]]
            self._by_position = [part.spec.interface == "position" for part in parts for _ in part.joints]
            self._positions = model.jnt_qposadr[joints]
            self._keyframe = scene.find("key", robot.sim.keyframe) if robot.sim.keyframe else None
            self._readers: dict[str, Callable[[], Vector]] = {}
            for name, sensor in robot.sensors.items():
                if sensor.type in SENSOR_MODELS:
                    self._readers[name] = SENSOR_MODELS[sensor.type](
                        scene, sensor, description.layout.joints[name]
                    )
                elif not SENSOR_TYPES[sensor.type].optional:
                    raise ValueError(f"a {sensor.type} sensor cannot be simulated by MuJoCo")
        except ValueError as error:
            raise UserError(f"the robot does not fit the scene {path}: {error}") from None
        self._viewer = Viewer(model, self._data) if view else None

    def reset(self, seed: int) -> Vector:
        if self._keyframe is None:
            mujoco.mj_resetData(self._model, self._data)
        else:
            mujoco.mj_resetDataKeyframe(self._model, self._data, self._keyframe)
        try:
            for joint, position in self._task.start_pose(np.random.default_rng(seed)).items():
                self._data.qpos[self._model.jnt_qposadr[self._scene.joint(joint)]] = position
        except Exception as error:
            raise UserError(f"task: start_pose failed: {describe_failure(error)}") from None
        standing_still = np.where(self._by_position, self._data.qpos[self._positions], self._stop)
        self.command(standing_still)
        self._diverged = False
        self._scene.moved()
        self._scene.settle()
        return standing_still

    def command(self, values: Any) -> None:
        for (array, index, factor), value in zip(self._drives, values, strict=True):
            array[index] = factor * value

    def step(self) -> None:
        try:
            mujoco.mj_step(self._model, self._data)
        except mujoco.FatalError as error:
            raise RunError(f"MuJoCo failed: {error}") from None
        self._scene.moved()
        # MuJoCo starts a diverged simulation afresh, which must not pass for a step of the robot.
        self._diverged |= bool(self._data.warning.number[_BAD_VALUES].any())
        if self._viewer:
            self._viewer.show()

    def read(self, sensor: str) -> Vector:
        reading = self._readers[sensor]()
        return np.full_like(reading, np.nan) if self._diverged else reading

    def close(self) -> None:
        if self._viewer:
            self._viewer.close()

    def _drive(self, joint: int, part: ActionPart) -> tuple[Any, int, float]:
        """The array, index and factor through which a command reaches this joint."""
        model, interface = self._model, part.spec.interface
        on_joint = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (
            model.actuator_trnid[:, 0] == joint
        )
        kinds = {_actuator_kind(model, index): index for index in np.flatnonzero(on_joint).tolist()}
        if interface in kinds:
            index = kinds[interface]
            gear = model.actuator_gear[index, 0]
            factor = 1 / (gear * model.actuator_gainprm[index, 0]) if interface == "effort" else gear
            return self._data.ctrl, index, factor
        if interface == "effort" and not kinds:
            return self._data.qfrc_applied, model.jnt_dofadr[joint], 1.0
        raise ValueError(
            f"the joint '{model.joint(joint).name}' has no {interface} actuator. "
            f"Valid choices for {part.key}.interface: {', '.join(kinds) or 'effort'}"
        )


def _actuator_kind(model: Any, index: int) -> str:
    if model.actuator_biastype[index] != mujoco.mjtBias.mjBIAS_AFFINE:
        return "effort"
    _, by_position, by_velocity = model.actuator_biasprm[index, :3]
    return "position" if by_position else "velocity" if by_velocity else "effort"
