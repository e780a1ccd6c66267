"""Gymnasium's observations as one flat vector, and the pictures of some cameras."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rtcontrol.config.values import Pixels, Vector
from rtcontrol.errors import UserError
from rtcontrol.simulation.gymnasium_actions import leaves_of

_SMALLEST_PICTURE = 16
_LONGEST_SIDE = 100
_FRAMES = 3


class FlatObservations:
    def __init__(self, space: spaces.Space[Any]) -> None:
        leaves = list(leaves_of(space))
        self._vectors = [(path, leaf) for path, leaf in leaves if not _is_picture(leaf)]
        pictures = [(path, leaf) for path, leaf in leaves if _is_picture(leaf)]
        self.cameras = {f"camera_{number}": picture for number, picture in enumerate(pictures)}
        try:
            self.size = sum(spaces.flatdim(leaf) for _, leaf in self._vectors)
        except (ValueError, NotImplementedError):
            raise UserError(f"the observation space {space} has no fixed size") from None

    def vector(self, observation: Any) -> Vector:
        parts: list[Any] = [
            np.ravel(_at(observation, path))
            if isinstance(leaf, spaces.Box)
            else spaces.flatten(leaf, _at(observation, path))
            for path, leaf in self._vectors
        ]
        return np.concatenate([np.empty(0), *parts])

    def pictures(self, observation: Any) -> dict[str, Pixels]:
        return {
            name: _upright(np.array(_at(observation, path), np.uint8))
            for name, (path, _) in self.cameras.items()
        }

    def image_terms(self) -> list[dict[str, Any]]:
        """All at the size of the first, or smaller if that is large."""
        terms: list[dict[str, Any]] = []
        for name, (_, leaf) in self.cameras.items():
            height, width, *colours = _upright(leaf.low).shape
            shrink = min(1.0, _LONGEST_SIDE / max(width, height))
            size = terms[0]["resize"] if terms else [max(1, round(side * shrink)) for side in (width, height)]
            terms.append(
                {"from": f"{name}.image", "resize": size, "frames": _FRAMES}
                | ({} if colours else {"as": "gray"})
            )
        return terms


def _at(observation: Any, path: tuple[Any, ...]) -> Any:
    for key in path:
        observation = observation[key]
    return observation


def _upright(picture: Any) -> Pixels:
    """With its colours last, or without that axis if it is gray."""
    if picture.ndim == 3 and picture.shape[0] in (1, 3):
        picture = picture.transpose(1, 2, 0)
    return picture[:, :, 0] if picture.shape[2:] == (1,) else picture


def _is_picture(leaf: Any) -> bool:
    if not isinstance(leaf, spaces.Box) or leaf.dtype != np.uint8 or len(leaf.shape) not in (2, 3):
        return False
    shape = _upright(leaf.low).shape
    return min(shape[:2]) >= _SMALLEST_PICTURE and shape[2:] in ((), (3,))
