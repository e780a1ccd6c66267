"""How MuJoCo's state reads as each type of sensor."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from rtcontrol.errors import unknown
from rtcontrol.robot.spec import Sensor
from rtcontrol.robot.values import Vector

Reader = Callable[[], Vector]


class Scene:
    """Finds things by name, and brings derived quantities up to date only when a sensor reads them."""

    def __init__(self, model: Any, data: Any) -> None:
        self.model, self.data = model, data
        self._settled = False

    def find(self, kind: str, name: str) -> int:
        count = getattr(self.model, {"joint": "njnt", "site": "nsite", "key": "nkey"}[kind])
        names = [getattr(self.model, kind)(index).name for index in range(count)]
        if name not in names:
            raise ValueError(unknown("keyframe" if kind == "key" else kind, name, filter(None, names)))
        return names.index(name)

    def joint(self, name: str) -> int:
        joint = self.find("joint", name)
        if self.model.jnt_type[joint] not in (
            int(mujoco.mjtJoint.mjJNT_HINGE),
            int(mujoco.mjtJoint.mjJNT_SLIDE),
        ):
            raise ValueError(f"the joint '{name}' is neither a hinge nor a slide")
        return joint

    def moved(self) -> None:
        self._settled = False

    def settle(self) -> None:
        """After a step, poses and velocities still describe the state before it."""
        if not self._settled:
            mujoco.mj_forward(self.model, self.data)
            mujoco.mj_rnePostConstraint(self.model, self.data)
            self._settled = True


class _Frame:
    """Where a sensor sits: its site, or else the floating base. Velocities are in the frame itself."""

    def __init__(self, scene: Scene, site: str | None) -> None:
        self._scene = scene
        model, data = scene.model, scene.data
        if site:
            self._kind, self._id = mujoco.mjtObj.mjOBJ_SITE, scene.find("site", site)
            self.position, self._rotation = data.site_xpos[self._id], data.site_xmat[self._id]
        else:
            floating = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
            if len(floating) != 1:
                raise ValueError(f"it has {len(floating)} floating bodies: name the sensor's `site`")
            self._kind, self._id = mujoco.mjtObj.mjOBJ_XBODY, floating[0]
            self.position, self._rotation = data.xpos[self._id], data.xmat[self._id]

    def orientation(self) -> Vector:
        wxyz = np.empty(4)
        mujoco.mju_mat2Quat(wxyz, self._rotation)
        return wxyz[[1, 2, 3, 0]]

    def motion(self, function: Any) -> tuple[Vector, Vector]:
        """The angular and the linear part of MuJoCo's velocity or acceleration function."""
        both = np.empty(6)
        function(self._scene.model, self._scene.data, self._kind, self._id, both, 1)
        return both[:3], both[3:]


def _joint_state(scene: Scene, sensor: Sensor, joints: list[str]) -> Reader:
    ids, data = [scene.joint(name) for name in joints], scene.data
    positions, dofs = scene.model.jnt_qposadr[ids], scene.model.jnt_dofadr[ids]
    return lambda: np.concatenate(
        (data.qpos[positions], data.qvel[dofs], data.qfrc_actuator[dofs] + data.qfrc_applied[dofs])
    )


def _imu(scene: Scene, sensor: Sensor, joints: list[str]) -> Reader:
    frame = _Frame(scene, sensor.site)

    def read() -> Vector:
        scene.settle()
        turning = frame.motion(mujoco.mj_objectVelocity)[0]
        return np.concatenate((frame.orientation(), turning, frame.motion(mujoco.mj_objectAcceleration)[1]))

    return read


def _odometry(scene: Scene, sensor: Sensor, joints: list[str]) -> Reader:
    frame = _Frame(scene, sensor.site)

    def read() -> Vector:
        scene.settle()
        angular, linear = frame.motion(mujoco.mj_objectVelocity)
        return np.concatenate((frame.position, frame.orientation(), linear, angular))

    return read


SENSOR_MODELS = {"JointState": _joint_state, "Imu": _imu, "Odometry": _odometry}
