"""Taking some values of a list. In a tick, and above all with cold caches, lists cost far less than numpy."""

from collections.abc import Callable, Sequence
from operator import itemgetter

Picker = Callable[[Sequence[float]], Sequence[float]]


def picker(places: Sequence[int]) -> Picker:
    if len(places) > 1:
        return itemgetter(*places)
    # With one place, `itemgetter` would return the value itself, and it refuses none.
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
