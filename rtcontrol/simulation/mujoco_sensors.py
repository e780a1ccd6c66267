"""How MuJoCo's state reads as each type of sensor."""

import math
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from rtcontrol.config.schema import Sensor
from rtcontrol.config.values import Vector
from rtcontrol.errors import unknown
from rtcontrol.sensing.laser_scan import simulated_angles

Reader = Callable[[], Vector]
_DEFAULT_BEAMS = 360


class Scene:
    """Finds things by name, and brings derived quantities up to date only when a sensor reads them."""

    def __init__(self, model: Any, data: Any) -> None:
        self.model = model
        self.data = data
        self._settled = False
        self._found: dict[tuple[str, str], int] = {}

    def find(self, kind: str, name: str) -> int:
        if (kind, name) in self._found:
            return self._found[kind, name]
        count = getattr(
            self.model,
            {"joint": "njnt", "site": "nsite", "key": "nkey", "body": "nbody", "camera": "ncam"}[kind],
        )
        names = [getattr(self.model, kind)(index).name for index in range(count)]
        if name not in names:
            raise ValueError(unknown("keyframe" if kind == "key" else kind, name, filter(None, names)))
        return self._found.setdefault((kind, name), names.index(name))

    def joint(self, name: str) -> int:
        joint = self.find("joint", name)
        if self.model.jnt_type[joint] not in (
            int(mujoco.mjtJoint.mjJNT_HINGE),
            int(mujoco.mjtJoint.mjJNT_SLIDE),
        ):
            raise ValueError(f"the joint '{name}' is neither a hinge nor a slide")
        return joint

    def place(self, name: str, position: list[float] | None, orientation: list[float] | None) -> None:
        """Move a mocap or free body. A position of two values keeps its height."""
        body = self.model.body(self.find("body", name))
        if body.mocapid[0] >= 0:
            own_position = self.data.mocap_pos[body.mocapid[0]]
            wxyz = self.data.mocap_quat[body.mocapid[0]]
        elif body.jntnum[0] and self.model.jnt_type[body.jntadr[0]] == int(mujoco.mjtJoint.mjJNT_FREE):
            own_position, wxyz = np.split(self.data.joint(body.jntadr[0]).qpos, [3])
        else:
            raise ValueError(f"the body '{name}' is neither mocap nor free")
        if position:
            own_position[: len(position)] = position
        if orientation:
            wxyz[:] = np.roll(orientation, 1) / math.hypot(*orientation)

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
        model = scene.model
        data = scene.data
        if site:
            self._kind = mujoco.mjtObj.mjOBJ_SITE
            self._id = scene.find("site", site)
            self.position = data.site_xpos[self._id]
            self.rotation = data.site_xmat[self._id]
            self.body = model.site_bodyid[self._id]
        else:
            floating = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
            if len(floating) != 1:
                raise ValueError(f"it has {len(floating)} floating bodies: name the sensor's `site`")
            self._kind = mujoco.mjtObj.mjOBJ_XBODY
            self._id = floating[0]
            self.position = data.xpos[self._id]
            self.rotation = data.xmat[self._id]
            self.body = self._id

    def orientation(self) -> Vector:
        wxyz = np.empty(4)
        mujoco.mju_mat2Quat(wxyz, self.rotation)
        return wxyz[[1, 2, 3, 0]]

    def motion(self, function: Any) -> tuple[Vector, Vector]:
        """The angular and the linear part of MuJoCo's velocity or acceleration function."""
        both = np.empty(6)
        function(self._scene.model, self._scene.data, self._kind, self._id, both, 1)
        return both[:3], both[3:]


def _joint_state(scene: Scene, sensor: Sensor, joints: list[str]) -> Reader:
    ids = [scene.joint(name) for name in joints]
    data = scene.data
    positions = scene.model.jnt_qposadr[ids]
    dofs = scene.model.jnt_dofadr[ids]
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


def _pose(scene: Scene, sensor: Sensor, joints: list[str]) -> Reader:
    frame = _Frame(scene, sensor.site)

    def read() -> Vector:
        scene.settle()
        return np.concatenate((frame.position, frame.orientation()))

    return read


def _wrench(scene: Scene, sensor: Sensor, joints: list[str]) -> Reader:
    """What the frame's body puts on its parent, as a sensor between the two would feel it."""
    frame = _Frame(scene, sensor.site)
    data = scene.data

    def read() -> Vector:
        scene.settle()
        origin = data.subtree_com[scene.model.body_rootid[frame.body]]
        both = np.empty(6)
        mujoco.mju_transformSpatial(
            both, data.cfrc_int[frame.body], 1, frame.position, origin, frame.rotation
        )
        return -np.roll(both, 3)

    return read


def _scan(scene: Scene, sensor: Sensor, joints: list[str]) -> Reader:
    """All the way round in the frame's x-y plane. It sees through the body that carries it."""
    frame = _Frame(scene, sensor.site)
    beams = sensor.beams or _DEFAULT_BEAMS
    first, increment = simulated_angles(beams)
    angles = first + increment * np.arange(beams)
    directions = np.column_stack((np.cos(angles), np.sin(angles), np.zeros(beams)))
    hits, ranges = np.empty(beams, np.int32), np.empty(beams)
    # Newer versions of MuJoCo have an output for the surfaces' normals.
    outputs = (hits, ranges, None) if "normal" in mujoco.mj_multiRay.__doc__ else (hits, ranges)

    def read() -> Vector:
        scene.settle()
        rays = (directions @ frame.rotation.reshape(3, 3).T).ravel()
        mujoco.mj_multiRay(
            scene.model, scene.data, frame.position, rays, None, 1, frame.body, *outputs, beams, 1e10
        )
        return (
            np.where(ranges < 0, np.inf, ranges).astype(np.float32).astype(np.float64)
        )  # as its message would

    return read


SENSOR_MODELS = {
    "JointState": _joint_state,
    "Imu": _imu,
    "Odometry": _odometry,
    "PoseStamped": _pose,
    "WrenchStamped": _wrench,
    "LaserScan": _scan,
}
