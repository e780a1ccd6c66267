"""Which of a task's levels each episode is played at."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from rtcontrol.config.schema import episodes as spec


class Curriculum:
    """Training draws level i with weight (i + 1)² among those it has reached. Anything else takes them in turn."""

    def __init__(
        self, levels: Sequence[str], settings: spec.Curriculum, training: bool, top: int, seed: int
    ) -> None:
        self._count = max(1, len(levels))
        self._settings = settings
        self._fixed = None if settings.level is None else levels.index(settings.level)
        self._adapts = training and self._fixed is None
        self._random = np.random.default_rng([seed, 2])
        self._recent: deque[bool] = deque(maxlen=settings.episodes)
        """Outcomes at the top level."""
        self.top = (
            min(top, self._count - 1)
            if self._adapts
            else self._count - 1
            if self._fixed is None
            else self._fixed
        )
        """The highest level reached."""
        self.level = self._draw() if self._adapts else self._fixed or 0

    def end_episode(self, success: bool | None) -> None:
        """`success` is None for an episode that a fault cut short."""
        if not self._adapts:
            self.level = (self.level + 1) % self._count if self._fixed is None else self._fixed
            return
        if success is not None and self.level == self.top < self._count - 1:
            self._recent.append(success)
            episodes = self._settings.episodes
            if len(self._recent) == episodes and sum(self._recent) / episodes > self._settings.promote_above:
                self.top += 1
                self._recent.clear()
        self.level = self._draw()

    def _draw(self) -> int:
        weights = np.arange(1, self.top + 2) ** 2
        return int(self._random.choice(len(weights), p=weights / weights.sum())) if self.top else 0
