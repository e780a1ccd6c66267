"""Another robot for each episode: masses, friction and motors drawn around the scene's own."""

from typing import Any

import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Indices, Vector
from rtcontrol.simulation.mujoco_drives import Drives
from rtcontrol.simulation.mujoco_hanging import Stand
from rtcontrol.simulation.mujoco_sensors import Scene

MASS = ("body_mass", "body_inertia")
STRENGTH = ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange")
_FRICTION = ("geom_friction", "pair_friction", "dof_frictionloss", "dof_damping")
_OF_A_JOINT = {"damping": "dof_damping", "friction": "dof_frictionloss", "armature": "dof_armature"}


def carried_bodies(model: Any, joint: int) -> Indices:
    """The joint's own body, and those that are fixed to it."""
    return np.flatnonzero(model.body_weldid == model.jnt_bodyid[joint])


def motor_strengths(scene: Scene, robot: Robot, drives: Drives) -> Vector:
    """`sim.motor_strength`, for each joint of the scene."""
    strengths = np.ones(scene.model.njnt)
    for name, factor in (robot.sim.motor_strength or {}).items():
        if scene.joint(name) not in drives.mixes:
            raise ValueError(f"sim.motor_strength: the action does not command '{name}'")
        strengths[scene.joint(name)] = factor
    return strengths


class Variations:
    def __init__(self, scene: Scene, robot: Robot, drives: Drives, stand: Stand) -> None:
        self._model = model = scene.model
        self._drives = drives
        self._stand = stand
        self._ranges = ranges = robot.sim.randomize
        self._by_joint = {scene.joint(name): one for name, one in (ranges.joints or {}).items()}
        self._strengths = motor_strengths(scene, robot, drives)
        self._had_masses = False
        names = (*MASS, *_FRICTION, *STRENGTH, "dof_armature")
        self._nominal = {name: getattr(model, name).copy() for name in names}

    def draw(self, seed: int, masses: dict[int, float]) -> None:
        """`masses` are those that the task states, by body. It spoils the state, so reset that afterwards."""
        model = self._model
        ranges = self._ranges
        random = np.random.default_rng([seed, 3])

        def factors(bounds: Any, count: int | None = None) -> Any:
            return random.uniform(bounds[0], bounds[1], count) if bounds else np.ones(count or ())

        # One for all, since a contact takes the higher of its two sides'.
        self._scale(_FRICTION, factors(ranges.friction))
        strengths = self._strengths.copy()
        scales = np.ones(model.nbody)
        for joint, own in self._by_joint.items():
            dof = model.jnt_dofadr[joint]
            model.dof_armature[dof] = self._nominal["dof_armature"][dof]
            for key, name in _OF_A_JOINT.items():
                getattr(model, name)[dof] *= factors(getattr(own, key))
            strengths[joint] *= factors(own.motor_strength)
            scales[carried_bodies(model, joint)] *= factors(own.mass)

        of_actuators = factors(ranges.motor_strength, model.nu) * np.ones(model.nu)
        for joint, actuator in self._drives.actuator_of.items():
            of_actuators[actuator.index] *= strengths[joint]
        self._scale(STRENGTH, of_actuators)
        self._drives.scale_bare_joints(lambda joint: float(strengths[joint] * factors(ranges.motor_strength)))

        if ranges.mass or self._by_joint or masses or self._had_masses:
            scales *= factors(ranges.mass, model.nbody)
            for body, mass in masses.items():
                if not self._nominal["body_mass"][body]:
                    raise ValueError(f"the body '{model.body(body).name}' has no mass in the scene to scale")
                scales[body] = mass / self._nominal["body_mass"][body]
            self._scale(MASS, scales)
            self._stand.set_constants()
        self._had_masses = bool(masses)

    def _scale(self, names: tuple[str, ...], factors: Any) -> None:
        for name in names:
            getattr(self._model, name)[:] = (self._nominal[name].T * factors).T
