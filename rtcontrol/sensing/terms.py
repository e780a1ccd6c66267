"""One observation term of a robot file, checked and compiled."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.actions.part import default_pose
from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.values import Vector, Vector32, compact, spread
from rtcontrol.errors import unknown
from rtcontrol.sensing.geometry import distance_and_bearing, projected_gravity
from rtcontrol.sensing.picking import picker
from rtcontrol.sensing.readings import ReadingLayout

Source = Callable[[list[float], Vector32, int], Sequence[float]]
"""(readings, the previous action, ticks since the episode began) → a term's values before offset and scale.

They are plain floats: on a handful of values, each numpy call costs more than the arithmetic that it saves.
"""

PREVIOUS_ACTION = "previous_action"
# The optional keys that each source takes; the first of them is required.
_OWN_KEYS = {PREVIOUS_ACTION: (), "constant": ("value",), "clock": ("period_seconds", "phases", "form")}
_SENSOR_KEYS = ("joints", "select", "form", "seen_from")


@dataclass(frozen=True)
class CompiledTerm:
    name: str
    source: Source
    offset: Vector
    scale: Vector
    clip: float | None
    contract: dict[str, Any]
    """All that decides the term's values."""


def compile_term(robot: Robot, term: Term, layout: ReadingLayout, actions: ActionMap) -> CompiledTerm:
    """values = clip(scale · (source − offset), ±clip)."""
    _check_keys(term, layout)
    contract = term.model_dump(by_alias=True, exclude_none=True, warnings=False)
    joints: list[str] | None = None
    if term.source == PREVIOUS_ACTION:
        if term.offset != 0:
            raise ValueError(f"{PREVIOUS_ACTION} takes no offset")
        joints = None if actions.choices else robot.joints
        size = actions.size
        source: Source = lambda readings, action, ticks: action.tolist()  # noqa: E731
    elif value := term.value:
        size = len(value)
        source = lambda readings, action, ticks: value  # noqa: E731
    elif term.period_seconds:
        phases = math.tau * np.array(term.phases or [0.0])
        per_tick = math.tau * robot.period / term.period_seconds
        size = len(phases)
        source = lambda readings, action, ticks: (phases + ticks * per_tick).tolist()  # noqa: E731
    else:
        sensor = robot.sensors[term.source.partition(".")[0]]
        if sensor.type == "LaserScan":
            contract.update(sectors=sensor.sectors, max_range=sensor.max_range)
        known = layout.joints[term.source.partition(".")[0]]
        if known:
            joints = contract["joints"] = term.joints or [j for j in robot.joints if j in known] or known
        elif term.joints:
            raise ValueError(f"{term.source} has no joints: use `select` to pick values by position")
        places = layout.use(_selected(layout.find(term.source, joints), term.select))
        size = len(places)
        pick = picker(places.tolist())
        source = lambda readings, action, ticks: pick(readings)  # noqa: E731

    form = term.form or ("sin_cos" if term.source == "clock" else None)
    if form == "projected_gravity":
        if not term.source.endswith(".orientation") or size != 4:
            raise ValueError("projected_gravity needs a whole orientation, such as imu.orientation")
        size = 3
        source = _then(source, lambda quaternion: projected_gravity(*quaternion))
    elif form == "distance_bearing":
        if not term.source.endswith(".position") or size != 3 or not term.seen_from:
            raise ValueError(
                "distance_bearing needs a whole position, such as goal.position, and `seen_from`"
            )
        size = 2
        source = _seen_from(source, term.seen_from, layout)
    elif form:
        first, second = (math.cos, math.sin) if form == "cos_sin" else (math.sin, math.cos)
        size = 2 * size
        source = _then(source, lambda angles: [*map(first, angles), *map(second, angles)])

    by_joint = joints if not form and not term.select else None
    names = by_joint or [str(index) for index in range(size)]
    if term.offset != "default_pose":
        offset = spread(term.offset, names, "offset")
    elif by_joint:
        offset = default_pose(robot, by_joint, "offset")
    else:
        raise ValueError("offset: default_pose needs plain joint values")
    scale = spread(term.scale, names, "scale")
    contract.update(offset=compact(offset), scale=compact(scale))
    return CompiledTerm(term.source, source, offset, scale, term.clip, contract)


def _then(source: Source, function: Callable[[Sequence[float]], Sequence[float]]) -> Source:
    return lambda readings, action, ticks: function(source(readings, action, ticks))


def _seen_from(goal: Source, sensor: str, layout: ReadingLayout) -> Source:
    position, orientation = (
        picker(layout.use(layout.find(f"{sensor}.{field}")).tolist()) for field in ("position", "orientation")
    )
    return lambda readings, action, ticks: distance_and_bearing(
        goal(readings, action, ticks), position(readings), orientation(readings)
    )


def _selected(places: Any, select: list[int] | None) -> Any:
    if select and not all(0 <= index < len(places) for index in select):
        raise ValueError(f"select: valid positions are 0 to {len(places) - 1}")
    return places[select] if select else places


def _check_keys(term: Term, layout: ReadingLayout) -> None:
    if term.source not in _OWN_KEYS and term.source not in layout.fields:
        raise ValueError(unknown("source", term.source, [*_OWN_KEYS, *layout.fields]))
    if term.form == "gray":
        raise ValueError("`as: gray` applies only to a camera's image")
    if term.seen_from and term.form != "distance_bearing":
        raise ValueError("`seen_from` needs `as: distance_bearing`")
    allowed = _OWN_KEYS.get(term.source, _SENSOR_KEYS)
    if term.source in _OWN_KEYS and allowed and getattr(term, allowed[0]) is None:
        raise ValueError(f"{term.source} needs the key `{allowed[0]}`")
    for key in (*_SENSOR_KEYS, "value", "period_seconds", "phases", "crop", "resize", "frames"):
        if key not in allowed and getattr(term, key) is not None:
            raise ValueError(f"`{Term.model_fields[key].alias or key}` does not apply to {term.source}")
