"""Latency percentiles in constant memory."""

import math
from collections import Counter

_BINS_PER_E = 50  # each bin is 2% wider than the last


class LatencyHistogram:
    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self._max_us = 0.0

    def add(self, seconds: float) -> None:
        microseconds = max(seconds * 1e6, 1.0)
        self._counts[round(math.log(microseconds) * _BINS_PER_E)] += 1
        if microseconds > self._max_us:
            self._max_us = microseconds

    def summary(self) -> dict[str, float]:
        """`p50`, `p99` and `max`, in microseconds."""
        total = self._counts.total()
        seen = 0
        found = {"p50": 0.0, "p99": 0.0, "max": round(self._max_us, 1)}
        for index in sorted(self._counts):
            seen += self._counts[index]
            for name, share in (("p50", 0.5), ("p99", 0.99)):
                if not found[name] and seen >= share * total:
                    found[name] = round(min(math.exp(index / _BINS_PER_E), self._max_us), 1)
        return found

    def counts(self) -> dict[str, int]:
        """By microseconds, in bins of about a tenth."""
        merged: Counter[int] = Counter()
        for index, count in self._counts.items():
            merged[(index + 2) // 5] += count
        return {f"{math.exp(5 * index / _BINS_PER_E):.4g}": merged[index] for index in sorted(merged)}
