"""The steps of successful episodes, for an algorithm to imitate."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rtcontrol.learn.memory import Transitions
from rtcontrol.learn.replay import write_ring
from rtcontrol.robot.spaces import Spaces


class Examples(NamedTuple):
    observation: Tensor
    action: Tensor
    return_to_go: Tensor
    """(B,): the discounted rewards from there to the episode's end"""
    exists: Tensor
    """(B,): 1, or 0 until there has been a success"""


class Successes:
    """An episode is a success if its task says so, or if its return reaches `least_return`."""

    def __init__(
        self, capacity: int, gamma: float, least_return: float | None, spaces: Spaces, device: torch.device
    ) -> None:
        self._gamma, self._least_return = gamma, np.inf if least_return is None else least_return
        self._widths = [spaces.observation_size, spaces.action_size, 1]
        self._table = torch.zeros(capacity, sum(self._widths), device=device)
        self._unfinished: dict[int, Transitions] = {}
        self._added = 0
        self._length = torch.zeros((), dtype=torch.int64, device=device)

    def add(self, stream: int, new: Transitions) -> None:
        steps = self._unfinished.pop(stream).joined(new) if stream in self._unfinished else new
        starts = np.flatnonzero(np.diff(steps.episode, prepend=-1))
        for last in np.flatnonzero(steps.success | (steps.episode_return >= self._least_return)):
            first = starts[np.searchsorted(starts, last, "right") - 1]
            self._keep(steps.rows(slice(first, last + 1)))
        if np.isnan(steps.episode_return[-1]):
            self._unfinished[stream] = steps.rows(
                slice(max(starts[-1], len(steps.reward) - len(self._table)), None)
            )

    def sample(self, size: int, generator: torch.Generator) -> Examples:
        draws = torch.randint(2**62, (size,), generator=generator, device=self._table.device)
        rows = self._table.index_select(0, draws % self._length.clamp(min=1))
        observation, action, returns = rows.split(self._widths, dim=1)
        return Examples(observation, action, returns.squeeze(1), (self._length > 0).float().expand(size))

    def _keep(self, episode: Transitions) -> None:
        episode = episode.rows(slice(-len(self._table), None))
        returns, discounts = np.append(episode.reward, 0.0), episode.discount(self._gamma)
        for row in reversed(range(len(discounts))):
            returns[row] += discounts[row] * returns[row + 1]
        write_ring(
            self._table, self._added, np.column_stack([episode.observation, episode.action, returns[:-1]])
        )
        self._added += len(discounts)
        self._length.fill_(min(self._added, len(self._table)))
