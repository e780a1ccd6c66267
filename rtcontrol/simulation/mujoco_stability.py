"""Noticing that a scene's physics blows up. MuJoCo itself would start afresh, as if the robot had jumped there."""

import copy
from typing import Any

import mujoco

from rtcontrol.errors import RunError

SUSPECT_SPEED = 30.0
"""In rad/s or m/s. An episode that ends this fast may have been stopped on its way to blowing up."""
_STEPS_AHEAD = 200
_WARNINGS = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{name}")) for name in ("QPOS", "QVEL", "QACC")]


def checked_step(model: Any, data: Any) -> None:
    try:
        mujoco.mj_step(model, data)
    except mujoco.FatalError as error:
        raise RunError(f"MuJoCo failed: {error}") from None
    if data.warning.number[_WARNINGS].any():
        raise RunError(
            f"the simulation is unstable: {_culprit(model, data)} runs away at a physics step of "
            f"{model.opt.timestep * 1000:.3g} ms. Shorten the step, with a smaller <option timestep> in the scene or "
            'a higher sim.substeps. Or lower the stiffness and gains, add armature, or use integrator="implicitfast"'
        )


def look_ahead(model: Any, data: Any) -> None:
    """Raises if it would blow up soon, left as it is. A safety limit can end each episode before that shows."""
    ahead = copy.copy(data)
    for _ in range(_STEPS_AHEAD):
        checked_step(model, ahead)


def _culprit(model: Any, data: Any) -> str:
    warning = next(warning for warning in _WARNINGS if data.warning.number[warning])
    starts = model.jnt_qposadr if warning == _WARNINGS[0] else model.jnt_dofadr
    joint = int(starts.searchsorted(data.warning.lastinfo[warning], side="right")) - 1
    name = model.joint(joint).name
    return f"the joint '{name}'" if name else f"joint number {joint}"
