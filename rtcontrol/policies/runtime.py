"""A network that turns x into an action, whether from a file or from the learner."""

from typing import Any, Protocol

import numpy as np

from rtcontrol.config.values import Pixels, Vector32


class PolicyRuntime(Protocol):
    version: int
    """The learner's number for the weights in use, or 0 for a policy file."""
    extras: Vector32 | None
    """What it said of its last draw, in an array that the caller may keep."""

    def why_not_ready(self, now: float) -> str | None:
        """Why it should not act now, if it should not."""

    def reset(self) -> None:
        """Forget recurrent state: an episode begins."""

    def act(self, observation: Vector32, image: Pixels | None = None) -> Vector32:
        """The action, in an array that the caller may keep. `load_policy` wraps a file that gives a chunk."""

    def amend(self, action: Vector32) -> None:
        """This was done in place of its last action."""

    def warm(self) -> None:
        """Bring its code and weights into the processor's caches, and change nothing."""


class FixedPolicy:
    """The part that all policies read from a file share."""

    version = 0
    extras: Vector32 | None = None

    def why_not_ready(self, now: float) -> str | None:
        return None

    def amend(self, action: Vector32) -> None:
        pass

    def warm(self) -> None:
        pass


class NoPolicy(FixedPolicy):
    """For a recording of a person or of another controller, whose actions replace these."""

    def __init__(self, action_size: int) -> None:
        self._zeros = np.zeros(action_size, np.float32)

    def reset(self) -> None:
        pass

    def act(self, observation: Vector32, image: Pixels | None = None) -> Vector32:
        return self._zeros


def by_ticks(output: Any, action_size: int) -> Any:
    """A view of a network's output: one action as a vector, or a chunk with a row for each tick."""
    is_chunk = output.ndim > 1 and output.shape[-1] == action_size < output.size
    return output.reshape(-1, action_size) if is_chunk else output.reshape(-1)


def amend_past(past: Any, action: Vector32) -> None:
    """The newest step in a past ends with its action and a 1."""
    past[0, -1, -1 - len(action) : -1] = action
