"""All that an algorithm needs to know of a robot."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ActionCopy:
    """A place where x holds a past action a: x[start : start + len(a)] = clip(scale * a, ±clip)."""

    start: int
    scale: tuple[float, ...]
    clip: float | None = None
    age: int = 0
    """How many newer actions there are."""
    bounds: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """The lowest and the highest values, in place of a `clip` that is the same for all."""


@dataclass(frozen=True)
class BaseSpaces:
    """Of a robot whose x ends with the action of a base policy. The limits are for continuous values."""

    bound: tuple[float, ...]
    """The most that a correction may add or take away."""
    low: tuple[float, ...]
    high: tuple[float, ...]
    """The action's clip."""
    hidden: tuple[int, ...] = ()
    """The places in x that only the base reads."""


@dataclass(frozen=True)
class Spaces:
    observation_size: int
    """The length of x: the observation terms, then the past actions, then the last command if it is read."""
    action_size: int
    delay: int
    rate_hz: float
    action_copies: tuple[ActionCopy, ...] = ()
    """Where the actions of step t and before appear in xₜ₊₁."""
    choices: tuple[int, ...] = ()
    """The sizes of the one-hot groups that an action ends with."""
    holds_actions: bool = False
    """Whether an action may last for several ticks."""
    frame: tuple[int, int, int] | None = None
    """The channels, height and width of one tick's images, if there is a camera."""
    frames: int = 1
    lag: int = 0
    """Steps beyond `delay` in which, thanks to latency, a new action cannot reach a reward or a sensor."""
    base: BaseSpaces | None = None

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """Of what a policy sees: the last frames, oldest first, stacked as channels."""
        return self.frame and (self.frames * self.frame[0], self.frame[1], self.frame[2])

    @property
    def continuous_size(self) -> int:
        return self.action_size - sum(self.choices)

    @property
    def correction_bound(self) -> tuple[float, ...]:
        """For each value of an action. A correction leaves the base's choices as they are."""
        assert self.base
        return self.base.bound + (0.0,) * sum(self.choices)
