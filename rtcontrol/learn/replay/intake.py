"""From one session's step records to what may be learned from them."""

import numpy as np

from rtcontrol.control.step import Outcome, Records
from rtcontrol.learn.replay.memory import Transitions


class Intake:
    """Give it a session's records in order."""

    def __init__(self, gamma: float, keeps_frames: bool = True) -> None:
        """Frames are of no use where x holds an encoder's features of them."""
        self._gamma = gamma
        self._frame_bytes = slice(None if keeps_frames else 0)
        self._unfinished: Records | None = None
        """The steps of an action that still goes on."""
        self._open_episode = -1
        """The episode that the last action left open to be continued, if it did."""
        self._earned = 0.0

    def take(self, records: Records) -> tuple[Transitions, list[float], int]:
        """The transitions, the returns of the episodes that ended whole, and how many records were not finite."""
        if self._unfinished is not None:
            records = np.concatenate((self._unfinished, records))
        ends = records["terminated"] | records["truncated"]
        last = np.flatnonzero(ends | ~records["action_goes_on"])
        whole = last[-1] + 1 if len(last) else 0
        records, self._unfinished = records[:whole], records[whole:] if whole < len(records) else None
        first = np.concatenate(([0], last + 1))[:-1]
        ends = ends[last]
        episode = records["episode"][last].astype(np.int64)

        finite = np.isfinite(records["reward"]) & np.isfinite(records["periods"]) & (records["periods"] > 0)
        for field in ("observation", "action", "next_observation"):
            finite &= np.isfinite(records[field]).all(axis=1)
        usable = np.logical_and.reduceat(finite & records["learnable"], first)
        left_open = np.concatenate(([self._open_episode], np.where(usable & ~ends, episode, -1)))
        self._open_episode = left_open[-1]

        reward, periods = (
            np.where(finite, records[name], 0).astype(np.float64) for name in ("reward", "periods")
        )
        elapsed = np.cumsum(periods) - periods
        elapsed -= np.repeat(elapsed[first], last - first + 1)
        earned, totals = self._add_up(np.add.reduceat(reward, first), ends)

        transitions = Transitions(
            reward=np.add.reduceat(self._gamma**elapsed * reward, first).astype(np.float32),
            periods=np.add.reduceat(periods, first),
            follows=left_open[:-1] == episode,
            episode=episode,
            earned=earned,
            frame=records["frame"][first, self._frame_bytes],
            next_frame=records["next_frame"][last, self._frame_bytes],
            episode_return=np.where(ends, totals, np.nan),
            **{
                name: records[name][first]
                for name in (
                    "observation",
                    "action",
                    "policy_version",
                    "top_level",
                    "by_person",
                    "extras",
                )
            },
            **{name: records[name][last] for name in ("next_observation", "terminated", "outcome")},
        )
        returns = totals[ends & (transitions.outcome != Outcome.CUT)]
        return transitions.rows(usable), returns.tolist(), int((~finite).sum())

    def _add_up(self, rewards: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each action's episode had earned before it, and after it."""
        before = []
        for reward, is_last in zip(rewards.tolist(), ends.tolist(), strict=True):
            before.append(self._earned)
            self._earned = 0.0 if is_last else self._earned + reward
        return np.array(before), before + rewards
