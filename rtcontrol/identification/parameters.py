"""The values that are fitted, and how far each may be expected to lie from the scene's."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from rtcontrol.identification.pieces import Piece
from rtcontrol.identification.plant import Kind, Plant

_LATENCY_WIDTH = 0.02
_MOST_WIDTHS = 100
_LARGEST_FACTOR = 5.0
_SLOWEST_USUAL_SPEED = 0.2
_IDLE_SHARE = 0.01
"""Of the liveliest servo's motion."""


class Parameter(NamedTuple):
    joint: int
    kind: Kind | None
    """None for the latency, which is in seconds, and has no joint."""
    nominal: float
    width: float
    """By about this much, scenes are often wrong. A log determines the value if it says much more than that."""
    low: float
    high: float
    is_excited: bool = True
    """False for a servo that was hardly told to move. Its values would only be bent to suit other errors."""


def latency_parameter(plant: Plant, longest: float) -> Parameter:
    """The simulator rounds a latency down to whole physics steps."""
    low, high = np.array(plant.description.robot.latency_ms) / 1000 / plant.step_seconds
    steps = np.floor(np.linspace(low, high, 101) + 1e-6).mean()
    return Parameter(-1, None, float(steps * plant.step_seconds), _LATENCY_WIDTH, 0.0, longest)


def joint_parameters(plant: Plant, joints: list[int], pieces: Sequence[Piece]) -> list[Parameter]:
    model = plant.model
    plant.data.qpos[:] = pieces[0].poses[0]
    mujoco.mj_forward(model, plant.data)
    parameters = []
    weighed = set()
    idle = _idle_servos(plant, joints, pieces)
    for joint in joints:
        nominal = plant.nominal(joint)
        dof = model.jnt_dofadr[joint]
        efforts = np.empty(model.nv)
        mujoco.mj_mulM(model, plant.data, efforts, np.eye(model.nv)[dof])
        inertia = float(efforts[dof])
        speed = max(_SLOWEST_USUAL_SPEED, float(np.std([piece.speeds[dof] for piece in pieces])))
        damping = max(0.5 * nominal[Kind.DAMPING], inertia)  # what would slow it down within a second
        is_hinge = model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_HINGE)
        widths = {
            Kind.DAMPING: damping,
            Kind.FRICTION: max(nominal[Kind.FRICTION], damping * speed),
            Kind.ARMATURE: max(nominal[Kind.ARMATURE], 0.3 * inertia),
            Kind.STRENGTH: 0.15 * nominal[Kind.STRENGTH] * (joint in plant.motors),
            Kind.OFFSET: 0.03 if is_hinge else 0.003,
            Kind.MASS: 0.3 * nominal[Kind.MASS] * (model.jnt_bodyid[joint] not in weighed),
        }
        weighed.add(model.jnt_bodyid[joint])
        for kind, width in widths.items():
            value = nominal[kind]
            if kind is Kind.OFFSET:
                bounds = -10 * width, 10 * width
            elif kind in (Kind.STRENGTH, Kind.MASS):
                bounds = value / _LARGEST_FACTOR, value * _LARGEST_FACTOR
            else:
                bounds = 0.0, value + _MOST_WIDTHS * width
            if width:
                parameters.append(Parameter(joint, kind, value, width, *bounds, joint not in idle))
    return parameters


def _idle_servos(plant: Plant, joints: list[int], pieces: Sequence[Piece]) -> list[int]:
    commands = np.concatenate([piece.commands - piece.commands.mean(0) for piece in pieces])
    sizes = {joint: np.std(commands @ plant.mixes[joint][1]) for joint in joints if plant.holds(joint)}
    return [joint for joint, size in sizes.items() if size <= _IDLE_SHARE * max(sizes.values()) + 1e-9]
