"""Gymnasium's action spaces as the parts of a robot's action, and one flat command."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from rtcontrol.config.values import MAX_CHOICES, Vector
from rtcontrol.errors import UserError

_ENDLESS = 1e30
"""Some environments write the largest float where they mean no bound."""


class FlatActions:
    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space = space
        self._leaves = [("_".join(map(str, path)), leaf) for path, leaf in leaves_of(space)]
        self._bounds = [_bounds(leaf) for _, leaf in self._leaves]
        self.low, self.high = (np.concatenate(side) for side in zip(*self._bounds, strict=True))
        self._edges = np.cumsum([len(low) for low, _ in self._bounds])[:-1]

    def action(self, command: Vector) -> Any:
        """Whole-number parts are rounded."""
        command = np.minimum(np.maximum(command, self.low), self.high)
        return _assemble(self._space, iter(np.split(command, self._edges) if len(self._edges) else [command]))

    def parts(self) -> dict[str, dict[str, Any]]:
        """A robot file's `actions`: one for each Box, and one for each whole number."""
        parts: dict[str, dict[str, Any]] = {}
        joints = (f"action_{index}" for index in range(self.low.size))

        def add(name: str, count: int, **keys: Any) -> None:
            name = re.sub(r"\W", "_", name).strip("_") or "0"
            while name in parts:
                name += "_"
            own = [next(joints) for _ in range(count)]
            parts[name] = {"topic": "commands", "interface": "effort", "joints": own, **keys}

        for (name, leaf), (low, high) in zip(self._leaves, self._bounds, strict=True):
            if _is_continuous(leaf):
                add(name, len(low), low=low.tolist(), high=high.tolist())
                continue
            if (high - low).max() >= MAX_CHOICES:
                raise UserError(
                    f"the action space {leaf} has over {MAX_CHOICES:,} choices, which is the limit"
                )
            for index, (first, last) in enumerate(zip(map(int, low), map(int, high), strict=True)):
                choices = {str(value): value for value in range(first, last + 1)}
                add(
                    f"{name}_{index}" if math.prod(leaf.shape) > 1 else name,
                    1,
                    low=first,
                    high=last,
                    choices=choices,
                )
        return parts


def _is_continuous(leaf: Any) -> bool:
    return bool(np.issubdtype(leaf.dtype, np.floating))


def leaves_of(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each space inside Dicts and Tuples, with the keys that lead to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from leaves_of(part, (*path, key))
    else:
        yield path, space


def _bounds(leaf: Any) -> tuple[Vector, Vector]:
    bounds: tuple[Any, Any]
    if isinstance(leaf, spaces.Box):
        if not leaf.is_bounded() or np.abs([leaf.low, leaf.high], dtype=float).max(initial=0) > _ENDLESS:
            raise UserError(
                f"the action space {leaf} has no finite low and high, and a command needs them. Give that Box the "
                "range that the policy may use. If the environment is not yours, register a function that returns "
                f"gymnasium.wrappers.TransformAction(env, lambda action: action, Box(LOW, HIGH, {leaf.shape}))"
            )
        bounds = leaf.low, leaf.high
    elif isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        bounds = leaf.start, leaf.start + (leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1
    elif isinstance(leaf, spaces.MultiBinary):
        bounds = np.zeros(leaf.shape), np.ones(leaf.shape)
    else:
        raise UserError(
            f"the action space {leaf} is no Box, Discrete, MultiDiscrete or MultiBinary of Gymnasium's: "
            "map one of those onto it with gymnasium.wrappers.TransformAction"
        )
    return np.ravel(bounds[0]).astype(float), np.ravel(bounds[1]).astype(float)


def _assemble(space: Any, pieces: Iterator[Vector]) -> Any:
    if isinstance(space, spaces.Dict):
        return {name: _assemble(part, pieces) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_assemble(part, pieces) for part in space)
    values = next(pieces) if _is_continuous(space) else next(pieces).round()
    return values.astype(space.dtype).reshape(space.shape)[()]
