"""The steps of successful episodes, for an algorithm to imitate."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.control.step import Outcome
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.uniform import write_ring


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
        self._gamma = gamma
        self._least_return = np.inf if least_return is None else least_return
        self._widths = [spaces.observation_size, spaces.action_size, 1]
        self._table = torch.zeros(capacity, sum(self._widths), device=device)
        self._unfinished: dict[int, Transitions] = {}
        self._added = 0
        self._length = torch.zeros((), dtype=torch.int64, device=device)

    def add(self, stream: int, new: Transitions, shown: bool = False) -> None:
        """Demonstrations are `shown`: all but their failures count. So do a person's steps in any episode."""
        steps = self._unfinished.pop(stream).joined(new) if stream in self._unfinished else new
        starts = np.flatnonzero(np.diff(steps.episode, prepend=-1))
        for first, stop in zip(starts, [*starts[1:], len(steps.reward)], strict=True):
            episode = steps.rows(slice(max(first, stop - len(self._table)), stop))
            outcome = episode.outcome[-1]
            total = episode.episode_return[-1]
            if stop == len(steps.reward) and np.isnan(total):
                self._unfinished[stream] = episode
            elif outcome != Outcome.FAILURE:
                self._keep(
                    episode,
                    episode.by_person | (shown or outcome == Outcome.SUCCESS or total >= self._least_return),
                )

    def sample(self, size: int, generator: torch.Generator) -> Examples:
        draws = torch.randint(2**62, (size,), generator=generator, device=self._table.device)
        rows = self._table.index_select(0, draws % self._length.clamp(min=1))
        observation, action, returns = rows.split(self._widths, dim=1)
        return Examples(observation, action, returns.squeeze(1), (self._length > 0).float().expand(size))

    def _keep(self, episode: Transitions, wanted: np.ndarray) -> None:
        if not wanted.any():
            return
        returns = np.append(episode.reward, 0.0)
        discounts = episode.discount(self._gamma)
        for row in reversed(range(len(discounts))):
            returns[row] += discounts[row] * returns[row + 1]
        rows = np.column_stack([episode.observation, episode.action, returns[:-1]])[wanted]
        write_ring(self._table, self._added, rows)
        self._added += len(rows)
        self._length.fill_(min(self._added, len(self._table)))
