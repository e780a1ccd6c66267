"""A clip of the robot file, as a lowest and a highest for each value."""

from collections.abc import Sequence

import numpy as np

from rtcontrol.config.numbers import ANY_SIZE
from rtcontrol.config.schema.clips import Bounds
from rtcontrol.config.values import Vector, compact, spread


def clip_bounds(clip: float | Bounds | None, names: Sequence[str], key: str) -> tuple[Vector, Vector]:
    """They are infinite where nothing is clipped."""
    if not isinstance(clip, Bounds):
        high = np.full(len(names), clip or np.inf)
        return -high, high
    low = spread(-np.inf if clip.low is None else clip.low, names, f"{key}.low", -np.inf)
    high = spread(np.inf if clip.high is None else clip.high, names, f"{key}.high", np.inf)
    for name, lowest, highest in zip(names, low, high, strict=True):
        if lowest > highest:
            raise ValueError(f"{key}: low ({lowest:g}) is above high ({highest:g}) for '{name}'")
    return low, high


def clip_contract(low: Vector, high: Vector) -> dict[str, float | list[float]]:
    """A contract is JSON, which has no infinity."""
    largest = ANY_SIZE.largest
    return {"low": compact(np.maximum(low, -largest)), "high": compact(np.minimum(high, largest))}
