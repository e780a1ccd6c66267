"""The term `clock`: the sines and cosines of hands that go round at a steady rate."""

import math
from collections.abc import Callable, Sequence

from rtcontrol.config.schema import Term
from rtcontrol.config.values import Vector32
from rtcontrol.sensing.picking import picker
from rtcontrol.sensing.reading_layout import ReadingLayout
from rtcontrol.sensing.sources import Source, Values, without_memory

Waves = Callable[[Sequence[float]], Sequence[float]]
WAVES: dict[str, Waves] = {
    "sin_cos": lambda angles: [*map(math.sin, angles), *map(math.cos, angles)],
    "cos_sin": lambda angles: [*map(math.cos, angles), *map(math.sin, angles)],
    "sin": lambda angles: [*map(math.sin, angles)],
    "cos": lambda angles: [*map(math.cos, angles)],
}
"""The conversions of angles, by their names under `as`."""


def gait_clock(term: Term, period: float, layout: ReadingLayout) -> Values:
    assert term.period_seconds
    if term.form and term.form not in WAVES:
        raise ValueError(f"`as: {term.form}` does not apply to clock")
    waves = WAVES[term.form or "sin_cos"]
    starts = [math.tau * phase for phase in term.phases or [0.0]]
    per_tick = math.tau * period / term.period_seconds
    size = len(waves(starts))

    def running(readings: list[float], action: Vector32, ticks: int) -> Sequence[float]:
        return waves([start + ticks * per_tick for start in starts])

    rest = term.rest
    if rest is None:
        return without_memory(size, running)
    if rest.phases and len(rest.phases) != len(starts):
        raise ValueError(
            f"rest.phases: has {len(rest.phases)} values, but the clock has {len(starts)} `phases`"
        )
    at_rest = waves([math.tau * phase for phase in rest.phases]) if rest.phases else [0.0] * size
    wish = picker(layout.use(layout.find(rest.command)).tolist())

    def begin() -> Source:
        started_at = 0

        def resting_or_running(readings: list[float], action: Vector32, ticks: int) -> Sequence[float]:
            nonlocal started_at
            if math.hypot(*wish(readings)) >= rest.below:
                return running(readings, action, ticks - started_at)
            if rest.restart:
                started_at = ticks + 1
            return at_rest

        return resting_or_running

    return Values(size, begin)
