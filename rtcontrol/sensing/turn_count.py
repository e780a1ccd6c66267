"""Which turn an angle is on after its readings have leapt, so that it could not be followed across a wrap."""

import math

LEAP = math.pi / 2
"""In radians. A step of more may hide a wrap."""
_NOISE = 0.1
_SETTLING_SECONDS = 0.5


class Recount:
    """Judges each leap from the last place that was sure, and not from the reading before, which may be false."""

    def __init__(self, position: float, turns: float, seen_at: float, speed: float) -> None:
        """`turns` is what unwrapping added to that position. `speed` is how fast the joint may have moved unseen."""
        self.origin = position
        self._turns = turns
        self._seen_at = seen_at
        self._speed = speed
        self._landed = math.nan
        self._landed_at = seen_at
        self._is_back = False
        self.is_lost = False
        """Whether the latest leap may have ended on either of two turns."""

    def turns_after_leap(self, reported: float, now: float) -> float:
        straight = reported + self._turns - self.origin
        shortest = math.remainder(straight, math.tau)
        self._landed = reported
        self._landed_at = now
        self._is_back = abs(shortest) <= LEAP
        if self._turns:  # its driver is known to wrap
            self.is_lost = not self._is_back
        elif (
            abs(straight) > math.pi
        ):  # a wrap, only if it had the time for the short way and not for the long
            reach = _NOISE + self._speed * (now - self._seen_at)
            self.is_lost = not (self._is_back and abs(shortest) <= reach < abs(straight))
        else:
            self.is_lost = False
        return self._turns + (0.0 if self.is_lost else math.tau * round((shortest - straight) / math.tau))

    def is_over(self, reported: float, now: float) -> bool:
        """Whether the readings are sure again. One that never changes may be a driver's zero."""
        has_settled = self._is_back or now - self._landed_at > _SETTLING_SECONDS
        return has_settled and not self.is_lost and reported != self._landed
