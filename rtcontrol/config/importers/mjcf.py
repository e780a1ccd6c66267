"""Joints, actuators and a floating base from a MuJoCo scene."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from rtcontrol.config.importers.draft import Draft, Joint
from rtcontrol.config.importers.xml_text import read_xml
from rtcontrol.errors import UserError
from rtcontrol.simulation.mujoco_backend import load_model
from rtcontrol.simulation.mujoco_drives import actuator_kind

_ONE_AXIS = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)


def draft_from_scene(path: Path, stated_as: str) -> Draft:
    """`stated_as`: its path from the robot file."""
    read_xml(path)  # for its limits
    model = load_model(path, "--mjcf")
    keyframe = next((index for index in range(model.nkey) if model.key(index).name), None)
    pose = model.qpos0 if keyframe is None else model.key_qpos[keyframe]
    draft = Draft("a MuJoCo scene", sim={"scene": stated_as})
    if keyframe is not None:
        draft.sim["keyframe"] = model.key(keyframe).name

    named = [
        index for index in range(model.njnt) if model.jnt_type[index] in _ONE_AXIS and model.joint(index).name
    ]
    driven: dict[int, int | None] = {}
    for actuator in range(model.nu):
        joint = int(model.actuator_trnid[actuator, 0])
        if model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_JOINT and joint in named:
            driven.setdefault(joint, actuator)
        else:
            draft.doubts.append(
                f"Actuator {model.actuator(actuator).name or actuator} is left out: it drives no named hinge or slide."
            )
    leaders = _leaders(model)
    draft.doubts += [
        f"An <equality> ties {model.joint(follower).name} to {model.joint(leader).name}, and both have an actuator: "
        "their commands can fight. Take one actuator out of the scene."
        for follower, leader in leaders.items()
        if follower in driven and leader in driven
    ]
    if not (driven := driven or dict.fromkeys(joint for joint in named if joint not in leaders)):
        raise UserError(f"{path} has no named hinge or slide joint to command: give the joints names")
    draft.joints = [_joint(model, joint, actuator, pose) for joint, actuator in driven.items()]

    roots = {model.body_rootid[model.jnt_bodyid[joint]] for joint in driven}
    draft.passive = [
        model.joint(j).name
        for j in named
        if j not in driven and model.body_rootid[model.jnt_bodyid[j]] in roots
    ]
    floating = set(model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])
    if base := next(iter(roots & floating), None):
        site = next(
            (
                model.site(s).name
                for s in range(model.nsite)
                if model.site_bodyid[s] == base and model.site(s).name
            ),
            None,
        )
        if len(floating) == 1 or site:
            where = {"site": site} if len(floating) > 1 else {}
            draft.sensors = {
                "imu": {"topic": "imu", "type": "Imu"} | where,
                "odom": {"topic": "odom", "type": "Odometry"} | where,
            }
        else:
            draft.doubts.append("The floating base has no named <site>, so it gets no Imu and no Odometry.")
    return draft


def _leaders(model: Any) -> dict[int, int]:
    """For each joint that an <equality> moves, the joint that it follows, or -1 if it is held still."""
    ties = np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0.astype(bool))
    return {int(model.eq_obj1id[tie]): int(model.eq_obj2id[tie]) for tie in ties}


def _joint(model: Any, index: int, actuator: int | None, pose: Any) -> Joint:
    joint = Joint(model.joint(index).name, "effort", pose=float(pose[model.jnt_qposadr[index]]))
    joint.is_slide = model.jnt_type[index] == int(mujoco.mjtJoint.mjJNT_SLIDE)
    if model.jnt_limited[index]:
        joint.range = tuple(model.jnt_range[index].tolist())
    if model.jnt_actfrclimited[index]:
        joint.allow("effort", *model.jnt_actfrcrange[index].tolist())
    if actuator is None:
        return joint
    joint.interface = actuator_kind(model, actuator)
    gear = model.actuator_gear[actuator, 0]
    if model.actuator_ctrllimited[actuator]:
        controls = model.actuator_ctrlrange[actuator]
        if joint.interface == "effort":
            joint.allow("effort", *sorted((controls * gear * model.actuator_gainprm[actuator, 0]).tolist()))
        elif joint.interface == "velocity":
            joint.allow("velocity", *sorted((controls / gear).tolist()))
        else:
            low, high = sorted((controls / gear).tolist())
            joint.range = (
                (max(low, joint.range[0]), min(high, joint.range[1])) if joint.range else (low, high)
            )
    if model.actuator_forcelimited[actuator]:
        joint.allow("effort", *sorted((model.actuator_forcerange[actuator] * gear).tolist()))
    return joint
