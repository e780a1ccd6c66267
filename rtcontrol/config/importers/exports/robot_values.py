"""The keys of the robot file for an export."""

import math
from collections import Counter
from typing import TYPE_CHECKING, Any

from rtcontrol.config.importers.exports import terms
from rtcontrol.config.importers.exports.export import ByJoint, Export
from rtcontrol.config.loading import Values

if TYPE_CHECKING:
    from rtcontrol.config.importers.exports.scene import Scene

_FALLEN_TILT = 1.0
_FALLEN_TILT_IN_A_MOTION = 1.5
"""A kick or a bow leans further than a gait."""
_FASTEST_WHEEL = 100.0
_STANDING_UP_SECONDS = 2.0


def robot_values(name: str, export: Export, scene: "Scene | None") -> Values:
    """What is settled here, and not by the export, is added to its notes."""
    _check_joints(export, scene)
    sensors = _sensors(export, scene)
    values: Values = {"name": name, "rate_hz": export.rate_hz, "delay": 0, "episode_seconds": 10}
    values["policy"] = {"file": str(export.policy)} | ({"inputs": export.inputs} if export.inputs else {})
    if export.default_pose:
        values["default_pose"] = {joint: export.default_pose[joint] for joint in export.joints}
    values |= {"sensors": sensors, "observation": export.observation, "history": export.history}
    values["motion"] = export.motion
    values |= _actions(export)
    values["safety"] = _safety(export, "imu" in sensors)
    values["modes"] = _modes(export)
    values["sim"] = scene.sim if scene else {}
    if any(term["from"] == terms.WISH and "ranges" not in term for term in export.observation):
        export.notes.doubts.append(
            "The export does not say which twists were trained, so any is passed on. `ranges` limits them."
        )
    export.notes.doubts.append(
        "The topics suit the simulator. For a real robot, put in its driver's topics, messages and joint order."
    )
    return {key: value for key, value in values.items() if value != {}}


def _check_joints(export: Export, scene: "Scene | None") -> None:
    for joints in export.joints, export.policy_joints:
        if not joints:
            raise ValueError("it moves no joints")
        joint, uses = Counter(joints).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"it drives the joint '{joint}' twice")
    if not scene:
        return
    if absent := [joint for joint in export.joints if joint not in scene.joints]:
        raise ValueError(
            f"{scene.path} lacks its joints {', '.join(absent)}: is that this robot's scene? If it calls them "
            "otherwise, give --set action.joints=[...] with its name for each of these, in this order: "
            + ", ".join(export.joints)
        )
    if limp := [joint for joint in scene.motors if joint not in export.joints]:
        export.notes.doubts.append(f"The export does not drive the scene's {', '.join(limp)}.")
    if "keyframe" not in scene.sim:
        export.notes.doubts.append(
            "The scene has no keyframe, so episodes start with each joint at 0. Add one in which the robot "
            "stands, and name it in sim.keyframe."
        )


def _sensors(export: Export, scene: "Scene | None") -> Values:
    """The names are the same for all exports, so that one robot file can switch to another's policy."""
    read = {term.get("seen_from") or term["from"].partition(".")[0] for term in export.observation}
    base = {"site": scene.base_site} if scene and scene.base_site else {}
    sensors: Values = {"joints": {"topic": "joint_states", "type": "JointState"}}
    if read & {"imu", "odom"}:
        sensors["imu"] = {"topic": "imu", "type": "Imu"} | (
            {"site": export.imu_site} if export.imu_site else base
        )
    if "odom" in read:
        sensors["odom"] = {"topic": "odom", "type": "Odometry"} | base
        export.notes.doubts.append("The policy sees its base's velocity, so a real robot needs odometry.")
    sensors["cmd_vel"] = {"topic": "cmd_vel", "type": "Twist"}
    return sensors


def _each(values: ByJoint, joints: list[str]) -> Any:
    """One number where that says it all."""
    chosen = {joint: values[joint] for joint in joints if joint in values}
    return next(iter(chosen.values())) if len(set(chosen.values())) == 1 else chosen


def _actions(export: Export) -> Values:
    wheels = [joint for joint in export.joints if joint in export.wheels]
    legs = [joint for joint in export.joints if joint not in wheels]
    values: Values = {"policy_joints": export.policy_joints}  # always, so that `joints` can be reordered
    if legs and wheels:
        if legs + wheels != export.joints:
            export.notes.doubts.append("The command has the wheels last, which is not the hardware's order.")
        parts = {
            "legs": _part(export, legs, "actions.legs"),
            "wheels": _part(export, wheels, "actions.wheels"),
        }
        return values | {"actions": parts}
    return values | {"action": _part(export, export.joints, "action")}


def _part(export: Export, joints: list[str], key: str) -> Values:
    by_speed = joints[0] in export.wheels
    part: Values = {"topic": "joint_commands", "interface": "velocity" if by_speed else "position"}
    part["joints"] = joints
    # A held joint has no action, so its scale and clip mean nothing. It takes those of another.
    part["scale"] = _each(_filled(export.scale, joints), joints)
    usual = dict.fromkeys(joints, 0.0) if by_speed else export.default_pose or {}
    offset = {joint: export.offset.get(joint, usual.get(joint, 0.0)) for joint in joints}
    is_usual = all(value == usual.get(joint, 0.0) for joint, value in offset.items())
    part["offset"] = "default_pose" if is_usual and not by_speed else _each(offset, joints)
    if export.lowest_action:
        low = _each(_filled(export.lowest_action, joints), joints)
        high = _each(_filled(export.highest_action, joints), joints)
        part["clip"] = high if isinstance(low, float) and high == -low else {"low": low, "high": high}
    part |= _range(export, offset, by_speed)
    part["gains"] = _gains(export, joints, f"{key}.gains", by_speed)
    return part


def _filled(values: ByJoint, joints: list[str]) -> ByJoint:
    return dict.fromkeys(joints, next(iter(values.values()))) | values


def _range(export: Export, offset: ByJoint, by_speed: bool) -> Values:
    """A policy makes torque by aiming past a joint's end, so the joint's own range would weaken it."""
    widest = _FASTEST_WHEEL if by_speed else float(math.ceil(math.tau + max(map(abs, offset.values()))))
    joints = list(offset)
    ranges = {joint: export.target_ranges.get(joint, [-math.inf, math.inf]) for joint in joints}
    if not all(math.isfinite(end) for ends in ranges.values() for end in ends):
        what = (
            f"wheels' speeds may reach ±{widest:g} rad/s"
            if by_speed
            else f"targets may reach ±{widest:g} rad"
        )
        export.notes.assumed.append(
            f"The export sets no limit, so the {what}. safety.low and high narrow that."
        )
    low = {joint: ends[0] if math.isfinite(ends[0]) else -widest for joint, ends in ranges.items()}
    high = {joint: ends[1] if math.isfinite(ends[1]) else widest for joint, ends in ranges.items()}
    return {"low": _each(low, joints), "high": _each(high, joints)}


def _gains(export: Export, joints: list[str], key: str, by_speed: bool) -> Values:
    kp = {joint: export.kp[joint] for joint in joints}
    kd = {joint: export.kd[joint] for joint in joints}
    if by_speed and any(kp.values()):
        export.notes.doubts.append("The export gives the wheels a stiffness, and here they have none.")
    moved = [joint for joint in joints if joint in export.policy_joints]
    if limp := [joint for joint in moved if not (kd if by_speed else kp)[joint]]:
        which = "every joint" if limp == moved else ", ".join(limp)
        why = f"The export has 0 for {which}, as for an actuator that training modelled itself"
        if not by_speed:
            export.notes.missing[f"{key}.kp"] = f"the joints' stiffness. {why}"
        if by_speed or not all(kd[joint] for joint in limp):
            export.notes.missing[f"{key}.kd"] = f"the joints' damping. {why}"
    gains: Values = {"topic": "joint_gains", "kp": 0 if by_speed else kp, "kd": kd}
    return gains | ({"max_effort": _each(export.max_effort, joints)} if export.max_effort else {})


def _safety(export: Export, has_imu: bool) -> Values:
    safety: Values = {"stop": "damp"}
    if export.damping:
        safety["damping"] = _each(export.damping, export.joints)
    else:
        export.notes.assumed.append("A stopped robot keeps the policy's damping.")
    if has_imu:
        tilt = _FALLEN_TILT_IN_A_MOTION if export.motion else _FALLEN_TILT
        safety["soft"] = {"tilt": tilt}
        export.notes.assumed.append(f"A tilt of over {tilt:g} rad is a fall, which stops the robot.")
    return safety


def _modes(export: Export) -> Values:
    keyframes = [
        keyframe | {"pose": {j: value for j, value in keyframe["pose"].items() if j not in export.wheels}}
        if isinstance(keyframe["pose"], dict)
        else keyframe
        for keyframe in export.keyframes
    ]
    if not keyframes:
        keyframes = [{"pose": "default_pose", "seconds": _STANDING_UP_SECONDS}]
        gains = "" if export.standing_gains else ", with the policy's gains"
        export.notes.assumed.append(
            f"To stand up, the robot moves to the default pose in {_STANDING_UP_SECONDS:g} s{gains}."
        )
    stand: Values = {"keyframes": keyframes}
    if export.standing_gains:
        stand["gains"] = {name: _each(gain, export.joints) for name, gain in export.standing_gains.items()}
    return {
        "passive": {"damping": _each(export.damping or export.kd, export.joints)},
        "stand": stand,
        "track" if export.motion else "walk": {"policy": "own", "from": ["stand"]},
    }
