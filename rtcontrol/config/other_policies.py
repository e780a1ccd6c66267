"""A policy with a robot file of its own, as one of another file's modes.

It keeps its observation, its action's meaning and its gains. The sensors, the topics and the limits are those of the
file that is deployed.
"""

import math
from typing import Any

from rtcontrol.actions.part import ActionPart
from rtcontrol.config.contract import contract_of, differences
from rtcontrol.config.description import Description
from rtcontrol.config.values import spread
from rtcontrol.errors import UserError

_KEYS_OF_THE_ROBOT = ("sensors", "tick", "tick_sensor", "sim", "realtime")
_UNUSED_KEYS = ("modes", "operator", "reset")
_UNUSED_SAFETY_KEYS = ("hard", "max_following_error", "max_joint_speed", "stale_after_ms")


def as_a_mode(other: Description, robot: Description) -> Description:
    """`other`, with a vector of readings that is laid out as `robot`'s."""
    _check_sensors(other, robot)
    _check_joints(other, robot)
    _check_rate(other, robot)
    stated = robot.robot.to_values()
    values = {name: value for name, value in other.robot.to_values().items() if name not in _UNUSED_KEYS}
    values.pop("tick_sensor", None)
    values |= {name: stated[name] for name in _KEYS_OF_THE_ROBOT if name in stated}
    values["sim"].pop("mode", None)
    for name, sensor in values["sensors"].items():
        if robot.layout.joints[name]:
            sensor["joints"] = robot.layout.joints[name]
    for name in _UNUSED_SAFETY_KEYS:
        values["safety"].pop(name, None)
    values["safety"]["soft"] = _soft_limits(robot)
    fitted = Description(values, f"with the sensors of {robot.robot.name}")
    if table := differences(contract_of(other), contract_of(fitted), ("its own", robot.robot.name)):
        raise UserError(f"the sensors of {robot.robot.name} mean something else to it:\n{table}")
    return fitted


def _soft_limits(robot: Description) -> dict[str, Any]:
    """By joint name, as the order differs."""
    limits = robot.robot.safety.soft.model_dump(exclude_none=True, warnings=False)
    if not isinstance(speed := limits.get("speed", {}), dict):
        joints = robot.robot.real_joints
        limits["speed"] = dict(zip(joints, spread(speed, joints, "safety.soft.speed").tolist(), strict=True))
    return limits


def _check_sensors(other: Description, robot: Description) -> None:
    if other.images or robot.images:
        raise UserError("a robot that reads a camera can have only one policy")
    if any(one.robot.tools or one.robot.goal_sensor for one in (other, robot)):
        raise UserError("a robot with `tools` or a Goal can have only one policy")
    read = {other.layout.labels[place].partition(".")[0] for place in other.layout.used}
    for name, theirs in other.robot.sensors.items():
        ours = robot.robot.sensors.get(name)
        if name not in read:
            continue
        if ours is None:
            raise UserError(
                f"it reads the sensor '{name}' ({theirs.type}, topic {theirs.topic}): "
                f"add that to the sensors of {robot.robot.name}, under the same name"
            )
        if ours.site != theirs.site:
            raise UserError(
                f"its sensor '{name}' sits at {theirs.site or 'the base'}, and that of {robot.robot.name} at "
                f"{ours.site or 'the base'}: give it another name, and list it in both files"
            )


def _check_joints(other: Description, robot: Description) -> None:
    parts = {joint: part for part in robot.actions.parts for joint in part.joints}
    for theirs in other.actions.parts:
        for joint in theirs.joints:
            if joint not in parts:
                raise UserError(f"it moves '{joint}', which is not among the joints of {robot.robot.name}")
            ours = _drive(parts[joint], joint)
            for name, value in _drive(theirs, joint).items():
                if value != ours[name]:
                    raise UserError(
                        f"it drives '{joint}' in another way than {robot.robot.name} does: "
                        f"{name} is {value} for it, and {ours[name]} here"
                    )


def _drive(part: ActionPart, joint: str) -> dict[str, Any]:
    """What happens to a target after the state machine has it, and so cannot change with the mode."""
    index = part.joints.index(joint)
    gains = part.gains
    return {
        "interface": part.spec.interface,
        "smoothing_seconds": part.spec.smoothing_seconds,
        "pd": part.pd_gains and [float(values[index]) for values in part.pd_gains],
        "gains": gains
        and ("sent" if gains.reach_the_robot else [float(gains.kp[index]), float(gains.kd[index])]),
    }


def _check_rate(other: Description, robot: Description) -> None:
    ticks = robot.robot.rate_hz / other.robot.rate_hz
    if not math.isclose(ticks, round(ticks), rel_tol=1e-3):
        raise UserError(
            f"it runs at {other.robot.rate_hz:g} Hz, and {robot.robot.rate_hz:g} Hz is no whole multiple of "
            "that. Deploy the file of the fastest policy, and name the others in its modes"
        )
