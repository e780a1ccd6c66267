"""The robot that an export is meant for, as far as the command line tells: its scene, and its joints' names."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rtcontrol.config.importers.exports.export import Notes
from rtcontrol.config.loading import Values

if TYPE_CHECKING:
    from rtcontrol.config.importers.exports.scene import Scene


def _joints(*names: str) -> list[str]:
    return [f"{name}_joint" for name in names]


def _left_and_right(*names: str) -> list[str]:
    return _joints(*(f"{side}_{name}" for side in ("left", "right") for name in names))


_LEGS = "FR", "FL", "RR", "RL"
_SHOULDER = "shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow"
G1_WAIST = _joints("waist_yaw", "waist_roll", "waist_pitch")
G1_JOINTS = [
    *_left_and_right("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll"),
    *G1_WAIST,
    *_left_and_right(*_SHOULDER, "wrist_roll", "wrist_pitch", "wrist_yaw"),
]
_H1_JOINTS = [
    *_joints(
        "right_hip_roll", "right_hip_pitch", "right_knee", "left_hip_roll", "left_hip_pitch", "left_knee"
    ),
    *_joints("torso", "left_hip_yaw", "right_hip_yaw", "reserved", "left_ankle", "right_ankle"),
    *_joints(*(f"{side}_{name}" for side in ("right", "left") for name in _SHOULDER)),
]
_QUADRUPED_JOINTS = [
    *_joints(*(f"{leg}_{name}" for leg in _LEGS for name in ("hip", "thigh", "calf"))),
    *_joints(*(f"{leg}_foot" for leg in _LEGS)),
]
# Scenes list their joints in all sorts of orders. Each robot is known by a joint that only it has.
_SDK_ORDERS = {
    "FR_hip_joint": ("quadrupeds", _QUADRUPED_JOINTS),
    "waist_yaw_joint": ("G1", G1_JOINTS),
    "left_ankle_joint": ("H1", _H1_JOINTS),
}


def waist_hinges(joints: list[str]) -> list[Values]:
    """From the G1's pelvis to its torso."""
    return [{"joint": joint, "axis": axis} for joint, axis in zip(joints, "zxy", strict=False)]


@dataclass(frozen=True)
class Target:
    scene: "Scene | None"
    joints: list[str] | None
    """From `--set action.joints`."""

    def name_motors(self, motors: list[int], notes: Notes) -> dict[int, str]:
        """The joint of each of Unitree's motor numbers, in rising order."""
        motors = sorted(motors)
        if len(set(motors)) < len(motors):
            raise ValueError("it gives one motor two joints")
        if motors[-1] >= len(motors):
            notes.doubts.append(
                f"The motors' numbers have gaps, which a real message must skip too: {motors}."
            )
        if self.joints:
            if len(self.joints) != len(motors):
                raise ValueError(
                    f"it drives {len(motors)} motors, and --set action.joints names {len(self.joints)}"
                )
            return dict(zip(motors, self.joints, strict=True))
        if not self.scene:
            notes.doubts.append(
                "The export names no joints, so each is called by its motor's number. For names, run init "
                "again with --mjcf, or with --set action.joints=[...] in the order of the motors."
            )
            return {motor: f"motor_{motor}" for motor in motors}
        driven = self.scene.motors
        for mark, (robot, order) in _SDK_ORDERS.items():
            if mark in driven and all(motor < len(order) and order[motor] in driven for motor in motors):
                notes.assumed.append(f"The motors are numbered as Unitree's SDK does for its {robot}.")
                return {motor: order[motor] for motor in motors}
        notes.assumed.append("The motors are numbered in the order of the scene's actuators.")
        if motors[-1] < len(driven):
            return {motor: driven[motor] for motor in motors}
        if len(motors) == len(driven):
            return dict(zip(motors, driven, strict=True))
        raise ValueError(
            f"it drives {len(motors)} motors, and {self.scene.path} only {len(driven)}: is that this robot's scene?"
        )

    def hinges_to(self, anchor: str, joints: list[str], notes: Notes) -> list[Values] | None:
        """From the IMU's body to a motion's anchor. None where that is unknown."""
        if self.scene and (hinges := self.scene.hinges_to(anchor)) is not None:
            return hinges
        if anchor == "torso_link" and G1_WAIST[0] in joints:
            notes.assumed.append(
                "The IMU is in the pelvis, and the G1's waist leads from there to torso_link."
            )
            return [hinge for hinge in waist_hinges(G1_WAIST) if hinge["joint"] in joints]
        return None
