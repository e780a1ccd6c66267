"""Gymnasium's observations as one flat vector, and the pictures of some cameras."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from rtcontrol.config.values import MAX_VECTOR_SIZE, Pixels, Vector
from rtcontrol.errors import UserError
from rtcontrol.simulation.gymnasium_actions import leaves_of

_SMALLEST_PICTURE = 16
_LONGEST_SIDE = 100
_FRAME_BYTES = 262_144
"""Of all cameras together. Stored policies have the sizes that follow from it."""
_FRAMES = 3
_HIGHEST_STACK = 16

Leaf = tuple[tuple[Any, ...], Any]
"""A space, with the keys that lead to its value in an observation."""


class FlatObservations:
    def __init__(self, space: spaces.Space[Any], unstack: bool = True) -> None:
        """With `unstack`, each picture of a stack is a camera of its own."""
        self._vectors: list[Leaf] = []
        self._stacked_values = 0
        pictures: list[Leaf] = []
        for path, leaf in leaves_of(space):
            if _is_picture(leaf):
                pictures.append((path, leaf))
            elif unstack and (frames := _frames_of(leaf)):
                self._stacked_values += math.prod(leaf.shape)
                pictures += [((*path, number), frame) for number, frame in enumerate(frames)]
            else:
                self._vectors.append((path, leaf))
        self.cameras = {f"camera_{number}": picture for number, picture in enumerate(pictures)}
        try:
            self.size = sum(spaces.flatdim(leaf) for _, leaf in self._vectors)
        except (ValueError, NotImplementedError):
            raise UserError(
                f"the observation space {space} has no fixed size: "
                "map it onto a Box of Gymnasium's with gymnasium.wrappers.TransformObservation"
            ) from None
        self.size_with_stacks = self.size + self._stacked_values
        if self.size > MAX_VECTOR_SIZE:
            raise UserError(
                f"the observation space {space!s:.200} has {self.size:,} numbers, and the limit is "
                f"{MAX_VECTOR_SIZE:,}. Pictures do not count, if they are uint8, gray or RGB, alone or in a stack of "
                f"up to {_HIGHEST_STACK}. Convert or shrink it with gymnasium.wrappers.TransformObservation"
            )

    def vector(self, observation: Any) -> Vector:
        parts: list[Any] = [
            np.ravel(_at(observation, path))
            if isinstance(leaf, spaces.Box)
            else spaces.flatten(leaf, _at(observation, path))
            for path, leaf in self._vectors
        ]
        vector = np.concatenate([np.empty(0), *parts])
        if vector.size != self.size:
            raise ValueError(
                f"its observation has {vector.size} numbers, and its observation_space {self.size}"
            )
        return vector

    def places(self, key: str) -> range:
        """Of a Dict's entry in the vector. It is empty for a picture."""
        start = 0
        for path, leaf in self._vectors:
            if path == (key,):
                return range(start, start + spaces.flatdim(leaf))
            start += spaces.flatdim(leaf)
        return range(0)

    def pictures(self, observation: Any) -> dict[str, Pixels]:
        pictures = {}
        for name, (path, leaf) in self.cameras.items():
            picture = np.array(_at(observation, path), np.uint8)
            pictures[name] = _upright(picture)
            if pictures[name].ndim < 2 or pictures[name].shape[2:] not in ((), (3,), (4,)):
                raise ValueError(
                    f"its picture has the shape {picture.shape}, and its observation_space {leaf.shape}"
                )
        return pictures

    def image_terms(self) -> list[dict[str, Any]]:
        """All at the size of the first, or smaller if that is large."""
        terms: list[dict[str, Any]] = []
        shapes = {name: _upright(leaf.low).shape for name, (_, leaf) in self.cameras.items()}
        channels = sum(math.prod(shape[2:]) for shape in shapes.values())
        for name, (height, width, *colours) in shapes.items():
            longest = min(_LONGEST_SIDE, math.isqrt(_FRAME_BYTES // channels))
            shrink = min(1.0, longest / max(width, height))
            size = terms[0]["resize"] if terms else [max(1, round(side * shrink)) for side in (width, height)]
            terms.append(
                {"from": f"{name}.image", "resize": size, "frames": 1 if self._stacked_values else _FRAMES}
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


def _frames_of(leaf: Any) -> list[Any]:
    """The spaces of the pictures that are stacked along its first axis, if it is such a stack."""
    if not isinstance(leaf, spaces.Box) or len(leaf.shape) < 3 or not 0 < leaf.shape[0] <= _HIGHEST_STACK:
        return []
    frame = spaces.Box(leaf.low[0], leaf.high[0], dtype=leaf.dtype.type)
    return [frame] * leaf.shape[0] if _is_picture(frame) else []


def _is_picture(leaf: Any) -> bool:
    if not isinstance(leaf, spaces.Box) or leaf.dtype != np.uint8 or len(leaf.shape) not in (2, 3):
        return False
    shape = _upright(leaf.low).shape
    return min(shape[:2]) >= _SMALLEST_PICTURE and shape[2:] in ((), (3,))
