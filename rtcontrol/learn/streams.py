"""An intake for each stream of steps, begun anew wherever steps were lost, so that nothing spans the gap."""

from collections.abc import Iterator

from rtcontrol.control.step import Records
from rtcontrol.learn.replay.intake import Intake
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.runs.gaps import split_at_gaps


class Streams:
    def __init__(self, gamma: float, keeps_frames: bool = True) -> None:
        self._gamma = gamma
        self._keeps_frames = keeps_frames
        self._intakes: dict[int, Intake] = {}
        self._following: dict[int, int] = {}
        self._joined_midway: set[int] = set()
        """Streams whose next return would be that of only a part of its episode."""

    def take(self, stream: int, records: Records) -> Iterator[tuple[Transitions, list[float], int]]:
        """What `Intake.take` gives, for each stretch of successive steps."""
        for piece in split_at_gaps(records):
            first = int(piece["sequence"][0])
            if first != self._following.get(stream):
                self._intakes[stream] = Intake(self._gamma, self._keeps_frames)
                if first:
                    self._joined_midway.add(stream)
            self._following[stream] = first + len(piece)
            transitions, returns, not_finite = self._intakes[stream].take(piece)
            if returns and stream in self._joined_midway:
                self._joined_midway.remove(stream)
                returns = returns[1:]
            yield transitions, returns, not_finite
