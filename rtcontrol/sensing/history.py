"""Which ticks of a term x holds, and in what order."""

from collections.abc import Sequence
from typing import NamedTuple

from rtcontrol.config.schema.observation import History, TermHistory


class Ticks(NamedTuple):
    ages: list[int]
    """In the order of x, where 0 is the newest."""
    repeats: bool
    """Whether an episode's first tick stands for those before it. Otherwise zeros do."""


def robot_ticks(history: History) -> Ticks:
    return Ticks(history.ages or _last(history.length, history.order), history.start == "repeat")


def term_ticks(own: TermHistory | None, history: History) -> Ticks:
    shared = robot_ticks(history)
    if own is None:
        return shared
    if history.stack == "frame" and len(shared.ages) > 1:
        raise ValueError(
            "a `history` of its own does not fit into frames: set the robot's history.stack to term"
        )
    ages = own.ages or _last(own.length or 1, own.order or history.order)
    return Ticks(ages, (own.start or history.start) == "repeat")


def stacked(ages: Sequence[Sequence[int]], by_term: bool) -> list[tuple[int, int]]:
    """Given each term's ages: the term's number and the age, for each piece of the stack in turn."""
    if by_term:
        return [(number, age) for number, own in enumerate(ages) for age in own]
    if any(own != ages[0] for own in ages):
        raise ValueError(
            "terms with different histories cannot be stacked by frame: choose `ages` that all have"
        )
    return [(number, age) for age in ages[0] for number in range(len(ages))]


def _last(length: int, order: str) -> list[int]:
    newest_first = list(range(length))
    return newest_first[::-1] if order == "oldest_first" else newest_first
