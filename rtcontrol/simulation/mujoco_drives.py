"""How a command reaches MuJoCo's joints."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rtcontrol.actions.part import ActionPart
from rtcontrol.actions.servo import effort_law
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.simulation.cartesian_controller import CartesianController
from rtcontrol.simulation.mujoco_actuators import Actuator, joints_moved_by
from rtcontrol.simulation.mujoco_sensors import Scene


class _Input(NamedTuple):
    """A joint's command, times `factor` and plus `offset`, goes into `array[place]`."""

    array: Any
    place: int
    factor: float
    offset: float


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
                if not part.spec.is_base_twist:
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
        self._actuators = [
            one for index in range(scene.model.nu) for one in joints_moved_by(scene.model, index)
        ]
        self._taken: dict[int, int] = {}
        """The joint that each actuator in use is commanded through."""
        self.actuator_of: dict[int, Actuator] = {}
        """For each commanded joint that has one."""
        self.mixes = {scene.joint(joint): mix for joint, mix in mixes.items()}
        self._inputs = [self._input(joint, part) for joint, (part, _) in self.mixes.items()]
        self._matrix = self._nominal = np.array(
            [one.factor * mix for one, (_, mix) in zip(self._inputs, mixes.values(), strict=True)]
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
        self._controllers = [
            (CartesianController(part, scene.model.opt.timestep), places)
            for part, places in description.actions.cartesian.items()
        ]
        self._setpoint = self.standing_still()

    def command(self, setpoint: Vector) -> None:
        self._setpoint = setpoint
        for controller, places in self._controllers:
            controller.take(setpoint[places])
        if not (self._law or self._controllers):
            self._actuate(setpoint[: self._size])

    def before_step(self) -> None:
        """What the robot's own drivers and controllers do before each physics step."""
        if not (self._law or self._controllers):
            return
        values = self._setpoint[: self._size].copy()
        for controller, _ in self._controllers:
            controller.step()
            values[controller.part.place] = controller.joints
        if self._law:
            data = self._scene.data
            values[self._law.places] = self._law.efforts(
                self._setpoint, data.qpos[self._positions], data.qvel[self._velocities]
            )
        self._actuate(values)

    def _actuate(self, values: Vector) -> None:
        for one, value in zip(self._inputs, (self._matrix @ values).tolist(), strict=True):
            one.array[one.place] = value + one.offset

    def scale_bare_joints(self, factor_of: Callable[[int], float]) -> None:
        """The strength of the motors that no actuator of the scene stands for."""
        factors = [[1.0 if joint in self.actuator_of else factor_of(joint)] for joint in self.mixes]
        self._matrix = self._nominal * factors

    def standing_still(self) -> Vector:
        """The setpoint that keeps the joints where they are. Cartesian controllers start anew from there."""
        command = self._stop.copy()
        for place, address in self._by_position:
            command[place] = self._scene.data.qpos[address]
        command[self._served] = 0.0
        tools = [
            controller.rest_at(command[controller.part.place].copy()) for controller, _ in self._controllers
        ]
        return np.concatenate((command, [] if self._gains is None else self._gains, *tools))

    def _input(self, joint: int, part: ActionPart) -> _Input:
        model = self._scene.model
        interface = "effort" if part.gains else part.spec.interface
        actuators = [one for one in self._actuators if one.joint == joint]
        if interface == "effort":  # it acts on the joint alone, so each joint of a tendon can have its own
            actuators = [one for one in actuators if not one.is_on_tendon]
        kinds = {one.interface: one for one in sorted(actuators, key=lambda one: not one.is_on_tendon)}
        if part.gains and kinds:
            for one in kinds.values():
                one.make_a_motor()
            kinds = {"effort": min(kinds.values(), key=lambda one: one.index)}
        if actuator := kinds.get(interface):
            if (other := self._taken.setdefault(actuator.index, joint)) != joint:
                raise ValueError(
                    f"one tendon moves both '{model.joint(other).name}' and '{model.joint(joint).name}': "
                    f"leave the second out of {part.key}.joints, and it follows the first"
                )
            self.actuator_of[joint] = actuator
            return _Input(self._scene.data.ctrl, actuator.index, *actuator.control())
        if interface == "effort" and not kinds:
            return _Input(self._bare, model.jnt_dofadr[joint], 1.0, 0.0)
        raise ValueError(
            f"the joint '{model.joint(joint).name}' has no {interface} actuator. "
            f"Valid choices for {part.key}.interface: {', '.join(kinds) or 'effort'}"
        )
