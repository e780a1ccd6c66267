"""How far each error counts."""

from collections.abc import Callable

import numpy as np

from rtcontrol.config.values import Vector
from rtcontrol.identification.pieces import SHORT_SECONDS
from rtcontrol.identification.replay import Replay
from rtcontrol.identification.signals import Signals

_LEAST_OF_MOTION = 1e-3
_LEAST_OF_OTHERS = 0.5
"""No signal is trusted further than these shares allow. A joint that hardly moved would otherwise decide all."""


class Weighting:
    """Each signal is trusted as far as it is now predicted. Errors last, so half a second counts as one reading.

    A piece starts from a reading, which is a little wrong itself. A servo forgets that, but a free joint does not.
    So whatever a slightly different start would explain counts for less.
    """

    def __init__(self, signals: Signals, replay: Replay, simulate: Callable[[], np.ndarray]) -> None:
        self._measured = replay.measured
        self._rows = [np.flatnonzero(replay.owners == number) for number in range(len(replay.pieces))]
        self._starts: list[tuple[np.ndarray, Vector]] = []
        """For each piece: the patterns of error that its start can cause, and the share of each to take away."""
        errors = np.nan_to_num(simulate() - replay.measured)
        self._weights = _weights(signals, replay, errors)
        plain = self(errors + replay.measured)
        effects = []
        for place, size in replay.doubtful_starts(np.sqrt(np.mean(errors**2, axis=0))):
            own = replay.starts[:, place].copy()
            replay.starts[:, place] += size
            effects.append(self(simulate()) - plain)
            replay.starts[:, place] = own
        for rows in self._rows if effects else ():
            patterns, sizes, _ = np.linalg.svd(np.array([one[rows].ravel() for one in effects]).T, False)
            self._starts.append((patterns, 1 - 1 / np.sqrt(1 + sizes**2)))
        if effects:
            self._weights = _weights(signals, replay, self(errors + replay.measured) / self._weights)

    def __call__(self, simulated: np.ndarray) -> np.ndarray:
        """(readings, signals), with 0 where there is no reading."""
        errors = np.nan_to_num(simulated - self._measured) * self._weights
        for rows, (patterns, shares) in zip(self._rows, self._starts, strict=False):
            errors[rows] -= (patterns @ (shares * (errors[rows].ravel() @ patterns))).reshape(len(rows), -1)
        return errors


def _weights(signals: Signals, replay: Replay, errors: np.ndarray) -> Vector:
    motion = np.nan_to_num(replay.measured - replay.at_rest())
    variances = (errors**2).sum(0) / np.maximum(np.isfinite(replay.measured).sum(0), 1)
    variances *= max(1.0, len(errors) * SHORT_SECONDS / replay.seconds)
    for columns in map(signals.columns, signals.sources):
        least = _LEAST_OF_MOTION**2 * np.mean(motion[:, columns] ** 2) + 1e-18
        least += _LEAST_OF_OTHERS**2 * np.median(variances[columns])
        variances[columns] = np.maximum(variances[columns], least)
    return 1 / np.sqrt(variances)
