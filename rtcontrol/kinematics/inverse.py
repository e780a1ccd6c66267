"""Damped inverse kinematics within bounds on the joints.

The position comes first, the orientation gets the freedom that is left, and the posture what is left after that.
So an arm of five joints still goes where it is told, and one of seven does not drift.
"""

from typing import TYPE_CHECKING

import numpy as np

from rtcontrol.config.values import Vector
from rtcontrol.sensing.geometry import Quaternion, rotation_between

if TYPE_CHECKING:
    from rtcontrol.kinematics.chain import Chain

_ITERATIONS = 3
_POSITION_DAMPING = 1e-5
"""In m²: a direction in which a radian moves the tool by less than its root is all but given up."""
_DAMPING_PER_METRE = 0.5
"""More for each metre that is left to go, so that an arm which is pulled past its reach comes to rest."""
_TURN_DAMPING = 3e-3
_POSITION_PRIORITY = 1e4
_POSTURE_GAIN = 0.02


def solve(
    chain: "Chain",
    start: Vector,
    position: Vector,
    orientation: Quaternion,
    posture: Vector,
    bounds: tuple[Vector, Vector],
) -> Vector:
    """Joint positions within `bounds`, near `start`, that bring the tool as near to the pose as they can."""
    low, high = bounds
    identity = np.eye(len(start))
    joints = np.minimum(np.maximum(start, low), high)
    for iteration in range(_ITERATIONS + 1):
        tool = chain.at(joints)
        linear = tool.jacobian[:3]
        angular = tool.jacobian[3:]
        room = low - joints, high - joints

        # Least |JΔq − e|² + λ|Δq|²
        error = position - tool.position
        damping = _POSITION_DAMPING + _DAMPING_PER_METRE * float(np.linalg.norm(error))
        stiffness = linear.T @ linear
        change = _least(stiffness + damping * identity, linear.T @ error, room)

        # The last pass only takes out what turning has cost the position.
        if iteration < _ITERATIONS:
            turn = np.array(rotation_between(tool.orientation, orientation))
            damping = _TURN_DAMPING + turn @ turn
            change = _least(
                _POSITION_PRIORITY * stiffness + angular.T @ angular + damping * identity,
                _POSITION_PRIORITY * stiffness @ change
                + angular.T @ turn
                + _TURN_DAMPING * _POSTURE_GAIN * (posture - joints),
                room,
            )
        joints = np.minimum(np.maximum(joints + change, low), high)
    return joints


def _least(hessian: Vector, pull: Vector, room: tuple[Vector, Vector]) -> Vector:
    """The x within `room` that makes ½ xᵀ·hessian·x − pullᵀ·x least."""
    import mujoco  # only here, as a robot without a tool need not have it

    size = len(pull)
    change = np.zeros(size)
    # The solver refuses a joint with no room at all.
    mujoco.mju_boxQP(change, np.zeros((size, size + 7)), None, hessian, -pull, room[0], room[1] + 1e-12)
    return change
