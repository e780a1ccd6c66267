"""What there is to plot of each step, in memory that the policy node shares with the monitor."""

import math
from pathlib import Path
from typing import NamedTuple

from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Outcome
from rtcontrol.launcher.shared_memory import open_shared

_ROWS = 1024


class Row(NamedTuple):
    reward: float
    episode_return: float
    """NaN, unless the step ends a whole episode."""
    policy_version: float


class PlotRing:
    """The writer never waits: a reader that falls behind loses the oldest rows."""

    def __init__(self, path: Path) -> None:
        numbers = open_shared(path, 8 * (2 + _ROWS * len(Row._fields))).cast("d")
        self.is_watched = numbers[:1]
        """The monitor sets its one item while a topic has a subscriber. Only then are rows written."""
        self._written = numbers[1:2]
        self._rows = numbers[2:]
        self._read = 0
        self._last_step = 0

    def put(self, recorder: Recorder, policy_version: int) -> None:
        """The recorder's newest step, unless that has been put before."""
        step = recorder.newest
        if step is None or recorder.steps == self._last_step:
            return
        self._last_step = recorder.steps
        ends = (step.terminated or step.truncated) and step.outcome is not Outcome.CUT
        start = self._start(int(self._written[0]))
        self._rows[start] = float(step.reward)
        self._rows[start + 1] = float(recorder.last_return) if ends else math.nan
        self._rows[start + 2] = float(policy_version)
        self._written[0] += 1

    def take(self) -> list[Row]:
        written = int(self._written[0])
        starts = map(self._start, range(max(self._read, written - _ROWS // 2), written))
        self._read = written
        return [Row(*self._rows[start : start + len(Row._fields)].tolist()) for start in starts]

    @staticmethod
    def _start(number: int) -> int:
        return number % _ROWS * len(Row._fields)
