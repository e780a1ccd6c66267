"""From one session's step records to what may be learned from them."""

import numpy as np

from rtcontrol.learn.replay import Transitions
from rtcontrol.robot.step import Records


class Intake:
    """Give it a session's records in order."""

    def __init__(self) -> None:
        self._open_episode = -1
        """The episode that the last record left open to be continued, if it did."""
        self._return = 0.0

    def take(self, records: Records) -> tuple[Transitions, list[float], int]:
        """The transitions, the returns of the episodes that ended, and how many records were not finite."""
        finite = np.isfinite(records["reward"])
        for field in ("observation", "action", "next_observation"):
            finite &= np.isfinite(records[field]).all(axis=1)
        usable = finite & records["learnable"]
        ends = records["terminated"] | records["truncated"]
        episode = records["episode"].astype(np.int64)
        left_open = np.where(usable & ~ends, episode, -1)
        follows = np.concatenate(([self._open_episode], left_open[:-1])) == episode
        self._open_episode = left_open[-1]

        totals = self._return + np.cumsum(np.where(finite, records["reward"], 0), dtype=np.float64)
        at_ends = np.concatenate(([0.0], totals[ends]))
        self._return = totals[-1] - at_ends[-1]

        fields = ("observation", "action", "reward", "next_observation", "terminated")
        transitions = Transitions(
            follows=follows[usable], **{field: records[field][usable] for field in fields}
        )
        return transitions, np.diff(at_ends).tolist(), int((~finite).sum())
