"""The statistics by which LeRobot's policies normalise a feature."""

import numpy as np

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLED_ROWS = 10_000


class Statistics:
    """Of rows that come in pieces. The quantiles are those of a random sample, so that memory is bounded."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        """`shape` is that of each statistic."""
        self._shape = shape
        self._random = np.random.default_rng(0)
        self._sample = np.empty((0, shape[0]))
        self._lots = np.empty(0)
        self._low = np.full(shape[0], np.inf)
        self._high = np.full(shape[0], -np.inf)
        self._mean = np.zeros(shape[0])
        self._squared_deviations = np.zeros(shape[0])
        self._rows = 0
        self._frames = 0

    def add(self, values: np.ndarray, frames: int) -> None:
        """`values` has a row for each frame or, for pictures, for each of some of their pixels."""
        values = values.reshape(len(values), -1).astype(float)
        self._low = np.minimum(self._low, values.min(0))
        self._high = np.maximum(self._high, values.max(0))
        share = len(values) / (self._rows + len(values))
        shift = values.mean(0) - self._mean
        self._squared_deviations += values.var(0) * len(values) + shift**2 * self._rows * share
        self._mean += shift * share
        self._rows += len(values)
        self._frames += frames

        lots = np.concatenate((self._lots, self._random.random(len(values))))
        drawn = np.argsort(lots)[:_SAMPLED_ROWS]
        self._lots = lots[drawn]
        self._sample = np.concatenate((self._sample, values))[drawn]

    def values(self) -> dict[str, list]:
        found = {
            "min": self._low,
            "max": self._high,
            "mean": self._mean,
            "std": np.sqrt(self._squared_deviations / self._rows),
        }
        found |= zip(_QUANTILES, np.quantile(self._sample, list(_QUANTILES.values()), axis=0), strict=True)
        return {name: value.reshape(self._shape).tolist() for name, value in found.items()} | {
            "count": [self._frames]
        }
