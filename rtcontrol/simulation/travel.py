"""How a mobile robot's base moved in one episode, and whether it fell."""

import numpy as np

from rtcontrol.simulation.base_state import BaseState

_FALLEN_TILT = 1.0
_FALLEN_SHARE_OF_HEIGHT = 0.5
_SHORTEST_LEGS = 0.05
"""A base that starts lower than this, as one on wheels does, has no height to lose."""
_LONGEST_STUNT_SECONDS = 0.5
"""A flip or a tucked jump is over sooner."""


class Travel:
    def __init__(self, period: float) -> None:
        self._period = period
        self._first: BaseState | None = None
        self._twists = np.zeros(3)
        self.ticks = 0
        self._down_since: float | None = None
        self._fell_at: float | None = None

    def add(self, state: BaseState) -> None:
        """Call it once a period."""
        self._first = self._first or state
        self._twists += state.twist
        self.ticks += 1
        now = self.ticks * self._period
        if not _is_down(state, self._first):
            self._down_since = None
        elif self._down_since is None:
            self._down_since = now
        elif self._fell_at is None and now - self._down_since >= _LONGEST_STUNT_SECONDS:
            self._fell_at = self._down_since

    def tipped_over(self) -> None:
        """A limit on the tilt has ended the episode, perhaps before the base was down."""
        self._down_since = self._down_since or self.ticks * self._period

    @property
    def twist(self) -> list[float]:
        """The mean."""
        return [total / max(1, self.ticks) for total in self._twists.tolist()]

    @property
    def fell_at(self) -> float | None:
        """When it went down, in seconds, to stay down for longer than a stunt takes or until the end."""
        return self._fell_at or self._down_since


def _is_down(state: BaseState, first: BaseState) -> bool:
    has_sunk = first.height > _SHORTEST_LEGS and state.height < _FALLEN_SHARE_OF_HEIGHT * first.height
    return has_sunk or state.tilt > first.tilt + _FALLEN_TILT
