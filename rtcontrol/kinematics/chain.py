"""The joints from a base to a tool."""

from typing import Any, NamedTuple

import mujoco
import numpy as np

from rtcontrol.config.values import Vector
from rtcontrol.errors import unknown
from rtcontrol.sensing.geometry import Quaternion, inverse, product

_ONE_AXIS = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)


class ToolState(NamedTuple):
    """All in the base's frame."""

    position: Vector
    orientation: Quaternion
    """x, y, z, w. Its sign never jumps as the joints move."""
    jacobian: Vector
    """(6, joints): from the joints' velocities to the tool's linear and then angular velocity."""


class Chain:
    def __init__(self, model: Any, site: str, base: str | None, joints: list[str] | None = None) -> None:
        """`joints` gives their order, which otherwise is from the base on. Raises ValueError."""
        self._model = model
        self._data = mujoco.MjData(model)
        self._body, self._offset, self._turn = _find_tool(model, site)
        base_body = _find_body(model, base) if base else 0
        between = _joints_between(model, base_body, self._body, site)
        self.joints = joints or between
        if set(self.joints) != set(between):
            raise ValueError(
                f"'{site}' is moved by the joints {', '.join(between)}, and not by {', '.join(self.joints)}"
            )
        ids = [model.joint(name).id for name in self.joints]
        self._positions = model.jnt_qposadr[ids]
        self._dofs = model.jnt_dofadr[ids]
        self._jacobian = np.zeros((2, 3, model.nv))
        mujoco.mj_kinematics(model, self._data)
        self._base_position = self._data.xpos[base_body].copy()
        self._into_base = self._data.xmat[base_body].reshape(3, 3).T.copy()
        self._base_undone = inverse(_xyzw(self._data.xquat[base_body]))

    def at(self, positions: Vector) -> ToolState:
        model = self._model
        data = self._data
        data.qpos[self._positions] = positions
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        point = data.xpos[self._body] + data.xmat[self._body].reshape(3, 3) @ self._offset
        mujoco.mj_jac(model, data, self._jacobian[0], self._jacobian[1], point, self._body)
        return ToolState(
            self._into_base @ (point - self._base_position),
            product(self._base_undone, product(_xyzw(data.xquat[self._body]), self._turn)),
            (self._into_base @ self._jacobian[:, :, self._dofs]).reshape(6, -1),
        )


def _xyzw(wxyz: Vector) -> Quaternion:
    w, x, y, z = wxyz.tolist()
    return x, y, z, w


def _find_body(model: Any, name: str) -> int:
    names = [model.body(index).name for index in range(model.nbody)]
    if name not in names:
        raise ValueError(unknown("base", name, filter(None, names)))
    return names.index(name)


def _find_tool(model: Any, name: str) -> tuple[int, Vector, Quaternion]:
    """Its body, and its position and orientation in that."""
    sites = [model.site(index).name for index in range(model.nsite)]
    bodies = [model.body(index).name for index in range(model.nbody)]
    if name and name in sites:
        site = model.site(name)
        return int(site.bodyid[0]), site.pos.copy(), _xyzw(site.quat)
    if name and name in bodies:
        return bodies.index(name), np.zeros(3), (0.0, 0.0, 0.0, 1.0)
    raise ValueError(unknown("site, body or link", name, filter(None, sites + bodies[1:])))


def _joints_between(model: Any, base: int, body: int, site: str) -> list[str]:
    """From the base on. The base may also hang beside the arm, on the body that carries both."""
    joints: list[str] = []
    while model.body_weldid[body] != model.body_weldid[base]:
        if body == 0:
            raise ValueError(f"the base '{model.body(base).name}' does not carry '{site}'")
        first = model.body_jntadr[body]
        own = range(first, first + model.body_jntnum[body])
        if not all(model.jnt_type[joint] in _ONE_AXIS and model.joint(joint).name for joint in own):
            raise ValueError(
                f"'{site}' hangs on '{model.body(body).name}', whose joint is no named hinge or slide. "
                "If that body is the arm's base, name it as the tool's `base`"
            )
        joints[:0] = [model.joint(joint).name for joint in own]
        body = model.body_parentid[body]
    if not joints:
        raise ValueError(f"no joint moves '{site}'")
    return joints
