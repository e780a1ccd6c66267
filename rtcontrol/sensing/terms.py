"""One observation term of a robot file, checked and compiled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.actions.part import default_pose
from rtcontrol.config.clips import clip_bounds, clip_contract
from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.schema.clips import TermBounds
from rtcontrol.config.values import Vector, compact, spread
from rtcontrol.errors import unknown
from rtcontrol.sensing.gait_clock import gait_clock
from rtcontrol.sensing.history import Ticks, term_ticks
from rtcontrol.sensing.motion import ORIENTATION, Motion
from rtcontrol.sensing.motion_terms import MOTION_KEYS, motion_values
from rtcontrol.sensing.reading_layout import ReadingLayout
from rtcontrol.sensing.sensor_terms import SEEN_FORMS, sensor_values, term_joints
from rtcontrol.sensing.sources import Source, Values, without_memory

PREVIOUS_ACTION = "previous_action"
# The keys that each source takes, beside those that all take.
_OWN_KEYS = {
    PREVIOUS_ACTION: (),
    "constant": ("value",),
    "clock": ("period_seconds", "phases", "form", "rest"),
}
_SENSOR_KEYS = ("joints", "zeroed", "select", "ranges", "through", "form", "seen_from")
_COMMON_KEYS = ("source", "name", "offset", "scale", "clip", "history")
_REQUIRED_KEY = {"constant": "value", "clock": "period_seconds", ORIENTATION: "seen_from"}


@dataclass(frozen=True)
class CompiledTerm:
    """Its values are scale · (source − offset), kept between low and high."""

    name: str
    own_name: str | None
    """The one that the file gives it, beside that of its source."""
    begin: Callable[[], Source]
    offset: Vector
    scale: Vector
    low: Vector
    high: Vector
    ticks: Ticks
    contract: dict[str, Any]
    """All that decides the term's values."""


def compile_term(
    robot: Robot, term: Term, layout: ReadingLayout, actions: ActionMap, motion: Motion | None
) -> CompiledTerm:
    _check_keys(term, layout, motion)
    _refuse_the_scene(robot, term)
    contract = term.model_dump(by_alias=True, exclude_none=True, exclude={"name", "zeroed"}, warnings=False)
    if term.source in _OWN_KEYS:
        values = _own_values(robot, term, layout, actions)
    elif motion and term.source in MOTION_KEYS:
        values = motion_values(robot, term, layout, motion)
        if values.joints:
            contract["joints"] = values.joints
    else:
        values = sensor_values(robot, term, layout)
        sensor = robot.sensors.get(term.source.partition(".")[0])
        if sensor and sensor.type == "LaserScan":
            contract.update(sectors=sensor.sectors, max_range=sensor.max_range)
        if joints := term_joints(robot, term, layout):
            contract["joints"] = joints

    names = values.joints or [str(index) for index in range(values.size)]
    if term.offset != "default_pose":
        offset = spread(term.offset, names, "offset")
    elif values.joints:
        offset = default_pose(robot, values.joints, "offset")
    else:
        raise ValueError("offset: default_pose needs plain joint values")
    scale = spread(term.scale, names, "scale")
    scale[_zeroed(term, values)] = 0.0
    low, high = _bounds_after_scale(term, names, scale)
    ticks = term_ticks(term.history, robot.history)

    contract.update(offset=compact(offset), scale=compact(scale))
    if isinstance(term.clip, TermBounds):
        contract["clip"] = clip_contract(low, high)
    if term.history:
        contract["history"] = {"ages": ticks.ages, "start": "repeat" if ticks.repeats else "zeros"}
    return CompiledTerm(term.source, term.name, values.begin, offset, scale, low, high, ticks, contract)


def compile_features(
    robot: Robot, term: Term, layout: ReadingLayout, actions: ActionMap, places: range
) -> CompiledTerm:
    """An image term with an encoder reads these of its camera's features. The frames' contract says what they are."""
    source = f"{term.source.partition('.')[0]}.features"
    plain = Term.model_validate({"from": source, "select": list(places), "history": term.history})
    compiled = compile_term(robot, plain, layout, actions, None)
    return replace(compiled, contract={key: one for key, one in compiled.contract.items() if key != "select"})


def _own_values(robot: Robot, term: Term, layout: ReadingLayout, actions: ActionMap) -> Values:
    if term.source == "clock":
        return gait_clock(term, robot.period, layout)
    if value := term.value:
        return without_memory(len(value), lambda readings, action, ticks: value)
    if term.offset != 0:
        raise ValueError(f"{PREVIOUS_ACTION} takes no offset")
    joints = None if actions.choices or actions.tools else robot.moved_joints
    return without_memory(actions.size, lambda readings, action, ticks: action.tolist(), joints)


def _zeroed(term: Term, values: Values) -> list[int]:
    joints = values.joints or []
    if term.zeroed and not joints:
        raise ValueError("`zeroed` needs plain joint values")
    for joint in term.zeroed or []:
        if joint not in joints:
            raise ValueError(f"zeroed: {unknown('joint', joint, joints)}")
    return [joints.index(joint) for joint in term.zeroed or []]


def _bounds_after_scale(term: Term, names: list[str], scale: Vector) -> tuple[Vector, Vector]:
    """To clip and then scale is to scale and then clip to the scaled bounds, so the tick needs only one way."""
    low, high = clip_bounds(term.clip, names, "clip")
    if not isinstance(term.clip, TermBounds):
        return low, high
    if term.clip.before_scale:
        factor = np.where(scale == 0, 1.0, scale)
        ends = factor * low, factor * high
        low = np.minimum(*ends)
        high = np.maximum(*ends)
    return np.where(scale == 0, 0.0, low), np.where(scale == 0, 0.0, high)


def _refuse_the_scene(robot: Robot, term: Term) -> None:
    name, _, field = term.source.partition(".")
    achieved = robot.sensors[name].achieved if name == robot.goal_sensor and field == "error" else None
    for source in term.source, term.seen_from, achieved:
        if source and source.partition(".")[0] in robot.sensors_of_type("Scene"):
            raise ValueError(
                f"{source} is the simulator's truth, which is for the task alone, as no real robot has it. "
                "For what a camera could measure, add a PoseStamped sensor with a `site`"
            )


def _check_keys(term: Term, layout: ReadingLayout, motion: Motion | None) -> None:
    own_keys = _OWN_KEYS | (MOTION_KEYS if motion else {})
    if term.source not in own_keys and term.source not in layout.fields:
        if term.source in MOTION_KEYS:
            raise ValueError(f"{term.source} needs a reference motion: name its file in motion.file")
        raise ValueError(unknown("source", term.source, [*own_keys, *layout.fields]))
    if term.form == "gray":
        raise ValueError("`as: gray` applies only to a camera's image")
    required = _REQUIRED_KEY.get(term.source) if term.source in own_keys else None
    if term.seen_from and term.form not in SEEN_FORMS and required != "seen_from":
        raise ValueError("`seen_from` needs `as: distance_bearing`, `difference` or `relative`")
    if required and getattr(term, required) is None:
        raise ValueError(f"{term.source} needs the key `{required}`")
    allowed = (*_COMMON_KEYS, *own_keys.get(term.source, _SENSOR_KEYS))
    for key, field in Term.model_fields.items():
        if key not in allowed and getattr(term, key) is not None:
            raise ValueError(f"`{field.alias or key}` does not apply to {term.source}")
