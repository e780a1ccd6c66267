"""What feeds each input of a model that has several: its own cut of x, or a count of ticks."""

import sys
from typing import NamedTuple

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.schema.running import PolicyInput, PolicyInterface
from rtcontrol.config.values import Indices
from rtcontrol.errors import UserError, unknown
from rtcontrol.sensing.history import stacked
from rtcontrol.sensing.observation import ObservationLayout


class NamedInputs(NamedTuple):
    cuts: dict[str, Indices]
    """The places in x that each input takes."""
    counters: list[str]
    ticks: range
    """What the counters go through. They stay at its end."""


def named_inputs(interface: PolicyInterface, description: Description) -> NamedInputs:
    cuts = {}
    for name, spec in interface.inputs.items():
        if isinstance(spec, PolicyInput):
            try:
                if spec.image is not None or spec.path:
                    raise ValueError("`image` and `path` are for a server, and this policy is a file")
                cuts[name] = cut(spec, description.observation)
            except ValueError as error:
                raise UserError(f"policy.inputs.{name}: {error}") from None
    counters = [name for name in interface.inputs if name not in cuts]
    motion = description.motion
    count = range(motion.first_tick, motion.first_tick + motion.ticks) if motion else range(sys.maxsize)
    return NamedInputs(cuts, counters, count)


def cut(spec: PolicyInput, layout: ObservationLayout) -> Indices:
    """The places in x that an input takes. Raises ValueError."""
    if not (spec.terms or spec.ages or spec.stack):
        return np.arange(layout.size)
    numbers = [_number(name, layout) for name in spec.terms or []] or list(range(len(layout.terms)))
    for number in numbers:
        term = layout.terms[number]
        if absent := [age for age in spec.ages or [] if age not in term.ticks.ages]:
            raise ValueError(
                f"the observation does not keep {term.name} at age {absent[0]}: add it to `history`"
            )
    ages = [spec.ages or layout.terms[number].ticks.ages for number in numbers]
    pieces = stacked(ages, spec.stack == "term" if spec.stack else layout.by_term)
    return np.concatenate([layout.find(numbers[index], age) for index, age in pieces])


def _number(name: str, layout: ObservationLayout) -> int:
    by_own_name = [number for number, term in enumerate(layout.terms) if term.own_name == name]
    found = by_own_name or [number for number, term in enumerate(layout.terms) if term.name == name]
    if not found:
        raise ValueError(unknown("term", name, {term.own_name or term.name for term in layout.terms}))
    if len(found) > 1:
        raise ValueError(f"'{name}' could be any of {len(found)} terms: give each a `name` of its own")
    return found[0]
