"""Which message carries each part of a command, and where in it each joint's value goes."""

from collections import Counter

import numpy as np

from rtcontrol.actions.command_types import (
    COMMAND_TYPES,
    TWISTS,
    AsJointState,
    AsTrajectory,
    ByFields,
    Channel,
)
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.field_paths import Leaf, leaves, spelled
from rtcontrol.config.numbers import is_number
from rtcontrol.config.schema import Action
from rtcontrol.errors import unknown
from rtcontrol.sensing.message_types import TWIST_AXES


def channels_for(parts: list[ActionPart], period: float) -> list[Channel]:
    """Parts that share a topic share its message."""
    topics = dict.fromkeys(part.spec.topic for part in parts)
    return [_channel([part for part in parts if part.spec.topic == topic], period) for topic in topics]


def _channel(parts: list[ActionPart], period: float) -> Channel:
    topic = parts[0].spec.topic
    paths = [leaf for part in parts for leaf in _paths(part.key, part.spec)]
    kind, *others = {part.spec.type for part in parts}
    if others:
        raise ValueError(f"actions: the parts that share the topic {topic} need the same `type`")
    places = np.concatenate([np.arange(part.place.start, part.place.stop) for part in parts])
    joints = [joint for part in parts for joint in part.joints]
    common = topic, COMMAND_TYPES.get(kind, kind), places, joints
    if kind == "Float64MultiArray":
        return Channel(*common)
    if kind == "JointTrajectory":
        return AsTrajectory(*common, period)
    if kind == "JointState":
        return AsJointState(*common, [part.spec.interface for part in parts for _ in part.joints])
    constants = {path: value for part in parts for path, value in part.spec.constants.items()}
    leaf, uses = Counter([*paths, *(leaf for path in constants for leaf in leaves(path))]).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"{parts[0].key}: {spelled(leaf)} is given two values")
    ranges = [bounds for part in parts for bounds in zip(part.low.tolist(), part.high.tolist(), strict=True)]
    return ByFields(*common, paths, ranges, constants)


def _paths(key: str, spec: Action) -> list[Leaf]:
    """Where each joint's value goes, in a message that has no place of its own for joints."""
    if spec.type == "JointTrajectory" and spec.interface != "position":
        raise ValueError(f"{key}.interface: a JointTrajectory needs `position`")
    _check_constants(key, spec)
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
