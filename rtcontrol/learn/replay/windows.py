"""Replay that also gives the steps before each one, without storing any of them twice."""

from typing import NamedTuple

import torch
from torch import Tensor

from rtcontrol.learn.replay.lineage import Lineage
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.uniform import Replay, ReplayShape


class WindowBatch(NamedTuple):
    """A `Batch`, with what came before its two observations."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    discount: Tensor
    past: Tensor
    """(B, K − 1, obs + act + 1), oldest first: each step's x, its action and a 1. Padding is all zeros."""
    next_past: Tensor


class WindowReplay(Replay):
    def __init__(self, shape: ReplayShape, window: int) -> None:
        super().__init__(shape, more_bytes_a_step=8 * window)
        self._lineage = Lineage(self.capacity, window, self._device)

    def add(self, stream: int, transitions: Transitions) -> None:
        self._lineage.add(stream, self._added, transitions)
        super().add(stream, transitions)

    def sample(self, size: int, n_step: int, generator: torch.Generator) -> WindowBatch:
        rows = self.draw(size, generator)
        batch, last_rows = self._runs(rows, n_step)
        lines = torch.stack((self._lineage.of(rows)[:, :-1], self._lineage.of(last_rows)[:, 1:]))
        is_held = (lines >= self._device_oldest).view(-1, 1)
        earlier = lines.view(-1).maximum(self._device_oldest) % self.capacity
        x = self._observations.index_select(0, self._links.index_select(0, earlier)[:, 0])
        action = self._values.index_select(0, earlier)[:, 2:]
        steps = torch.cat((x, action, torch.ones_like(action[:, :1])), dim=1) * is_held
        past, next_past = steps.view(*lines.shape, -1)
        return WindowBatch(*batch, past, next_past)
