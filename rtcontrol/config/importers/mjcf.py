"""Joints, actuators and a floating base from a MuJoCo scene."""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from rtcontrol.config.importers.draft import Draft, Joint
from rtcontrol.config.xml_text import read_xml
from rtcontrol.errors import UserError
from rtcontrol.kinematics.models import load_scene
from rtcontrol.simulation.mujoco_actuators import Actuator, joints_moved_by

_ONE_AXIS = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)


def draft_from_scene(path: Path, stated_as: str) -> Draft:
    """`stated_as`: its path from the robot file."""
    read_xml(path)  # for its limits
    model = load_scene(path, "--mjcf")
    keyframe = next((index for index in range(model.nkey) if model.key(index).name), None)
    pose = model.qpos0 if keyframe is None else model.key_qpos[keyframe]
    draft = Draft("a MuJoCo scene", sim={"scene": stated_as})
    if keyframe is not None:
        draft.sim["keyframe"] = model.key(keyframe).name

    named = [
        index for index in range(model.njnt) if model.jnt_type[index] in _ONE_AXIS and model.joint(index).name
    ]
    driven: dict[int, Actuator | None] = {}
    for index in range(model.nu):
        if actuator := next((one for one in joints_moved_by(model, index) if one.joint in named), None):
            driven.setdefault(actuator.joint, actuator)
        else:
            draft.doubts.append(
                f"Actuator {model.actuator(index).name or index} is left out: it drives no named hinge or slide, "
                "and no fixed tendon whose joints an <equality> ties together."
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


def _joint(model: Any, index: int, actuator: Actuator | None, pose: Any) -> Joint:
    joint = Joint(model.joint(index).name, "effort", pose=float(pose[model.jnt_qposadr[index]]))
    joint.is_slide = model.jnt_type[index] == int(mujoco.mjtJoint.mjJNT_SLIDE)
    if model.jnt_limited[index]:
        joint.range = tuple(model.jnt_range[index].tolist())
    if model.jnt_actfrclimited[index]:
        joint.allow("effort", *model.jnt_actfrcrange[index].tolist())
    if actuator is None:
        return joint
    joint.interface = actuator.interface
    joint.is_on_tendon = actuator.is_on_tendon
    if commands := actuator.command_range():
        if joint.interface != "position":
            joint.allow(joint.interface, *commands)
        elif joint.range:
            joint.range = max(commands[0], joint.range[0]), min(commands[1], joint.range[1])
        else:
            joint.range = commands
    if efforts := actuator.effort_range():
        joint.allow("effort", *efforts)
    return joint
