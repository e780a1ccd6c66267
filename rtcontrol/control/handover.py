"""The change from one mode's target and gains to the next mode's, without a jump."""

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.config.values import Vector


class Handover:
    """It counts ticks and not seconds, so a tick that is late is never a larger step."""

    def __init__(self, actions: ActionMap, target: Vector, gains: Vector | None, ticks: int) -> None:
        """`target` and `gains` are the last mode's last. Without `gains`, the new ones apply at once."""
        self._target = target
        self._gains = gains
        self._choices = actions.places(lambda part: bool(part.choices))
        self._ticks = max(1, ticks)
        self._done = 0

    @property
    def is_over(self) -> bool:
        return self._done >= self._ticks

    def start_over(self, target: Vector, gains: Vector | None, least_ticks: int) -> None:
        """From these, and in no less time than it had at first."""
        self._target = target
        self._gains = gains
        self._ticks = max(self._ticks, least_ticks)
        self._done = 0

    def postpone(self, ticks: int) -> None:
        """Keep the last mode's command while a delayed policy's first action is on its way."""
        self._done -= ticks

    def blend(self, target: Vector, gains: Vector | None) -> tuple[Vector, Vector | None]:
        """Part of the way to these. Choices change only at the end."""
        self._done += 1
        if self.is_over:
            return target, gains
        shares = np.full(len(target), max(0, self._done) / self._ticks)
        if gains is not None and self._gains is not None:
            gains = self._gains + shares[0] * (gains - self._gains)
        shares[self._choices] = 0.0
        return self._target + shares * (target - self._target), gains
