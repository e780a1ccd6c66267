"""All that an algorithm needs to know of a robot."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ActionCopy:
    """A place where x holds the newest action a: x[start : start + len(a)] = clip(scale * a, ±clip)."""

    start: int
    scale: tuple[float, ...]
    clip: float | None = None


@dataclass(frozen=True)
class Spaces:
    observation_size: int
    """The length of x: the observation terms, then the past actions, then the last command if it is read."""
    action_size: int
    delay: int
    rate_hz: float
    action_copies: tuple[ActionCopy, ...] = ()
    """Where step t's action appears in xₜ₊₁."""
    choices: tuple[int, ...] = ()
    """The sizes of the one-hot groups that an action ends with."""
    holds_actions: bool = False
    """Whether an action may last for several ticks."""

    @property
    def continuous_size(self) -> int:
        return self.action_size - sum(self.choices)
