"""The fitted scene, as files."""

import math
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from rtcontrol.identification.plant import open_spec
from rtcontrol.identification.result import Fit
from rtcontrol.runs.bundles import Bundle, scene_bundle


def fitted_scene(fit: Fit) -> Bundle:
    """With its includes written out, and with copies of its meshes and textures."""
    plant = fit.plant
    values = {joint: {kind: one.value for kind, one in own.items()} for joint, own in fit.joints.items()}
    plant.change(values, with_strengths=False)
    model = plant.model
    spec = open_spec(plant.path)
    spec.compile()
    _state_all_inertias(spec, model)
    for joint in spec.joints:
        if joint.id in fit.joints:
            _state_joint(spec, joint, model)
    for actuator in spec.actuators:
        if (
            actuator.id in plant.motors.values()
        ):  # in place of a `dampratio`, which would follow the new masses
            actuator.biasprm[2] = model.actuator_biasprm[actuator.id, 2]
    spec.compile()
    original = scene_bundle(plant.path)
    entry = Path(original.entry).with_suffix(".xml").as_posix()
    assets = {
        name: data
        for name, data in original.files.items()
        if Path(name).suffix.lower() not in (".xml", ".urdf")
    }
    return Bundle(entry, assets | {entry: spec.to_xml().encode()})


def _state_all_inertias(spec: Any, model: Any) -> None:
    """Or the compiler might work them out again, from the geoms or from a total mass."""
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
    spec.compiler.settotalmass = -1
    for body in spec.bodies[1:]:
        if model.body_mass[body.id]:
            body.explicitinertial = True
            body.fullinertia = np.full(6, np.nan)
            body.mass = model.body_mass[body.id]
            body.inertia = model.body_inertia[body.id]
            body.ipos = model.body_ipos[body.id]
            body.iquat = model.body_iquat[body.id]


def _state_joint(spec: Any, joint: Any, model: Any) -> None:
    own = model.joint(joint.id)
    is_in_degrees = spec.compiler.degree and own.type[0] == int(mujoco.mjtJoint.mjJNT_HINGE)
    unit = math.degrees(1) if is_in_degrees else 1.0
    if np.ndim(joint.damping):  # newer versions of MuJoCo have further terms after it
        joint.damping[0] = own.damping[0]
    else:
        joint.damping = own.damping[0]
    joint.frictionloss = own.frictionloss[0]
    joint.armature = own.armature[0]
    joint.ref = unit * own.qpos0[0]
    joint.springref = unit * own.qpos_spring[0]
    if own.limited[0]:
        joint.range = unit * own.range
