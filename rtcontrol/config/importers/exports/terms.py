"""The observation terms that trainers share, as a robot file spells them."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

from rtcontrol.config.loading import Values
from rtcontrol.errors import unknown

WISH = "cmd_vel.planar"

LINEAR_VELOCITY: Values = {"from": "odom.linear_velocity"}
ANGULAR_VELOCITY: Values = {"from": "imu.angular_velocity"}
GRAVITY: Values = {"from": "imu.orientation", "as": "projected_gravity"}
TWIST: Values = {"from": WISH}
POSITIONS: Values = {"from": "joints.position"}
RELATIVE_POSITIONS: Values = POSITIONS | {"offset": "default_pose"}
VELOCITIES: Values = {"from": "joints.velocity"}
PREVIOUS_ACTION: Values = {"from": "previous_action"}
MOTION_JOINTS: list[Values] = [{"from": "motion.position"}, {"from": "motion.velocity"}]
MOTION_ORIENTATION: Values = {"from": "motion.orientation", "seen_from": "imu"}
RESTING_CLOCK: Values = {"from": "clock", "rest": {"command": WISH, "below": 0.1}}

_T = TypeVar("_T")


def look_up(name: str, known: Mapping[str, _T]) -> _T:
    if name not in known:
        raise ValueError(unknown("observation term", name, known))
    return known[name]


def scaled(term: Values, scale: float | Sequence[float] | None) -> Values:
    factors = list(scale) if isinstance(scale, Sequence) else [1.0 if scale is None else scale]
    if set(factors) <= {1.0}:
        return dict(term)
    return term | {"scale": factors[0] if len(set(factors)) == 1 else factors}


def adjusted(
    terms: list[Values],
    scale: float | list[float] | None,
    clip: Sequence[float] | None,
    clip_first: bool = True,
) -> list[Values]:
    """A trainer's term with its scale and clip. A motion's joints are two terms here, which share its scales."""
    ends = zip(("low", "high"), clip or (), strict=False)
    bounds: Values = {key: end for key, end in ends if math.isfinite(end)}
    results = []
    for number, term in enumerate(terms):
        share = scale
        if isinstance(scale, list) and len(scale) > 1:
            share = scale[number * len(scale) // len(terms) : (number + 1) * len(scale) // len(terms)]
        result = scaled(term, share)
        if bounds:
            result["clip"] = bounds | ({"before_scale": True} if clip_first and "scale" in result else {})
        results.append(result)
    return results


def with_histories(terms: list[tuple[list[Values], int]]) -> tuple[list[Values], Values]:
    """The observation and the robot's history, from each of a trainer's terms and how many ticks it stacks."""
    if any(len(parts) > 1 and length > 1 for parts, length in terms):
        raise ValueError(
            "it keeps a history of the motion's joints, which a robot file cannot lay out that way"
        )
    lengths = {max(length, 1) for _, length in terms}
    if len(lengths) == 1:
        length = lengths.pop()
        history = {"length": length, "stack": "term"} if length > 1 else {}
        return [term for parts, _ in terms for term in parts], history
    own = [
        term | ({"history": {"length": length}} if length > 1 else {})
        for parts, length in terms
        for term in parts
    ]
    return own, {"stack": "term"}


def through(term: Values, hinges: list[Values] | None) -> Values:
    return term | ({"through": hinges} if hinges else {})
