"""An action as the Python API gives and takes it, and as the one vector that it is everywhere else.

Continuous values are an array, and choices an index or an array of them. Both together are a dictionary.
"""

from typing import Any

import numpy as np

from rtcontrol.config.spaces import Spaces
from rtcontrol.config.values import Vector32


def in_parts(spaces: Spaces, action: Vector32) -> Any:
    size = spaces.continuous_size
    choices = spaces.choices
    if not choices:
        return action
    picks = np.array([group.argmax() for group in np.split(action[size:], np.cumsum(choices)[:-1])])
    chosen = picks if len(picks) > 1 else picks[0]
    return {"continuous": action[:size], "choices": chosen} if size else chosen


def as_vector(spaces: Spaces, action: Any) -> Vector32 | None:
    """None if it is no action of this robot. Continuous values are clipped to ±1."""
    size = spaces.continuous_size
    choices = spaces.choices
    try:
        if size and choices:
            values, picks = action["continuous"], action["choices"]
        else:
            values, picks = (action, []) if size else ([], action)
        groups = [np.arange(count) == pick for count, pick in zip(choices, np.ravel(picks), strict=True)]
        vector = np.concatenate((np.clip(np.reshape(values, size), -1, 1), *groups), dtype=np.float32)
    except (ValueError, TypeError, KeyError, IndexError):
        return None
    return vector if all(group.any() for group in groups) and not np.isnan(vector).any() else None
