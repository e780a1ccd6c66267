"""Another robot for each episode: masses, friction and motors drawn around the scene's own."""

from typing import Any

import mujoco
import numpy as np

from rtcontrol.config.schema import Variation
from rtcontrol.simulation.mujoco_drives import Drives

_MASS = ("body_mass", "body_inertia")
_FRICTION = ("geom_friction", "pair_friction", "dof_frictionloss", "dof_damping")
_STRENGTH = ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange")


class Variations:
    def __init__(self, model: Any, data: Any, drives: Drives, ranges: Variation) -> None:
        self._model = model
        self._data = data
        self._drives = drives
        self._ranges = ranges
        self._had_masses = False
        self._nominal = {name: getattr(model, name).copy() for name in (*_MASS, *_FRICTION, *_STRENGTH)}

    def draw(self, seed: int, masses: dict[int, float]) -> None:
        """`masses` are those that the task states, by body. It spoils the state, so reset that afterwards."""
        model = self._model
        ranges = self._ranges
        random = np.random.default_rng([seed, 3])

        def factors(bounds: Any, count: int | None = None) -> Any:
            return random.uniform(bounds[0], bounds[1], count)

        if ranges.friction:  # one for all, since a contact takes the higher of its two sides'
            self._scale(_FRICTION, factors(ranges.friction))
        if ranges.motor_strength:
            self._scale(_STRENGTH, factors(ranges.motor_strength, model.nu))
            self._drives.scale_bare_joints(lambda: factors(ranges.motor_strength))
        if ranges.mass or masses or self._had_masses:
            scales = factors(ranges.mass, model.nbody) if ranges.mass else np.ones(model.nbody)
            for body, mass in masses.items():
                if not self._nominal["body_mass"][body]:
                    raise ValueError(f"the body '{model.body(body).name}' has no mass in the scene to scale")
                scales[body] = mass / self._nominal["body_mass"][body]
            self._scale(_MASS, scales)
            mujoco.mj_setConst(model, self._data)
        self._had_masses = bool(masses)

    def _scale(self, names: tuple[str, ...], factors: Any) -> None:
        for name in names:
            getattr(self._model, name)[:] = (self._nominal[name].T * factors).T
