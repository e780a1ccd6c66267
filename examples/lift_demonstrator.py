"""Lifts the cube of `arm-lift`, with an unsteady hand.

rtcontrol record arm-lift --lockstep --policy examples/lift_demonstrator.py:lift --episodes 20 --out runs/demos
"""

from typing import Any

import numpy as np

from rtcontrol import State

STEP = 0.025
"""The robot file's `tool.step`."""
NOISE = 0.2
"""The standard deviation of each step, as a share of the largest."""


def lift(state: State, rng: np.random.Generator) -> dict[str, Any]:
    # Steps that are already on their way will carry the tool on for about this long.
    gap = state["scene.cube.position"] - state["tool.position"] - 0.1 * state["tool.linear_velocity"]
    sideways = np.linalg.norm(gap[:2])
    is_around_the_cube = sideways < 0.015 and gap[2] > -0.012
    finger = state["joints.position"][-1]
    if state["scene.grip"][0] > 0 and np.linalg.norm(gap) < 0.04 and finger < 0.026:
        step = np.array([0.0, 0.0, 1.0])
        gripper = "shut"
    else:
        hover = np.array([0.0, 0.0, min(0.06, 2 * max(0.0, sideways - 0.012))])
        step = np.clip(0.4 * (gap + hover) / STEP, -1, 1)
        gripper = "shut" if is_around_the_cube else "open"
    return {"continuous": step + rng.normal(0, NOISE, 3), "choices": gripper}
