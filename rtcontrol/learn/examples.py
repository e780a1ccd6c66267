"""Which episodes of some data are worth cloning."""

from collections.abc import Iterable

import numpy as np

from rtcontrol.control.step import Outcome, Records, Session
from rtcontrol.learn.replay.memory import RowFilter, Transitions


class ExampleChoice:
    """The successes. Where no episode is marked as one, all that did not fail."""

    def __init__(self, data: Iterable[tuple[Session, Records]]) -> None:
        outcomes: dict[tuple[int, int], int] = {}
        learnable: set[tuple[int, int]] = set()
        self.steps = 0
        for session, records in data:
            keys = [(session.id, episode) for episode in records["episode"].tolist()]
            outcomes.update(zip(keys, records["outcome"].tolist(), strict=True))  # the last step's stays
            learnable.update(key for key, counts in zip(keys, records["learnable"], strict=True) if counts)
            self.steps += len(records)
        successes = {key for key in learnable if outcomes[key] == Outcome.SUCCESS}
        unmarked = {key for key in learnable if outcomes[key] not in (Outcome.FAILURE, Outcome.DISCARD)}
        self._chosen = successes or unmarked
        self._episodes = len(learnable)
        self._are_successes = bool(successes)
        self._filter = RowFilter()

    def __bool__(self) -> bool:
        return bool(self._chosen)

    def __str__(self) -> str:
        if len(self._chosen) == self._episodes:
            return f"all {self._episodes:,} episodes" if self._episodes > 1 else "the one episode"
        which = "succeeded" if self._are_successes else "did not fail"
        return f"the {len(self._chosen):,} of {self._episodes:,} episodes that {which}"

    def rows_of(self, session: int, transitions: Transitions) -> Transitions:
        wanted = np.array([(session, episode) in self._chosen for episode in transitions.episode.tolist()])
        return self._filter.keep(session, transitions, wanted)
