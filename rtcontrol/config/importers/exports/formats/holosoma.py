"""holosoma: JSON values in the ONNX model's metadata. Most of what a policy needs is only in its Python."""

import json
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator

from rtcontrol.config.importers.exports import terms
from rtcontrol.config.importers.exports.export import Export, Notes, by_joint
from rtcontrol.config.importers.exports.source import Interval, Keys, Names, Source
from rtcontrol.config.importers.exports.target import G1_JOINTS, Target
from rtcontrol.config.loading import Values

_RATE_HZ = 50.0


class _Robot(NamedTuple):
    name: str
    joints: list[str]
    default_pose: list[float]
    angular_velocity_scale: float
    joint_velocity_scale: float


def _t1_limbs(*names: str) -> list[str]:
    return [f"{side}_{name}" for side in ("Left", "Right") for name in names]


_G1 = _Robot(
    "G1",
    G1_JOINTS,
    [*[-0.312, 0, 0, 0.669, -0.363, 0] * 2, 0, 0, 0, 0.2, 0.2, 0, 0.6, 0, 0, 0, 0.2, -0.2, 0, 0.6, 0, 0, 0],
    angular_velocity_scale=0.25,
    joint_velocity_scale=0.05,
)
_T1_ARM = "Shoulder_Pitch Shoulder_Roll Elbow_Pitch Elbow_Yaw Wrist_Pitch Wrist_Yaw Hand_Roll"
_T1_LEG = "Hip_Pitch Hip_Roll Hip_Yaw Knee_Pitch Ankle_Pitch Ankle_Roll"
_T1 = _Robot(
    "T1",
    ["AAHead_yaw", "Head_pitch", *_t1_limbs(*_T1_ARM.split()), "Waist", *_t1_limbs(*_T1_LEG.split())],
    [0, 0, 0.2, -1.35, 0, -0.5, 0, 0, 0, 0.2, 1.35, 0, 0.5, 0, 0, 0, 0, *[-0.2, 0, 0, 0.4, -0.25, 0] * 2],
    angular_velocity_scale=1.0,
    joint_velocity_scale=0.1,
)

_Json = BeforeValidator(json.loads)


class _Ranges(Keys):
    lin_vel_x: Interval
    lin_vel_y: Interval
    ang_vel_yaw: Interval


class _Metadata(Keys):
    dof_names: Annotated[Names, _Json]
    kp: Annotated[list[float], _Json]
    kd: Annotated[list[float], _Json]
    command_ranges: Annotated[_Ranges | None, _Json] = None
    action_scale: Annotated[float | list[float] | None, _Json] = None


def recognizes(source: Source) -> bool:
    return bool(source.inputs) and "dof_names" in source.values


def read(source: Source, target: Target) -> Export:
    metadata = source.keys(_Metadata)
    joints = metadata.dof_names
    robot = next((robot for robot in (_G1, _T1) if set(robot.joints) == set(joints)), None)
    tracks = "time_step" in source.inputs
    notes = Notes(assumed=[f"The policy runs at {_RATE_HZ:g} Hz."])
    scale = metadata.action_scale
    if scale is None:
        scale = 1.0 if tracks else 0.25
        notes.assumed.append(f"action.scale is {scale:g}.")
    if robot:
        notes.assumed.append(f"default_pose is that of holosoma's {robot.name}.")
    else:
        notes.missing["default_pose"] = "the default_dof_angles of training, in the order of dof_names"
    export = Export(
        trainer="holosoma",
        policy=source.path,
        rate_hz=_RATE_HZ,
        joints=joints,
        policy_joints=joints,
        default_pose=by_joint(robot.default_pose, robot.joints, "default_pose") if robot else None,
        kp=by_joint(metadata.kp, joints, "kp"),
        kd=by_joint(metadata.kd, joints, "kd"),
        scale=by_joint(scale, joints, "action_scale"),
        observation=[],
        notes=notes,
        history={"start": "zeros"},
        history_is_unstated=True,
    )
    if tracks:
        _add_tracking(export, target)
    else:
        export.observation = _walking(robot or _G1, metadata.command_ranges, notes)
    return export


def _walking(robot: _Robot, ranges: _Ranges | None, notes: Notes) -> list[Values]:
    """holosoma sorts its terms by their names."""
    turning = {"ranges": [ranges.ang_vel_yaw]} if ranges else {}
    moving = {"ranges": [ranges.lin_vel_x, ranges.lin_vel_y]} if ranges else {}
    rest = {"command": terms.WISH, "below": 0.01, "phases": [0.5, 0.5], "restart": True}
    clock = {"period_seconds": 1.0, "phases": [0, 0.5], "rest": rest}
    notes.assumed += [
        "The terms are those of holosoma's walking task, in alphabetical order.",
        f"The angular velocity is scaled by {robot.angular_velocity_scale:g} and the joints' by "
        f"{robot.joint_velocity_scale:g}, as for its {robot.name}.",
        "The gait clock has a period of 1 s and a hand for each foot. Both rest at half a turn at zero command.",
    ]
    return [
        terms.PREVIOUS_ACTION,
        terms.scaled(terms.ANGULAR_VELOCITY, robot.angular_velocity_scale),
        terms.TWIST | {"select": [2]} | turning,
        terms.TWIST | {"select": [0, 1]} | moving,
        {"from": "clock", "as": "cos"} | clock,
        terms.RELATIVE_POSITIONS,
        terms.scaled(terms.VELOCITIES, robot.joint_velocity_scale),
        terms.GRAVITY,
        {"from": "clock", "as": "sin"} | clock,
    ]


def _add_tracking(export: Export, target: Target) -> None:
    hinges = target.hinges_to("torso_link", export.joints, export.notes)
    export.observation = [
        terms.PREVIOUS_ACTION,
        terms.ANGULAR_VELOCITY,
        terms.RELATIVE_POSITIONS,
        terms.VELOCITIES,
        *terms.MOTION_JOINTS,
        terms.through(terms.MOTION_ORIENTATION, hinges),
    ]
    export.inputs = {"time_step": "tick"}
    export.motion = {"file": str(export.policy)}
    export.notes.assumed.append(
        "The terms are those of holosoma's tracking task, in alphabetical order and unscaled."
    )
    if hinges is None:
        export.notes.missing[f"observation.{len(export.observation) - 1}.through"] = (
            "the hinges from the IMU's body to the motion's anchor, as [{joint: NAME, axis: z}, ...]"
        )
    else:
        export.notes.assumed.append("The motion's anchor is torso_link.")
