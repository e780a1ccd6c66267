"""What only a simulator knows: the motion of any body, and the forces between bodies."""

import mujoco
import numpy as np

from rtcontrol.config.schema import Sensor
from rtcontrol.config.values import Vector
from rtcontrol.simulation.mujoco_sensors import Reader, Scene


def scene_truth(scene: Scene, sensor: Sensor, joints: list[str]) -> Reader:
    bodies = [scene.find("body", name) for name in sensor.bodies or []]
    pairs = [[_geoms_of(scene, name) for name in pair] for pair in (sensor.contacts or {}).values()]

    def read() -> Vector:
        scene.settle()
        motions = [_motion(scene, body) for body in bodies]
        return np.concatenate((*motions, [_normal_force(scene, *pair) for pair in pairs]))

    return read


def _geoms_of(scene: Scene, body: str) -> Vector:
    """True for those of the body and of all that it carries. The world carries only its own."""
    model = scene.model
    carried = np.arange(model.nbody) == scene.find("body", body)
    for child in range(1, model.nbody):  # a parent always comes before its children
        parent = model.body_parentid[child]
        carried[child] |= parent != 0 and carried[parent]
    return carried[model.geom_bodyid]


def _motion(scene: Scene, body: int) -> Vector:
    data = scene.data
    velocity = np.empty(6)
    mujoco.mj_objectVelocity(scene.model, data, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, 0)
    return np.concatenate((data.xpos[body], data.xquat[body, [1, 2, 3, 0]], velocity[3:], velocity[:3]))


def _normal_force(scene: Scene, one: Vector, other: Vector) -> float:
    first, second = scene.data.contact.geom.T
    wrench = np.empty(6)
    total = 0.0
    for contact in np.flatnonzero(one[first] * other[second] + other[first] * one[second]):
        mujoco.mj_contactForce(scene.model, scene.data, contact, wrench)
        total += wrench.item(0)
    return total
