"""What an algorithm keeps of the robots' steps."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor


class Transitions(NamedTuple):
    """n rows from one stream, in the order they happened. Each is one action, however long that lasted."""

    observation: np.ndarray
    """(n, obs) float32"""
    action: np.ndarray
    """(n, act) float32, in [-1, 1]"""
    reward: np.ndarray
    """(n,) float32: Σ γⁱrᵢ over the action's ticks"""
    next_observation: np.ndarray
    """(n, obs) float32"""
    terminated: np.ndarray
    """(n,) bool"""
    follows: np.ndarray
    """(n,) bool: the row continues the stream's previous one, whose next_observation is its observation."""
    periods: np.ndarray
    """(n,): k, how long the action lasted"""
    episode: np.ndarray
    """(n,): its number in the stream"""
    earned: np.ndarray
    """(n,): the episode's rewards before this row, undiscounted"""
    episode_return: np.ndarray
    """(n,): NaN, unless the row is its episode's last"""
    outcome: np.ndarray
    """(n,): an `Outcome`, where the row ends its episode"""
    by_person: np.ndarray
    """(n,) bool"""
    policy_version: np.ndarray
    """(n,)"""
    top_level: np.ndarray
    """(n,): the highest that the robot's curriculum had reached"""
    extras: np.ndarray
    """(n, act + 1) float32: what the policy said of its draw, or NaN"""
    frame: np.ndarray
    """(n, bytes) uint8: the observation's newest images, flat. Without a camera it has no columns."""
    next_frame: np.ndarray

    @classmethod
    def plain(cls, *first_six: np.ndarray) -> "Transitions":
        """Steps of one period each, of which nothing more is known."""
        count, size = first_six[1].shape
        zeros = np.zeros(count, np.int64)
        unknown = np.full((count, size + 1), np.nan, np.float32)
        columns: dict[str, np.ndarray] = dict.fromkeys(
            ("episode", "outcome", "policy_version", "top_level"), zeros
        )
        columns |= dict.fromkeys(("frame", "next_frame"), np.zeros((count, 0), np.uint8))
        columns |= {"periods": zeros + 1.0, "earned": zeros * 0.0, "by_person": zeros > 0}
        columns |= {"episode_return": unknown[:, 0], "extras": unknown}
        return cls(**dict(zip(cls._fields, first_six, strict=False)), **columns)

    def rows(self, index: Any) -> "Transitions":
        return Transitions(*(column[index] for column in self))

    def joined(self, later: "Transitions") -> "Transitions":
        return Transitions(*map(np.concatenate, zip(self, later, strict=True)))

    def discount(self, gamma: float) -> np.ndarray:
        """γᵏ(1 − d)"""
        return gamma**self.periods * ~self.terminated


class RowFilter:
    """Keeps some of each stream's rows. One that comes after a row that was left out follows nothing."""

    def __init__(self) -> None:
        self._kept_the_last: dict[int, bool] = {}

    def keep(self, stream: int, transitions: Transitions, wanted: np.ndarray) -> Transitions:
        after_a_kept_one = np.concatenate(([self._kept_the_last.get(stream, False)], wanted[:-1]))
        self._kept_the_last[stream] = bool(wanted[-1])
        return transitions._replace(follows=transitions.follows & after_a_kept_one).rows(wanted)


class Memory:
    """It is rebuilt at a resume by adding every stored step again, and then given its `state` back."""

    def add(self, stream: int, transitions: Transitions) -> None:
        raise NotImplementedError

    def updates_ready(self) -> float:
        """How many updates it can serve without more steps."""
        raise NotImplementedError

    def prepare(self, seed: int) -> None:
        """Work on the host before an update, outside its recording."""

    def published(self, version: int) -> None:
        """The present weights have gone out as this version."""

    def changed_by_updates(self) -> dict[str, Tensor]:
        return {}

    def state(self) -> dict[str, Tensor]:
        """What the steps alone would not bring back."""
        return {}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        pass

    def status(self) -> dict[str, int]:
        """For the run's summary."""
        return {}
