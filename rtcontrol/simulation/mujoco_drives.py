"""How a command reaches MuJoCo's joints."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from rtcontrol.actions.command_types import TWISTS
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.simulation.mujoco_sensors import Scene


class Drives:
    def __init__(self, scene: Scene, description: Description) -> None:
        self._bare = scene.data.qfrc_applied
        self._scene = scene
        self._stop = description.command_limits.stop
        size = description.actions.command_size
        wheels = description.robot.sim.wheels
        mixes: dict[str, tuple[ActionPart, Vector]] = {}
        """For each joint of the scene, its share of each value of the command."""
        self._by_position: list[tuple[int, int]] = []
        for part in description.actions.parts:
            for place, name in enumerate(part.joints, part.place.start):
                if part.spec.type not in TWISTS:
                    shares = {name: 1.0}
                elif wheels and name in ("linear.x", "angular.z"):
                    right = (1.0 if name == "linear.x" else wheels.separation / 2) / wheels.radius
                    shares = {wheels.left: right if name == "linear.x" else -right, wheels.right: right}
                else:
                    raise ValueError(
                        "a Twist is simulated by `sim.wheels`, which follow linear.x and angular.z"
                    )
                for joint, share in shares.items():
                    mixes.setdefault(joint, (part, np.zeros(size)))[1][place] = share
                if part.spec.interface == "position":
                    self._by_position.append((place, scene.model.jnt_qposadr[scene.joint(name)]))
        drives = [self._drive(scene.joint(joint), part) for joint, (part, _) in mixes.items()]
        self._inputs = [(array, index) for array, index, _ in drives]
        self._matrix = self._nominal = np.array(
            [factor * mix for (_, _, factor), (_, mix) in zip(drives, mixes.values(), strict=True)]
        )

    def command(self, values: Vector) -> None:
        for (array, index), value in zip(self._inputs, (self._matrix @ values).tolist(), strict=True):
            array[index] = value

    def scale_bare_joints(self, draw: Callable[[], float]) -> None:
        """The strength of the motors that no actuator of the scene stands for."""
        factors = [[draw() if array is self._bare else 1.0] for array, _ in self._inputs]
        self._matrix = self._nominal * factors

    def standing_still(self) -> Vector:
        command = self._stop.copy()
        for place, address in self._by_position:
            command[place] = self._scene.data.qpos[address]
        return command

    def _drive(self, joint: int, part: ActionPart) -> tuple[Any, int, float]:
        """The array, index and factor through which a command reaches this joint."""
        model = self._scene.model
        interface = part.spec.interface
        on_joint = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (
            model.actuator_trnid[:, 0] == joint
        )
        kinds = {actuator_kind(model, index): index for index in np.flatnonzero(on_joint).tolist()}
        if interface in kinds:
            index = kinds[interface]
            gear = model.actuator_gear[index, 0]
            factor = 1 / (gear * model.actuator_gainprm[index, 0]) if interface == "effort" else gear
            return self._scene.data.ctrl, index, factor
        if interface == "effort" and not kinds:
            return self._bare, model.jnt_dofadr[joint], 1.0
        raise ValueError(
            f"the joint '{model.joint(joint).name}' has no {interface} actuator. "
            f"Valid choices for {part.key}.interface: {', '.join(kinds) or 'effort'}"
        )


def actuator_kind(model: Any, index: int) -> str:
    if model.actuator_biastype[index] != mujoco.mjtBias.mjBIAS_AFFINE:
        return "effort"
    _, by_position, by_velocity = model.actuator_biasprm[index, :3]
    return "position" if by_position else "velocity" if by_velocity else "effort"
