"""The base of a robot that can move about a MuJoCo scene."""

import math

import mujoco
import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.simulation.base_state import BaseState
from rtcontrol.simulation.mujoco_sensors import Scene

_FEWEST_FREEDOMS = 3
"""Those of a base that slides and turns in a plane."""


def floating_base(scene: Scene, robot: Robot) -> int | None:
    """Its body, or None for a robot that is fixed in place."""
    model = scene.model
    wheels = robot.sim.wheels
    joint = scene.joint(wheels.left if wheels else robot.real_joints[0])
    base = int(model.body_rootid[model.jnt_bodyid[joint]])
    return None if model.body_dofnum[base] < _FEWEST_FREEDOMS or model.jnt_bodyid[joint] == base else base


def base_state(scene: Scene, robot: Robot) -> BaseState | None:
    """None for a robot that is fixed in place. It is one physics step old, so that looking changes nothing."""
    model = scene.model
    data = scene.data
    base = floating_base(scene, robot)
    if base is None:
        return None
    velocity = np.empty(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, base, velocity, 1)
    height = data.xpos[base, 2]
    lowest = data.geom_xpos[model.body_rootid[model.geom_bodyid] == base, 2].min(initial=height)
    return BaseState(
        (velocity.item(3), velocity.item(4), velocity.item(2)),
        math.acos(np.clip(data.xmat[base, 8], -1, 1)),
        float(height - lowest),
    )
