"""Prioritised replay (Schaul et al. 2016): a transition is drawn in proportion to a power of its last TD error."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from rtcontrol.learn.distributed import ranks
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.successes import Examples
from rtcontrol.learn.replay.sum_tree import SumTree
from rtcontrol.learn.replay.uniform import Replay, ReplayShape, write_ring

_LOWEST_ERROR = 1e-3
_MOST_SET_AT_ONCE = 65_536


class RankedBatch(NamedTuple):
    """A `Batch`, with where it came from."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    discount: Tensor
    rows: Tensor
    weight: Tensor
    """(B,): what undoes the bias of the draw, at most 1"""
    earned: Tensor
    """(B,): the episode's rewards before the run"""
    examples: Examples | None = None
    """What to imitate."""


class PrioritizedReplay(Replay):
    """With an `exponent` of 0 it draws uniformly, and keeps no priorities."""

    def __init__(self, shape: ReplayShape, exponent: float) -> None:
        super().__init__(shape, more_bytes_a_step=9)
        capacity = shape.capacity
        device = shape.device
        self._exponent = exponent
        self._tree = SumTree(capacity, device) if exponent else None
        self._highest = torch.ones((), device=device)
        """What a new transition gets, so that it is soon drawn."""
        self._earned = torch.empty(capacity, device=device)

    def add(self, stream: int, transitions: Transitions) -> None:
        oldest = self._oldest
        added = self._added
        super().add(stream, transitions)
        first = max(added, self._oldest)
        write_ring(self._earned, first, transitions.earned[first - added :])
        self._set(range(oldest, min(added, self._oldest)), torch.zeros_like(self._highest))
        self._set(range(first, self._added), self._highest)

    def sample_ranked(
        self, size: int, n_step: int, correction: float, generator: torch.Generator
    ) -> RankedBatch:
        if self._tree is None:
            rows = self.draw(size, generator)
            weight = torch.ones(size, device=self._device)
        else:
            rows = self._tree.draw(size, generator)
            priorities = self._tree.weights.index_select(0, rows)
            weight = (priorities.min() / priorities) ** correction
        return RankedBatch(*self.gather(rows, n_step), rows, weight, self._earned.index_select(0, rows))

    def rank(self, rows: Tensor, errors: Tensor) -> None:
        if self._tree is None:
            return
        rows, errors = ranks.gathered(rows), ranks.gathered(errors)
        if ranks.own() == 0:
            # A learner that has diverged must live to say so, and a NaN would send a draw off the tree.
            priorities = (errors.abs().nan_to_num(1.0, 1.0) + _LOWEST_ERROR) ** self._exponent
            self._tree.set(rows, priorities)
            torch.maximum(self._highest, priorities.max(), out=self._highest)

    def changed_by_updates(self) -> dict[str, Tensor]:
        levels = self._tree.levels if self._tree else []
        return {f"priorities {depth}": level for depth, level in enumerate([self._highest, *levels])}

    def state(self) -> dict[str, Tensor]:
        if self._tree is None:
            return {}
        priorities = self._tree.weights[self._rows(range(self._oldest, self._added))]
        return {"priorities": priorities, "highest": self._highest, "oldest": torch.tensor(self._oldest)}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        if "priorities" not in state:
            return
        self._highest.copy_(state["highest"])
        self._set(range(self._oldest, self._added), self._highest)
        oldest = int(state["oldest"])
        both = range(max(oldest, self._oldest), min(oldest + len(state["priorities"]), self._added))
        if both:
            self._set(both, state["priorities"][both.start - oldest : both.stop - oldest].to(self._device))

    def _rows(self, numbers: range) -> Tensor:
        return torch.arange(numbers.start, numbers.stop, device=self._device) % self.capacity

    def _set(self, numbers: range, priorities: Tensor) -> None:
        if self._tree and numbers:
            pieces = (
                part.split(_MOST_SET_AT_ONCE)
                for part in (self._rows(numbers), priorities.expand(len(numbers)))
            )
            for rows, values in zip(*pieces, strict=True):
                self._tree.set(rows, values)
