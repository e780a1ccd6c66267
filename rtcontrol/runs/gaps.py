"""Which of a session's steps are there, and which are missing."""

from collections.abc import Sequence

import numpy as np

from rtcontrol.control.step import Records

_MOST_LISTED = 20


class Coverage:
    """The step numbers that have been met, in any order."""

    def __init__(self) -> None:
        self.end = 0
        """The number after the highest."""
        self.gaps: list[range] = []

    def add(self, start: int, stop: int) -> list[range]:
        """Returns the parts that are new."""
        lacking = [*self.gaps, range(self.end, stop)]
        new = [range(max(gap.start, start), min(gap.stop, stop)) for gap in lacking]
        self.gaps = [
            part
            for gap in lacking
            for part in (range(gap.start, min(gap.stop, start)), range(max(gap.start, stop), gap.stop))
            if part
        ]
        self.end = max(self.end, stop)
        return [part for part in new if part]


def split_at_gaps(records: Records) -> list[Records]:
    """Stretches of successive steps."""
    numbers = records["sequence"]
    return np.split(records, np.flatnonzero(numbers[1:] != numbers[:-1] + 1) + 1) if len(records) else []


def name_steps(ranges: Sequence[range], session: int) -> str:
    """As in `3 steps of session 0000000000000007 (numbers 4, 8-9)`."""
    count = sum(map(len, ranges))
    listed = [str(part[0]) if len(part) == 1 else f"{part[0]}-{part[-1]}" for part in ranges[:_MOST_LISTED]]
    if len(ranges) > _MOST_LISTED:
        listed.append(f"and {len(ranges) - _MOST_LISTED:,} more stretches up to {ranges[-1][-1]}")
    plural = "s" * (count != 1)
    return f"{count:,} step{plural} of session {session:016x} (number{plural} {', '.join(listed)})"
