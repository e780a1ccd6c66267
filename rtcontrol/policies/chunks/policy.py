"""A policy that answers one observation with a chunk: the actions of that tick and of those that follow."""

import numpy as np
from numpy.typing import NDArray

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.errors import UserError
from rtcontrol.faults import CodeFault
from rtcontrol.policies.chunks.units import ActionUnits
from rtcontrol.policies.runtime import FixedPolicy, PolicyRuntime
from rtcontrol.tasks.guard import guarded

Chunk = NDArray[np.float32]
"""(ticks, action size). Row i is the action of i ticks after the observation."""
MAX_CHUNK_TICKS = 4096


class ChunkedPolicy(FixedPolicy):
    """Its calls block, so a control loop only reaches it through a `Predictor`."""

    def __init__(self, description: Description, name: str, units: ActionUnits) -> None:
        if description.robot.max_action_ticks > 1:
            raise UserError(f"{name} gives an action for every tick: set max_action_seconds to null")
        self.name = name
        self.length = 0
        """The ticks in its newest chunk."""
        self._units = units

    def predict(self, observation: Vector32, image: Pixels | None = None) -> Chunk:
        """Raises CodeFault."""
        values = self._infer(observation, image)
        width = self._units.width
        rows = np.atleast_2d(values)
        if rows.ndim != 2 or rows.shape[1] != width or not 1 <= len(rows) <= MAX_CHUNK_TICKS:
            raise CodeFault(
                f"{self.name} gave actions of the shape {list(values.shape)}, "
                f"and the robot needs [ticks, {width}], with 1 to {MAX_CHUNK_TICKS} ticks"
            )
        with np.errstate(all="ignore"):
            rows = rows.astype(np.float32)
            chunk = self._units.as_actions(rows)
        if not (np.isfinite(rows).all() and np.isfinite(chunk).all()):
            raise CodeFault(f"{self.name} gave actions that are NaN or infinite")
        self.length = len(chunk)
        return chunk

    def act(self, observation: Vector32, image: Pixels | None = None) -> Vector32:
        """For a caller that asks at every tick."""
        action: Vector32 = self.predict(observation, image)[0]
        return action

    def reset(self) -> None:
        """An episode begins."""

    def close(self) -> None:
        pass

    def _infer(self, observation: Vector32, image: Pixels | None) -> NDArray[np.generic]:
        raise NotImplementedError


class ChunkedFile(ChunkedPolicy):
    """An ONNX or TorchScript policy whose output has a row for each tick."""

    def __init__(
        self, runtime: PolicyRuntime, description: Description, units: ActionUnits, length: int
    ) -> None:
        super().__init__(description, "the policy", units)
        self.length = length
        self.runtime = runtime
        self._sees_pixels = description.spaces.frame is not None

    def reset(self) -> None:
        guarded(self.name, self.runtime.reset)

    def _infer(self, observation: Vector32, image: Pixels | None) -> Vector32:
        return guarded(self.name, self.runtime.act, observation, image if self._sees_pixels else None)


def blank_inputs(description: Description) -> tuple[Vector32, Pixels | None]:
    """An observation and an image of the right shapes, for a trial."""
    spaces = description.spaces
    images = description.images
    image = np.zeros(spaces.image_shape or images.shape, np.uint8) if images else None
    return np.zeros(spaces.observation_size, np.float32), image
