"""A floating robot that is held in the air, as on a stand."""

import mujoco
import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.simulation.mujoco_base import floating_base
from rtcontrol.simulation.mujoco_sensors import Scene

_LIFT_METRES = 1.0
_HEAVIER = 1e3
"""Than the robot. With far more, MuJoCo's solver takes the limbs' forces for too small to matter."""


class Stand:
    """The base gets a great inertia, and is put back after each step. Unlike a weld, that adds nothing to the scene."""

    def __init__(self, scene: Scene, robot: Robot, holds: bool) -> None:
        self._model = model = scene.model
        self._data = scene.data
        self.base = floating_base(scene, robot) if holds else None
        self._dofs = np.flatnonzero(model.dof_bodyid == (self.base or -1))
        self._own_armature = model.dof_armature[self._dofs]
        self._armature = _HEAVIER * model.body_subtreemass[self.base or 0]
        self._places = slice(0)
        self._pose = np.empty(0)
        if self.base:
            first = model.body_jntadr[self.base]
            self._places = slice(
                *np.append(model.jnt_qposadr, model.nq)[[first, first + model.body_jntnum[self.base]]]
            )
            model.dof_armature[self._dofs] = self._armature
            model.opt.tolerance /= _HEAVIER

    def set_constants(self) -> None:
        """`mj_setConst`, as for the robot on the ground, so that its friction and limits are as soft as there."""
        self._model.dof_armature[self._dofs] = self._own_armature
        mujoco.mj_setConst(self._model, self._data)
        self._model.dof_armature[self._dofs] = self._armature

    def lift(self) -> None:
        """From the start state. A base that only slides in a plane cannot leave the floor."""
        model = self._model
        self._pose = self._data.qpos[self._places].copy()
        if self.base and model.jnt_type[model.body_jntadr[self.base]] == int(mujoco.mjtJoint.mjJNT_FREE):
            self._pose[2] += _LIFT_METRES
        self.hold()

    def hold(self) -> None:
        if self.base:
            self._data.qpos[self._places] = self._pose
            self._data.qvel[self._dofs] = 0.0
