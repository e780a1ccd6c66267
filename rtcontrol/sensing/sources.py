"""What a term reads, before its offset and scale."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rtcontrol.config.values import Vector32

Source = Callable[[list[float], Vector32, int], Sequence[float]]
"""(readings, the previous action, ticks since the episode began) → a term's values before offset and scale.

They are plain floats: on a handful of values, each numpy call costs more than the arithmetic that it saves.
"""


class Values(NamedTuple):
    size: int
    begin: Callable[[], Source]
    """Makes the source for one episode, which may remember what it has seen."""
    joints: list[str] | None = None
    """Those that the values belong to, if there is one value for each."""

    def converted(self, function: Callable[[Sequence[float]], Sequence[float]], size: int) -> "Values":
        def begin() -> Source:
            source = self.begin()
            return lambda readings, action, ticks: function(source(readings, action, ticks))

        return Values(size, begin)


def without_memory(size: int, source: Source, joints: list[str] | None = None) -> Values:
    return Values(size, lambda: source, joints)
