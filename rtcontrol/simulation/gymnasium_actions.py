"""Gymnasium's action spaces as one flat command."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from rtcontrol.errors import UserError
from rtcontrol.robot.values import Vector


class FlatActions:
    def __init__(self, space: spaces.Space[Any]) -> None:
        self._space = space
        leaves = list(_leaves(space))
        self._bounds = [_bounds(leaf) for leaf in leaves]
        self.low, self.high = (np.concatenate(side) for side in zip(*self._bounds, strict=True))
        self.discrete = not all(map(_is_continuous, leaves))

    def action(self, command: Vector) -> Any:
        """Whole-number parts are rounded."""
        edges = np.cumsum([len(low) for low, _ in self._bounds])[:-1]
        return _assemble(self._space, iter(np.split(np.clip(command, self.low, self.high), edges)))


def _is_continuous(leaf: Any) -> bool:
    return bool(np.issubdtype(leaf.dtype, np.floating))


def _leaves(space: Any) -> Iterator[Any]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves(part)
    else:
        yield space


def _bounds(leaf: Any) -> tuple[Vector, Vector]:
    bounds: tuple[Any, Any]
    if isinstance(leaf, spaces.Box) and leaf.is_bounded():
        bounds = leaf.low, leaf.high
    elif isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        bounds = leaf.start, leaf.start + (leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1
    elif isinstance(leaf, spaces.MultiBinary):
        bounds = np.zeros(leaf.shape), np.ones(leaf.shape)
    else:
        raise UserError(f"the action space {leaf} has no finite low and high, and a command needs them")
    return np.ravel(bounds[0]).astype(float), np.ravel(bounds[1]).astype(float)


def _assemble(space: Any, pieces: Iterator[Vector]) -> Any:
    if isinstance(space, spaces.Dict):
        return {name: _assemble(part, pieces) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_assemble(part, pieces) for part in space)
    values = next(pieces) if _is_continuous(space) else next(pieces).round()
    return values.astype(space.dtype).reshape(space.shape)[()]
