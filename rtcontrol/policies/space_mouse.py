"""A SpaceMouse, or anything else that gives a twist. Any motion of it takes over."""

import math
from collections.abc import Sequence

from rtcontrol.config.schema.episodes import TwistDevice


class SpaceMouse:
    def __init__(self, settings: TwistDevice, stale_seconds: float) -> None:
        self._settings = settings
        self._stale_seconds = stale_seconds
        self._axes = [0.0] * 6
        self._buttons = [0] * (1 + max(settings.choices.values(), default=0))
        self._twist_at = self._used_at = -math.inf
        self._pressed_at = [-math.inf] * len(self._buttons)
        self.problem: str | None = None

    def hear_twist(self, twist: Sequence[float], now: float) -> None:
        if not all(map(math.isfinite, twist)):
            self.problem = f"the twist on {self._settings.topic} has a NaN or an infinity"
            return
        self.problem = None
        shares = [value / self._settings.full_scale for value in twist]
        self._axes = [share if abs(share) > self._settings.dead_zone else 0.0 for share in shares]
        self._twist_at = now
        if any(self._axes):
            self._used_at = now

    def hear_buttons(self, buttons: Sequence[int], now: float) -> None:
        for button in self._settings.choices.values():
            if button < len(buttons) and buttons[button]:
                self._pressed_at[button] = self._used_at = now

    def is_in_use(self, now: float) -> bool:
        return now - self._used_at <= self._settings.linger_seconds

    def axes(self, now: float) -> list[float]:
        """Linear and then angular, where 1 is full deflection. One that has fallen silent is at rest."""
        return self._axes if now - self._twist_at <= self._stale_seconds else [0.0] * 6

    def buttons(self, now: float) -> list[int]:
        """The one that was pressed last, for as long as that counts as use. So no press falls between two ticks."""
        last = max(self._pressed_at)
        return [at == last and now - at <= self._settings.linger_seconds for at in self._pressed_at]
