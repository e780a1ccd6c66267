"""On-policy memory: steps wait until there are enough for a round, serve that one round, and are gone."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.replay.memory import Memory, RowFilter, Transitions

_FEWEST_KEPT = 4096


class RolloutSettings(AlgorithmSettings):
    rollout_steps: int = Field(default=512, ge=2, le=1_000_000)
    epochs: int = Field(default=10, ge=1, le=100)
    gae_lambda: float = Field(default=0.95, ge=0, le=1)
    max_policy_lag: int = Field(default=1, ge=0, le=100)
    """How many rounds may have begun since a step's weights went out, for the step to be learned."""


class RolloutBatch(NamedTuple):
    observation: Tensor
    action: Tensor
    next_observation: Tensor
    draw: Tensor
    """(B, act): the action before tanh"""
    log_prob: Tensor
    """(B,): of the draw, as the robot recorded it"""
    advantage: Tensor
    """(B,): standardised over the round"""
    value_target: Tensor
    """(B,)"""


def advantages(errors: np.ndarray, decay: np.ndarray, follows: np.ndarray) -> np.ndarray:
    """GAE: Aₜ = δₜ + γᵏλ·Aₜ₊₁, for as long as one row follows another."""
    sums = errors.tolist()
    factors = (decay[:-1] * follows[1:]).tolist()
    for row in reversed(range(len(factors))):
        sums[row] += factors[row] * sums[row + 1]
    return np.array(sums)


class Rollouts(Memory):
    def __init__(
        self,
        settings: RolloutSettings,
        spaces: Spaces,
        device: torch.device,
        value: Callable[[Tensor], Tensor],
    ) -> None:
        self._settings = settings
        self._device = device
        self._value = value
        self._size = size = settings.rollout_steps
        x = (size, spaces.observation_size)
        a = (size, spaces.action_size)
        self._round = RolloutBatch(
            *(torch.zeros(shape, device=device) for shape in (x, a, x, a, *[(size,)] * 3))
        )
        self._rows = torch.zeros(settings.batch_size, dtype=torch.int64, device=device)
        self._updates_in_a_round = -(-settings.epochs * size // settings.batch_size)
        self._row_filter = RowFilter()
        self._batches: deque[Tensor] = deque()
        self._waiting: Transitions | None = None
        self._tags = np.empty((0, 2), np.int64)
        """For each waiting row, its number among all that came, and its stream."""
        self._added = self._learned = self._version = 0
        self._versions_before_rounds: deque[int] = deque(maxlen=settings.max_policy_lag + 1)

    def add(self, stream: int, transitions: Transitions) -> None:
        # A person's action, or a random one, has no probability to take a ratio against.
        transitions = self._row_filter.keep(stream, transitions, np.isfinite(transitions.extras).all(axis=1))
        count = len(transitions.reward)
        tags = np.column_stack([np.arange(self._added, self._added + count), np.full(count, stream)])
        self._waiting = transitions if self._waiting is None else self._waiting.joined(transitions)
        self._tags = np.concatenate([self._tags, tags])
        self._added = self._added + count
        # Any more would have grown too old by their turn.
        self._drop(before=self._added - max(_FEWEST_KEPT, (self._settings.max_policy_lag + 2) * self._size))

    def updates_ready(self) -> float:
        return len(self._batches) or self._updates_in_a_round * (len(self._tags) >= self._size)

    def prepare(self, seed: int) -> None:
        if not self._batches:
            self._begin_round(np.random.default_rng(seed))
        self._rows.copy_(self._batches.popleft())

    def sample(self) -> RolloutBatch:
        return RolloutBatch(*(column.index_select(0, self._rows) for column in self._round))

    def published(self, version: int) -> None:
        self._version = version

    def state(self) -> dict[str, Tensor]:
        """A round under way is not in it: what is left of that is given up at a resume."""
        first_waiting = int(self._tags[0, 0]) if len(self._tags) else self._added
        counters = {"first_waiting": first_waiting, "learned": self._learned, "version": self._version}
        values = counters | {"versions_before_rounds": list(self._versions_before_rounds)}
        return {name: torch.tensor(value, dtype=torch.int64) for name, value in values.items()}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        if "learned" in state:
            self._learned = int(state["learned"])
            self._version = int(state["version"])
            self._batches.clear()
            self._versions_before_rounds.clear()
            self._versions_before_rounds.extend(state["versions_before_rounds"].tolist())
            self._drop(before=int(state["first_waiting"]))

    def status(self) -> dict[str, int]:
        return {"dropped_steps": max(0, self._added - self._learned - len(self._tags))}

    def _drop(self, before: int) -> None:
        """The rows numbered below `before`, and those of old weights."""
        if self._waiting is not None:
            versions = self._versions_before_rounds
            too_old = versions[0] if len(versions) == versions.maxlen else -1
            kept = (self._tags[:, 0] >= before) & (self._waiting.policy_version > too_old)
            self._waiting = self._waiting.rows(kept)
            self._tags = self._tags[kept]

    @torch.no_grad()
    def _begin_round(self, random: np.random.Generator) -> None:
        assert self._waiting is not None
        settings = self._settings
        size = self._size
        tags = self._tags[: self._size]
        order = np.argsort(tags[:, 1], kind="stable")
        steps = self._waiting.rows(order)
        follows = steps.follows & (np.diff(tags[order, 1], prepend=-1) == 0)
        self._learned += size
        self._versions_before_rounds.append(self._version)
        self._drop(before=tags[-1, 0] + 1)

        def fill(column: Tensor, values: np.ndarray) -> Tensor:
            return column.copy_(torch.from_numpy(values))

        value = self._value(fill(self._round.observation, steps.observation)).double().cpu().numpy()
        next_value = self._value(fill(self._round.next_observation, steps.next_observation)).cpu().numpy()
        discount = steps.discount(settings.gamma)
        errors = settings.reward_scale * steps.reward + discount * next_value - value
        advantage = advantages(errors, settings.gae_lambda * discount, follows)
        fill(self._round.action, steps.action)
        fill(self._round.draw, steps.extras[:, :-1])
        fill(self._round.log_prob, steps.extras[:, -1])
        fill(self._round.advantage, (advantage - advantage.mean()) / (advantage.std() + 1e-12))
        fill(self._round.value_target, value + advantage)

        rows = np.concatenate([random.permutation(size) for _ in range(settings.epochs)])
        batches = np.resize(rows, (self._updates_in_a_round, settings.batch_size))
        self._batches.extend(torch.from_numpy(batches).to(self._device))
