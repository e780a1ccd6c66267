"""How a command reaches MuJoCo's joints."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from rtcontrol.actions.command_types import TWISTS
from rtcontrol.actions.part import ActionPart
from rtcontrol.actions.servo import effort_law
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
                if part.spec.interface == "position" and not part.sends_efforts:
                    self._by_position.append((place, scene.model.jnt_qposadr[scene.joint(name)]))
        drives = [self._drive(scene.joint(joint), part) for joint, (part, _) in mixes.items()]
        self._inputs = [(array, index) for array, index, _ in drives]
        self._matrix = self._nominal = np.array(
            [factor * mix for (_, _, factor), (_, mix) in zip(drives, mixes.values(), strict=True)]
        )
        self._size = size
        self._gains = description.actions.gains
        self._served = description.actions.places(lambda part: part.sends_efforts)
        # The joints whose gains a motor driver would apply.
        driven = [part for part in description.actions.parts if part.gains and not part.sends_efforts]
        self._law = effort_law(driven, size) if driven else None
        joints = [scene.joint(joint) for part in driven for joint in part.joints]
        self._positions = scene.model.jnt_qposadr[joints]
        self._velocities = scene.model.jnt_dofadr[joints]
        self._setpoint = self.standing_still()

    def command(self, setpoint: Vector) -> None:
        self._setpoint = setpoint
        if self._law is None:
            self._actuate(setpoint[: self._size])

    def apply_gains(self) -> None:
        """Call it before each physics step."""
        if self._law:
            data = self._scene.data
            values = self._setpoint[: self._size].copy()
            values[self._law.places] = self._law.efforts(
                self._setpoint, data.qpos[self._positions], data.qvel[self._velocities]
            )
            self._actuate(values)

    def _actuate(self, values: Vector) -> None:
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
        command[self._served] = 0.0
        return command if self._gains is None else np.concatenate((command, self._gains))

    def _drive(self, joint: int, part: ActionPart) -> tuple[Any, int, float]:
        """The array, index and factor through which a command reaches this joint."""
        model = self._scene.model
        interface = "effort" if part.gains else part.spec.interface
        on_joint = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (
            model.actuator_trnid[:, 0] == joint
        )
        kinds = {actuator_kind(model, index): index for index in np.flatnonzero(on_joint).tolist()}
        if part.gains:
            for index in kinds.values():
                _make_a_motor(model, index)
            kinds = {"effort": min(kinds.values())} if kinds else {}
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


def _make_a_motor(model: Any, index: int) -> None:
    """The robot file's gains replace those that the scene gives a servo. Its limit on force stays."""
    if actuator_kind(model, index) != "effort":
        model.actuator_biasprm[index] = 0.0
        model.actuator_gainprm[index, 0] = 1.0
        model.actuator_ctrllimited[index] = False


def actuator_kind(model: Any, index: int) -> str:
    if model.actuator_biastype[index] != mujoco.mjtBias.mjBIAS_AFFINE:
        return "effort"
    _, by_position, by_velocity = model.actuator_biasprm[index, :3]
    return "position" if by_position else "velocity" if by_velocity else "effort"
