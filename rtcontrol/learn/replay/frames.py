"""Replay with images. It holds each frame once, as uint8, and stacks them as it samples."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rtcontrol.learn.replay.lineage import Lineage
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.uniform import Replay, ReplayShape


class ImageBatch(NamedTuple):
    """A `Batch`, with what was seen."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    discount: Tensor
    image: Tensor
    """(B, frames · channels, height, width) uint8"""
    next_image: Tensor


class FrameReplay(Replay):
    def __init__(self, shape: ReplayShape) -> None:
        spaces = shape.spaces
        assert spaces.frame and spaces.image_shape
        super().__init__(shape, 8 * spaces.frames, math.prod(spaces.frame))
        self._image_shape = spaces.image_shape
        self._lineage = Lineage(self.capacity, spaces.frames, self._device)
        self._frames = torch.empty(
            self._slots, math.prod(spaces.frame), dtype=torch.uint8, device=self._device
        )

    def add(self, stream: int, transitions: Transitions) -> None:
        self._lineage.add(stream, self._added, transitions)
        super().add(stream, transitions)

    def gather(self, rows: Tensor, n_step: int) -> ImageBatch:  # type: ignore[override]
        batch, last_rows = self._runs(rows, n_step)
        newest = self._links.index_select(0, last_rows)[:, 1:2]
        stacks = self._slots_up_to(rows), torch.cat((self._slots_up_to(last_rows)[:, 1:], newest), dim=1)
        images = (
            self._frames.index_select(0, slots.reshape(-1)).view(-1, *self._image_shape) for slots in stacks
        )
        return ImageBatch(*batch, *images)

    def _slots_up_to(self, rows: Tensor) -> Tensor:
        """Of each row's stack. Where its line begins later, the first frame repeats, as it does when acting."""
        lines = self._lineage.of(rows)
        first = torch.where(lines >= self._device_oldest, lines, lines[:, -1:]).amin(1, keepdim=True)
        return self._links.index_select(0, lines.maximum(first).view(-1) % self.capacity)[:, 0].view(
            lines.shape
        )

    def _rings(self, new: Transitions) -> list[tuple[Tensor, np.ndarray, np.ndarray]]:
        return [*super()._rings(new), (self._frames, new.frame, new.next_frame)]
