"""A base policy's observation as a cut of x. So one x is logged, and serves the base and its correction alike."""

import numpy as np

from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.schema.observation import Start, TermHistory
from rtcontrol.config.values import Indices
from rtcontrol.sensing.history import Ticks, robot_ticks
from rtcontrol.sensing.observation import ObservationLayout
from rtcontrol.sensing.terms import CompiledTerm


def terms_to_add(base: ObservationLayout, own: ObservationLayout, robot: Robot) -> list[Term]:
    """The base's terms that the robot's own x lacks."""
    added = []
    for number, term in enumerate(base.terms):
        if _holder(base, number, own) is not None:
            continue
        if number in base.feature_terms.values():
            raise ValueError(
                f"the base reads {term.name} at the ages {term.ticks.ages}: give the robot's term that history"
            )
        start: Start = "repeat" if term.ticks.repeats else "zeros"
        is_kept = _holds(robot_ticks(robot.history), term.ticks)
        history = None if is_kept else TermHistory(ages=term.ticks.ages, start=start)
        added.append(base.stated[number].model_copy(update={"history": history}))
    return added


def places_of_base(base: ObservationLayout, whole: ObservationLayout, action_size: int) -> Indices:
    """For each value of the base's x, its place in the robot's."""
    if base.past_actions > whole.past_actions:
        raise ValueError(f"the base sees {base.past_actions} past actions: set action_history to as many")
    if base.reads_last_command and not whole.reads_last_command:
        raise ValueError("the base sees the last command: set observe_last_command to true")
    places = np.empty(base.size, np.intp)
    for number, term in enumerate(base.terms):
        holder = _holder(base, number, whole)
        assert holder is not None
        for age in term.ticks.ages:
            places[base.find(number, age)] = whole.find(holder, age)
    actions_end = base.stacked_size + base.past_actions * action_size
    places[base.stacked_size : actions_end] = whole.stacked_size + np.arange(actions_end - base.stacked_size)
    command_start = whole.stacked_size + whole.past_actions * action_size
    places[actions_end:] = command_start + np.arange(base.size - actions_end)
    return places


def _holder(base: ObservationLayout, number: int, other: ObservationLayout) -> int | None:
    """The number of the other's term that has all the values of this one."""
    term = base.terms[number]
    fitting = [
        index
        for index, one in enumerate(other.terms)
        if _is_alike(one, term) and _holds(one.ticks, term.ticks)
    ]
    if number in base.feature_terms.values():  # only their order tells two encoders of one camera apart
        fitting = fitting[sum(_is_alike(one, term) for one in base.terms[:number]) :]
    return fitting[0] if fitting else None


def _is_alike(one: CompiledTerm, other: CompiledTerm) -> bool:
    return one.contract | {"history": None} == other.contract | {"history": None}


def _holds(kept: Ticks, wanted: Ticks) -> bool:
    return set(wanted.ages) <= set(kept.ages) and (wanted.ages == [0] or kept.repeats == wanted.repeats)
