"""Notices a large constant in the rewards, for the learners whose critics begin at 0."""

import numpy as np

from rtcontrol.learn.replay.memory import Transitions

_FEWEST = 1000
_MOST = 20_000
_LARGEST_MEAN_TO_SPREAD = 50


class RewardWatch:
    def __init__(self) -> None:
        self._rewards = np.empty(0, np.float32)
        self._since_termination: float = np.inf

    def add(self, transitions: Transitions) -> None:
        self._rewards = np.concatenate((self._rewards, transitions.reward))[-_MOST:]
        terminated = transitions.terminated
        self._since_termination = (
            int(terminated[::-1].argmax()) if terminated.any() else self._since_termination + len(terminated)
        )

    def warning(self) -> str | None:
        # Where episodes can end early, an offset is a bonus for staying alive and part of the task.
        if len(self._rewards) < _FEWEST or self._since_termination < _MOST:
            return None
        rewards = self._rewards.astype(np.float64)
        if not abs(rewards.mean()) > _LARGEST_MEAN_TO_SPREAD * rewards.std() > 0:
            return None
        return (
            f"the rewards' mean is over {_LARGEST_MEAN_TO_SPREAD} times their spread, which hinders "
            "learning with ppo or without PopArt: subtract the offset in the task"
        )
