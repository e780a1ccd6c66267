"""Replay memory: preallocated on the learner's device, with each observation stored once.

There are two rings. One holds observations. The other holds transitions, each of which points at its two
observations and at the transition that continues it. That link points forward in time and the oldest rows are
overwritten first, so it can never lead to a row that has been replaced.
"""

import math
import os
from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.errors import UserError
from rtcontrol.learn.replay.memory import Memory, Transitions

# How far back, in stored observations, a transition may point. A stream that stays silent for longer has its
# last observation stored again, which keeps the two rings ageing together.
_REACH = 4096
_SHARE_OF_MEMORY = 0.8
_EARLIEST_OF = 12
_OLDEST_AGE = 255
"""All later steps of an episode count as alike, or in an endless one the oldest steps would be the early ones."""


class ReplayShape(NamedTuple):
    capacity: int
    gamma: float
    spaces: Spaces
    device: torch.device
    budget_gb: float | None = None


class Batch(NamedTuple):
    """B runs of up to n_step transitions, which last k periods in all."""

    observation: Tensor
    """(B, obs)"""
    action: Tensor
    """(B, act)"""
    reward: Tensor
    """(B,): Σ γⁱrᵢ over the run"""
    next_observation: Tensor
    """(B, obs): after the run's last step"""
    discount: Tensor
    """(B,): γᵏ(1 − d)"""


class _Tail(NamedTuple):
    """A stream's newest transition and its next observation, each numbered from the first ever added."""

    transition: int
    observation: int
    episode: int
    age: int
    """How many steps of its episode came before it."""


class Replay(Memory):
    """Holds the newest `capacity` transitions.

    Each unbroken run needs one observation more than it has steps. There is room for runs of 16 steps on
    average; with shorter ones a large replay holds fewer transitions, down to half of `capacity`.
    """

    def __init__(self, shape: ReplayShape, more_bytes_a_step: int = 0, frame_bytes: int = 0) -> None:
        """The bytes are what a subclass will allocate, for each transition and for each observation."""
        capacity, self._gamma, spaces, device, budget_gb = shape
        self.capacity = capacity
        self._device = device
        self._reach = min(_REACH, 2 + capacity // 32) if frame_bytes else _REACH  # frames are dear
        self._slots = capacity + capacity // 16 + 2 * self._reach
        self.bytes = self._slots * (4 * spaces.observation_size + frame_bytes)
        self.bytes += capacity * (4 * spaces.action_size + 41 + more_bytes_a_step)
        budget = _SHARE_OF_MEMORY * _memory_bytes(device) if budget_gb is None else budget_gb * 1e9
        if self.bytes > budget:
            raise UserError(
                f"algo.replay_size: {capacity:,} steps need {self.bytes / 1e9:,.1f} GB on device '{device}', and "
                f"algo.max_replay_gb allows {budget / 1e9:,.1f}. Lower it with --set algo.replay_size=N, "
                "or raise algo.max_replay_gb. Data is held whole, whatever the size"
            )
        try:
            self._observations = torch.empty(self._slots, spaces.observation_size, device=device)
            # Columns: reward, γᵏ(1 − d), then the action.
            self._values = torch.empty(capacity, 2 + spaces.action_size, device=device)
            # Columns: the observation's slot, the next observation's slot, the following row or else itself.
            self._links = torch.empty(capacity, 3, dtype=torch.int64, device=device)
            self._ages = torch.empty(capacity, dtype=torch.uint8, device=device)
            self._next_observation_numbers = np.empty(capacity, np.int64)
        except (RuntimeError, MemoryError):
            raise UserError(
                f"algo.replay_size: device '{device}' has no {self.bytes / 1e9:,.1f} GB free for {capacity:,} steps. "
                "Lower it with --set algo.replay_size=N"
            ) from None
        self._added = self._oldest = self._stored_observations = 0
        self._tails: dict[int, _Tail] = {}
        # Sampling reads the bounds from the device, so that a captured update sees them change.
        self._device_oldest = torch.zeros((), dtype=torch.int64, device=device)
        self._device_length = torch.zeros((), dtype=torch.int64, device=device)

    def __len__(self) -> int:
        return self._added - self._oldest

    @property
    def length(self) -> Tensor:
        """`len`, as a recorded update can follow it."""
        return self._device_length

    def updates_ready(self) -> float:
        return math.inf if len(self) else 0

    def add(self, stream: int, transitions: Transitions) -> None:
        """The result depends on the order of the rows alone, not on how they are split between calls."""
        piece = min(self.capacity, self._slots // 2)  # so that no piece wraps around onto itself
        for start in range(0, len(transitions.reward), piece):
            self._append(stream, transitions.rows(slice(start, start + piece)))
            self._forget_overwritten()
        self._device_oldest.fill_(self._oldest)
        self._device_length.fill_(len(self))

    def sample(self, size: int, n_step: int, generator: torch.Generator) -> Any:
        return self.gather(self.draw(size, generator), n_step)

    def draw(self, size: int, generator: torch.Generator) -> Tensor:
        """Rows, uniformly and with replacement."""
        draws = torch.randint(2**62, (size,), generator=generator, device=self._device)
        return (draws % self._device_length + self._device_oldest) % self.capacity

    def draw_early(self, size: int, generator: torch.Generator) -> Tensor:
        """Rows near the starts of their episodes: each is the earliest of several uniform ones."""
        rows = self.draw(size * _EARLIEST_OF, generator)
        earliest = self._ages.index_select(0, rows).view(size, _EARLIEST_OF).argmin(1, keepdim=True)
        return rows.view(size, _EARLIEST_OF).gather(1, earliest).view(size)

    def gather(self, rows: Tensor, n_step: int) -> Batch:
        """The runs that start at these rows. One is cut short where no stored row continues it."""
        return self._runs(rows, n_step)[0]

    def following(self, rows: Tensor) -> Tensor:
        """The row that continues each, or else the row itself."""
        return self._links[:, 2].index_select(0, rows)

    def outcomes(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's reward, and its γᵏ(1 − d)."""
        values = self._values.index_select(0, rows)
        return values[:, 0], values[:, 1]

    def _runs(self, rows: Tensor, n_step: int) -> tuple[Batch, Tensor]:
        """The batch, and each run's last row."""
        first_links = links = self._links.index_select(0, rows)
        values = self._values.index_select(0, rows)
        reward, discount = values[:, 0], values[:, 1]
        for _ in range(n_step - 1):
            goes_on = links[:, 2] != rows
            rows = links[:, 2]
            links = self._links.index_select(0, rows)
            later = self._values.index_select(0, rows)
            reward = torch.where(goes_on, reward + discount * later[:, 0], reward)
            discount = torch.where(goes_on, discount * later[:, 1], discount)
        x, next_x = (self._observations.index_select(0, slots) for slots in (first_links[:, 0], links[:, 1]))
        return Batch(x, values[:, 2:], reward, next_x, discount), rows

    def _append(self, stream: int, new: Transitions) -> None:
        tail = self._tails.pop(stream, None)
        ages = _ages(new, tail)
        if tail is not None and (not new.follows[0] or tail.transition < self._oldest):
            tail = None
        follows = new.follows.astype(bool)
        follows[1:] &= ~new.terminated[:-1]
        follows[0] = tail is not None

        shares = follows.copy()  # rows whose observation is stored already
        shares[0] = tail is not None and self._stored_observations - tail.observation < self._reach
        next_numbers = self._stored_observations + np.cumsum(2 - shares) - 1
        numbers = next_numbers - 1
        if tail is not None and shares[0]:
            numbers[0] = tail.observation
        stored = self._stored_observations
        for ring, before, after in self._rings(new):
            arranged = np.empty((next_numbers[-1] + 1 - stored, before.shape[1]), before.dtype)
            arranged[next_numbers - stored] = after
            arranged[numbers[~shares] - stored] = before[~shares]
            write_ring(ring, stored, arranged)

        rows = np.arange(self._added, self._added + len(follows)) % self.capacity
        following = rows.copy()
        following[:-1] = np.where(follows[1:], rows[1:], rows[:-1])
        if tail is not None:
            self._links[tail.transition % self.capacity, 2] = int(rows[0])
        links = np.column_stack([numbers % self._slots, next_numbers % self._slots, following])
        write_ring(self._links, self._added, links)
        write_ring(
            self._values, self._added, np.column_stack([new.reward, new.discount(self._gamma), new.action])
        )
        write_ring(self._ages, self._added, ages.clip(max=_OLDEST_AGE))
        self._next_observation_numbers[rows] = next_numbers

        self._added += len(rows)
        self._stored_observations = int(next_numbers[-1]) + 1
        if not new.terminated[-1]:
            self._tails[stream] = _Tail(
                self._added - 1, self._stored_observations - 1, new.episode[-1], ages[-1]
            )

    def _rings(self, new: Transitions) -> list[tuple[Tensor, np.ndarray, np.ndarray]]:
        """Each ring that has a slot for each observation, with its columns before and after a transition."""
        return [(self._observations, new.observation, new.next_observation)]

    def _forget_overwritten(self) -> None:
        candidates = range(max(self._oldest, self._added - self.capacity), self._added)
        first_safe = self._stored_observations - self._slots + self._reach
        numbers = self._next_observation_numbers
        self._oldest = candidates[
            bisect_left(candidates, first_safe, key=lambda i: numbers[i % self.capacity])
        ]
        while self._tails:
            stream = next(iter(self._tails))  # the one that has been silent longest
            if self._tails[stream].transition >= self._oldest:
                break
            del self._tails[stream]


def _ages(new: Transitions, tail: _Tail | None) -> np.ndarray:
    """For each row, how many steps of its episode came before it."""
    places = np.arange(len(new.episode))
    begins = np.concatenate(([True], (np.diff(new.episode) != 0) | new.terminated[:-1]))
    starts = np.maximum.accumulate(places * begins)
    if tail is not None and tail.episode == new.episode[0]:
        starts[starts == 0] = -1 - tail.age
    return places - starts


def room_for(steps: int, spaces: Spaces) -> int:
    """A capacity that holds them all, however short their episodes. Frames are too dear for that margin."""
    return steps + (steps // 10 if spaces.frame else steps)


def write_ring(ring: Tensor, number: int, rows: np.ndarray) -> None:
    """Store rows that are numbered from `number` on."""
    start = number % len(ring)
    fitting = min(len(rows), len(ring) - start)
    ring[start : start + fitting] = torch.from_numpy(rows[:fitting])
    if fitting < len(rows):
        ring[: len(rows) - fitting] = torch.from_numpy(rows[fitting:])


def _memory_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    # Linux and macOS promise any amount and kill the process hours later. Windows refuses at allocation.
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return float("inf")
