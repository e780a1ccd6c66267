"""What a fit needs of any log."""

from dataclasses import dataclass

import numpy as np

from rtcontrol.config.values import Vector

LONGEST_TAKE_SECONDS = 120
"""Longer motion is split, so that reading can stop early."""


@dataclass(frozen=True)
class Take:
    """Motion without a break. Times are in seconds, on any one clock."""

    source: str
    times: Vector
    readings: np.ndarray
    """(times, the robot's readings), with NaN for what was not logged."""
    command_times: Vector
    commands: np.ndarray
    """(command times, the robot's command). Each stands until the next."""
    down: dict[str, Vector]
    """By sensor: the mean direction of gravity in its frame, where that was logged."""

    @property
    def seconds(self) -> float:
        return float(self.times[-1] - self.times[0])
