"""Hindsight replay (Andrychowicz et al. 2017): steps retold as if the goal had been one that they led to.

A goal changes neither what an action does nor when it does it. So a copy keeps every action, those in flight
too, and only its goal, its rewards and its end are new. Copies come in short stretches under one goal, which
n-step returns can follow.
"""

import zlib
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from rtcontrol.control.step import Outcome
from rtcontrol.learn.replay.memory import Transitions

STREAM = -(2**63)
"""The copies' stream in replay, apart from any robot's and any dataset's."""
_STRETCH = 4
_LONGEST_WAIT = 500
"""In steps. An episode that goes on for longer is retold in parts."""


class GoalView(Protocol):
    """Each x is (n, obs), each goal (g,), and what is achieved (n, g)."""

    def achieved(self, x: np.ndarray) -> np.ndarray: ...

    def with_goal(self, x: np.ndarray, goal: np.ndarray) -> np.ndarray:
        """Copies, as they would have been under this goal."""

    def judge(self, achieved: np.ndarray, goal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rewards of steps that end there, and whether they terminate."""


class Hindsight:
    def __init__(self, view: GoalView, copies: int) -> None:
        self._view = view
        self._copies = copies
        self._waiting: dict[int, Transitions] = {}

    def take(self, stream: int, new: Transitions) -> Iterator[tuple[Transitions, bool]]:
        """The new rows, and after each unbroken run's last its copies, which come with True.

        Rows and their order depend on the stream's steps alone, so a resume makes the same again.
        """
        while len(new.reward):
            waiting = self._waiting.pop(stream, None)
            if waiting is not None and not new.follows[0]:
                yield from self._retold(waiting)
                waiting = None
            room = _LONGEST_WAIT - (0 if waiting is None else len(waiting.reward))
            ends = new.terminated | ~np.isnan(new.episode_return)
            ends[:-1] |= ~new.follows[1:]
            ends[room - 1 :] = True
            count = int(ends.argmax()) + 1 if ends.any() else len(ends)
            piece = new.rows(slice(count))
            yield piece, False
            run = piece if waiting is None else waiting.joined(piece)
            if ends.any():
                yield from self._retold(run)
            else:
                self._waiting[stream] = run
            new = new.rows(slice(count, None))

    def _retold(self, run: Transitions) -> Iterator[tuple[Transitions, bool]]:
        if run.terminated[-1] and run.outcome[-1] != Outcome.SUCCESS:
            run = run.rows(slice(-1))  # what a failure would have earned under another goal is unknown
        count = len(run.reward)
        if not count:
            return
        random = np.random.default_rng(zlib.crc32(run.action.tobytes()))
        achieved = self._view.achieved(run.next_observation)
        stretches = []
        for _ in range(self._copies):
            for start in range(-random.integers(_STRETCH), count, _STRETCH):
                rows = np.arange(max(0, start), min(count, start + _STRETCH))
                goal = achieved[random.integers(rows[0], count)]
                stretches.append(self._under(goal, run.rows(rows), achieved[rows]))
        copies = Transitions(*map(np.concatenate, zip(*stretches, strict=True)))
        if np.isfinite(copies.reward).all():
            yield copies, True

    def _under(self, goal: np.ndarray, steps: Transitions, achieved: np.ndarray) -> Transitions:
        reward, terminated = self._view.judge(achieved, goal)
        count = len(reward)
        copy = steps._replace(
            observation=self._view.with_goal(steps.observation, goal),
            next_observation=self._view.with_goal(steps.next_observation, goal),
            reward=reward.astype(np.float32),
            terminated=terminated,
            follows=np.arange(count) > 0,
            earned=np.zeros(count),
        )
        return copy.rows(slice(int(terminated.argmax()) + 1)) if terminated.any() else copy
