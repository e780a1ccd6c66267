"""Which message carries each part of a command, and where in it each joint's value goes."""

from collections import Counter

import numpy as np

from rtcontrol.actions.command_types import (
    CARTESIAN,
    COMMAND_TYPES,
    GRIPPERS,
    TWISTS,
    AsCartesian,
    AsGoal,
    AsJointState,
    AsTrajectory,
    ByFields,
    Channel,
)
from rtcontrol.actions.kinds import ToolPart
from rtcontrol.actions.part import ActionPart
from rtcontrol.actions.unitree import CRC, UNITREE_STRUCTS
from rtcontrol.config.field_paths import Leaf, leaves, spelled
from rtcontrol.config.numbers import is_number
from rtcontrol.config.schema import Action
from rtcontrol.config.values import Indices
from rtcontrol.errors import unknown
from rtcontrol.sensing.message_types import TWIST_AXES

_LARGEST_GAIN = 1e6


def channels_for(parts: list[ActionPart], period: float) -> list[Channel]:
    """Parts that share a topic share its message. Gains go last, so that no stiffness meets an old target."""
    size = parts[-1].place.stop
    by_topic: dict[str, list[ActionPart]] = {}
    by_gains_topic: dict[str, list[ActionPart]] = {}
    for part in parts:
        by_topic.setdefault(part.spec.topic, []).append(part)
        if part.spec.gains and part.spec.gains.topic:
            by_gains_topic.setdefault(part.spec.gains.topic, []).append(part)
    for topic in by_topic.keys() & by_gains_topic.keys():
        raise ValueError(f"{by_gains_topic[topic][0].key}.gains.topic: {topic} already carries commands")
    cartesian = cartesian_places(parts)
    return [
        *(
            _cartesian_channel(sharing, cartesian)
            if any(part in cartesian for part in sharing)
            else _command_channel(sharing, period, size)
            for sharing in by_topic.values()
        ),
        *(_gains_channel(topic, sharing, size) for topic, sharing in by_gains_topic.items()),
    ]


def cartesian_places(parts: list[ActionPart]) -> dict[ToolPart, Indices]:
    """Where each tool's pose or twist lies in a setpoint, which is after the command and any gains."""
    end = parts[-1].place.stop * (3 if any(part.gains for part in parts) else 1)
    places = {}
    for part in parts:
        if isinstance(part, ToolPart) and part.spec.is_cartesian:
            places[part] = end + np.arange(len(CARTESIAN[part.spec.type]))
            end += len(places[part])
    return places


def _cartesian_channel(parts: list[ActionPart], places: dict[ToolPart, Indices]) -> AsCartesian:
    part, *others = parts
    if others or not isinstance(part, ToolPart):
        raise ValueError(
            f"actions: {part.spec.topic} carries a tool's pose or twist, and has no room for more"
        )
    spec = part.spec
    if spec.fields or spec.checksum:
        raise ValueError(f"{part.key}: `fields` and `checksum` do not apply to a tool's {spec.type}")
    constants = {} if spec.type == "Twist" else {"header.frame_id": part.arm.settings.base}
    constants |= spec.constants
    if None in constants.values():
        raise ValueError(
            f"{part.arm.key}.base: name the link that the controller wants as a {spec.type}'s frame_id"
        )
    paths = leaves(CARTESIAN[spec.type])
    ranges = [(-1.0, 1.0)] * len(paths)  # any will do for a float64
    return AsCartesian(
        spec.topic,
        COMMAND_TYPES[spec.type],
        places[part],
        part.joints,
        paths,
        ranges,
        constants,
        is_streamed=bool(spec.stream_hz),
    )


def _places(parts: list[ActionPart]) -> Indices:
    return np.concatenate([np.arange(part.place.start, part.place.stop) for part in parts])


def _gains_channel(topic: str, parts: list[ActionPart], size: int) -> Channel:
    places = np.concatenate((_places(parts) + size, _places(parts) + 2 * size))
    names = [f"{joint}.{gain}" for gain in ("kp", "kd") for part in parts for joint in part.joints]
    return Channel(topic, COMMAND_TYPES["Float64MultiArray"], places, names)


def _command_channel(parts: list[ActionPart], period: float, size: int) -> Channel:
    topic = parts[0].spec.topic
    paths = [leaf for part in parts for leaf in _paths(part.key, part.spec)]
    kind, *others = {part.spec.type for part in parts}
    if others:
        raise ValueError(f"actions: the parts that share the topic {topic} need the same `type`")
    if len({part.spec.controller for part in parts} - {None}) > 1:
        raise ValueError(f"actions: the parts that share the topic {topic} need the same `controller`")
    if kind in GRIPPERS:
        return _goal_channel(parts)
    ros_type = COMMAND_TYPES.get(kind, kind)
    places = _places(parts)
    joints = [joint for part in parts for joint in part.joints]
    stream_hz = max(part.spec.stream_hz or 0 for part in parts)
    is_streamed = bool(stream_hz) or any(part.sends_efforts for part in parts)
    gain_paths = [(part, _gain_paths(part.key, part.spec)) for part in parts]
    if kind == "Float64MultiArray":
        return Channel(topic, ros_type, places, joints, is_streamed=is_streamed)
    if kind == "JointTrajectory":
        interval = 1 / stream_hz if stream_hz else period
        return AsTrajectory(topic, ros_type, places, joints, interval, is_streamed=is_streamed)
    if kind == "JointState":
        interfaces: list[str] = [part.sent_interface for part in parts for _ in part.joints]
        return AsJointState(topic, ros_type, places, joints, interfaces, is_streamed=is_streamed)
    ranges = [bounds for part in parts for bounds in _ranges(part)]
    for part, own_paths in gain_paths:
        if own_paths:
            paths += own_paths
            places = np.concatenate((places, _gains_channel(topic, [part], size).places))
            ranges += [(0.0, _LARGEST_GAIN)] * len(own_paths)
    constants = {path: value for part in parts for path, value in part.spec.constants.items()}
    has_checksum = any(part.spec.checksum for part in parts)
    given = [*paths, *(leaf for path in constants for leaf in leaves(path))]
    leaf, uses = Counter([*given, CRC] if has_checksum else given).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"{parts[0].key}: {spelled(leaf)} is given two values")
    return ByFields(
        topic,
        ros_type,
        places,
        joints,
        paths,
        ranges,
        constants,
        is_streamed=is_streamed,
        has_checksum=has_checksum,
    )


def _goal_channel(parts: list[ActionPart]) -> AsGoal:
    part, *others = parts
    spec = part.spec
    if others:
        raise ValueError(f"{others[0].key}.topic: {spec.topic} is the action of another gripper")
    plain = COMMAND_TYPES["Float64MultiArray"]
    return AsGoal(spec.topic, plain, _places(parts), part.joints, GRIPPERS[spec.type], spec.max_effort)


def _ranges(part: ActionPart) -> list[tuple[float, float]]:
    """Of the values that are sent."""
    if part.gains and part.sends_efforts:
        return [(-effort, effort) for effort in part.gains.max_effort.tolist()]
    return list(zip(part.low.tolist(), part.high.tolist(), strict=True))


def _gain_paths(key: str, spec: Action) -> list[Leaf]:
    """Where each kp and then each kd goes, if they go in the command's own message."""
    if not (spec.gains and spec.gains.kp_fields and spec.gains.kd_fields):
        return []
    if not spec.fields:
        raise ValueError(f"{key}.gains.kp_fields: they need a package/Type with `fields`. Or use gains.topic")
    kp_paths = leaves(spec.gains.kp_fields)
    kd_paths = leaves(spec.gains.kd_fields)
    if not len(kp_paths) == len(kd_paths) == len(spec.joints):
        raise ValueError(
            f"{key}.gains: kp_fields and kd_fields need a path for each of the {len(spec.joints)} joints"
        )
    return [*kp_paths, *kd_paths]


def _paths(key: str, spec: Action) -> list[Leaf]:
    """Where each joint's value goes, in a message that has no place of its own for joints."""
    if spec.type == "JointTrajectory" and spec.interface != "position":
        raise ValueError(f"{key}.interface: a JointTrajectory needs `position`")
    _check_constants(key, spec)
    if spec.checksum and spec.type not in UNITREE_STRUCTS:
        raise ValueError(f"{key}.checksum: it is for {' and '.join(UNITREE_STRUCTS)}, not {spec.type}")
    if spec.type in TWISTS:
        for joint in set(spec.joints) - set(TWIST_AXES):
            raise ValueError(f"{key}.joints: for a {spec.type}, {unknown('axis', joint, TWIST_AXES)}")
        if spec.interface != "velocity":
            raise ValueError(f"{key}.interface: a {spec.type} needs `velocity`")
        return leaves([TWISTS[spec.type] + axis for axis in spec.joints])
    paths = leaves(spec.fields or [])
    if (spec.fields or spec.type not in COMMAND_TYPES) and len(paths) != len(spec.joints):
        raise ValueError(
            f"{key}.fields: a {spec.type} needs a path for each of the {len(spec.joints)} joints, "
            f"such as 'motors[0:{len(spec.joints)}].q', and has {len(paths)}"
        )
    if paths and spec.type in COMMAND_TYPES:
        raise ValueError(f"{key}.type: with `fields`, name the message as package/Type")
    return paths


def _check_constants(key: str, spec: Action) -> None:
    if spec.constants and spec.type in COMMAND_TYPES and spec.type not in TWISTS:
        raise ValueError(f"{key}.constants: they need `fields`, or a Twist")
    for path, value in spec.constants.items():
        count = len(leaves(path))
        values = value if isinstance(value, list) else [value] * count
        if len(values) != count or not all(isinstance(v, str | bool) or is_number(v) for v in values):
            raise ValueError(f"{key}.constants: {path} needs one number or text, or a list of {count}")
