"""The scene as a replay needs it: held still, without contacts, and with all of its control laws inside MuJoCo."""

from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from rtcontrol.actions.part import ActionPart
from rtcontrol.config.assets import locate
from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.kinematics.models import load_scene
from rtcontrol.simulation.mujoco_actuators import Actuator
from rtcontrol.simulation.mujoco_backend import substeps_of
from rtcontrol.simulation.mujoco_drives import Drives
from rtcontrol.simulation.mujoco_hanging import Stand
from rtcontrol.simulation.mujoco_sensors import Scene
from rtcontrol.simulation.mujoco_variation import MASS, STRENGTH, carried_bodies, motor_strengths

_CHANGED = (
    *MASS,
    *STRENGTH,
    "dof_damping",
    "dof_frictionloss",
    "dof_armature",
    "qpos0",
    "qpos_spring",
    "jnt_range",
)


class Kind(Enum):
    """What is fitted for a joint."""

    DAMPING = "damping"
    """With that of a position servo in the scene, since no motion tells the two apart."""
    FRICTION = "friction"
    ARMATURE = "armature"
    STRENGTH = "motor_strength"
    OFFSET = "encoder_offset"
    """What the encoder reads more than the scene's angle."""
    MASS = "mass"


JointValues = Mapping[Kind, float]


def open_spec(path: Path) -> Any:
    try:
        return mujoco.MjSpec.from_file(str(path))
    except ValueError as error:
        raise UserError(f"sim.scene: {path} cannot be edited, so name it as MJCF: {error}") from None


class Plant:
    def __init__(self, description: Description) -> None:
        robot = description.robot
        if not robot.sim.scene:
            raise UserError(
                f"the robot '{robot.name}' has no MuJoCo scene to fit: give one with --set sim.scene=PATH"
            )
        for tool in description.actions.cartesian:
            raise UserError(
                f"{tool.key} sends a {tool.spec.type}, and what the robot's own controller told its joints is in no "
                "log. Record with a robot file that commands their positions"
            )
        self.description = description
        self.path = locate(robot.sim.scene)
        plain = load_scene(self.path, "sim.scene")
        try:
            drives = Drives(Scene(plain, mujoco.MjData(plain)), description)
            self.model = model = self._with_spare_motors(list(drives.mixes))
            self.data = mujoco.MjData(model)
            self.scene = Scene(model, self.data)
            self._strengths = motor_strengths(self.scene, robot, drives)
            self._stand = Stand(self.scene, robot, holds=True)
            if robot.sim.keyframe:
                mujoco.mj_resetDataKeyframe(model, self.data, self.scene.find("key", robot.sim.keyframe))
        except ValueError as error:
            raise UserError(f"the robot does not fit the scene {self.path}: {error}") from None
        self.base = self._stand.base
        self.start_pose = self.data.qpos.copy()
        self.step_seconds = model.opt.timestep = robot.period / substeps_of(description, model.opt.timestep)
        self.own_flags = int(model.opt.disableflags)
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT) | int(
            mujoco.mjtDisableBit.mjDSBL_SENSOR
        )

        self.mixes = drives.mixes
        self.motors: dict[int, int] = {}
        """The actuator of each commanded joint."""
        self._servos: dict[int, Actuator] = {}
        self._to_controls = np.zeros((description.actions.command_size, model.nu))
        self._idle_controls = np.zeros(model.nu)
        for spare, (joint, (part, mix)) in enumerate(drives.mixes.items(), plain.nu):
            own = drives.actuator_of.get(joint)
            factor, offset = (1.0, 0.0) if part.gains or not own else own.control()
            self.motors[joint] = motor = spare if part.gains or not own else own.index
            self._to_controls[:, motor] = factor * mix
            self._idle_controls[motor] = offset
            if part.gains:
                self._make_a_servo(spare, joint, part, own)
            elif not own:
                model.actuator_gainprm[spare, 0] = 1.0
            elif own.interface == "position" and not own.is_on_tendon:
                self._servos[joint] = own
        self._match_the_integrator()
        self._nominal = {name: getattr(model, name).copy() for name in _CHANGED}
        self.change({})

    def controls(self, commands: np.ndarray) -> np.ndarray:
        return commands @ self._to_controls + self._idle_controls

    def nominal(self, joint: int) -> dict[Kind, float]:
        nominal = self._nominal
        dof = self.model.jnt_dofadr[joint]
        strength = float(self._strengths[joint])
        values = {
            Kind.DAMPING: nominal["dof_damping"][dof] + strength * self.servo_damping(joint),
            Kind.FRICTION: nominal["dof_frictionloss"][dof],
            Kind.ARMATURE: nominal["dof_armature"][dof],
            Kind.STRENGTH: strength,
            Kind.OFFSET: 0.0,
            Kind.MASS: nominal["body_mass"][carried_bodies(self.model, joint)].sum(),
        }
        return {kind: float(value) for kind, value in values.items()}

    def change(self, values: Mapping[int, JointValues], with_strengths: bool = True) -> None:
        """Give these joints these values, and all else its own. Strengths belong to the robot file, not the scene."""
        model = self.model
        for name, array in self._nominal.items():
            getattr(model, name)[:] = array
        strengths = self._strengths.copy()
        for joint, changes in values.items():
            nominal = self.nominal(joint)
            own = nominal | dict(changes)
            dof = model.jnt_dofadr[joint]
            strengths[joint] = own[Kind.STRENGTH]
            by_servo = own[Kind.STRENGTH] * self.servo_damping(joint)
            model.dof_damping[dof] = max(0.0, own[Kind.DAMPING] - by_servo)
            if by_servo > own[Kind.DAMPING]:
                model.actuator_biasprm[self.motors[joint], 2] *= own[Kind.DAMPING] / by_servo
            model.dof_frictionloss[dof] = own[Kind.FRICTION]
            model.dof_armature[dof] = own[Kind.ARMATURE]
            # MuJoCo turns a link by its position minus `ref`, so the position is then what the encoder reads.
            model.qpos0[model.jnt_qposadr[joint]] += own[Kind.OFFSET]
            model.qpos_spring[model.jnt_qposadr[joint]] += own[Kind.OFFSET]
            model.jnt_range[joint] += own[Kind.OFFSET]
            if nominal[Kind.MASS]:
                for name in MASS:
                    getattr(model, name)[carried_bodies(model, joint)] *= own[Kind.MASS] / nominal[Kind.MASS]
        for joint, motor in self.motors.items() if with_strengths else ():
            for name in STRENGTH:
                getattr(model, name)[motor] *= strengths[joint]
        self._stand.set_constants()

    def holds(self, joint: int) -> bool:
        """Whether a servo takes it to a commanded position."""
        return joint in self.mixes and self.mixes[joint][0].spec.interface == "position"

    def branch(self, joint: int) -> int:
        """Joints of different branches, such as the legs of a base that is held, do not feel each other."""
        model = self.model
        if model.neq or model.ntendon:
            return 0
        body = model.jnt_bodyid[joint]
        while model.body_weldid[model.body_parentid[body]] not in (0, self.base):
            body = model.body_parentid[body]
        return int(body)

    def servo_damping(self, joint: int) -> float:
        servo = self._servos.get(joint)
        return float(-self._nominal["actuator_biasprm"][servo.index, 2] * servo.ratio**2) if servo else 0.0

    def _with_spare_motors(self, joints: list[int]) -> Any:
        """One for each of these joints, after the scene's own actuators. They have no strength yet."""
        spec = open_spec(self.path)
        plain = spec.compile()
        for key in spec.keys:
            key.ctrl = []
        for joint in joints:
            motor = spec.add_actuator(default=mujoco.MjSpec().default)
            motor.trntype = mujoco.mjtTrn.mjTRN_JOINT
            motor.target = plain.joint(joint).name
            motor.gainprm[0] = 0.0
        return spec.compile()

    def _make_a_servo(self, motor: int, joint: int, part: ActionPart, own: Actuator | None) -> None:
        """The law of the robot file's `gains`, which the simulator works out between physics steps."""
        model = self.model
        assert part.gains
        place = part.joints.index(model.joint(joint).name)
        kp = part.gains.kp[place]
        kd = part.gains.kd[place]
        ranges = [(-part.gains.max_effort[place], part.gains.max_effort[place])]
        if own:
            ranges += filter(None, (own.effort_range(), own.command_range()))
        on_the_joint = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (
            model.actuator_trnid[:, 0] == joint
        )
        model.actuator_gainprm[on_the_joint] = 0.0
        model.actuator_biasprm[on_the_joint] = 0.0
        model.actuator_biastype[motor] = mujoco.mjtBias.mjBIAS_AFFINE
        model.actuator_gainprm[motor, 0] = kd if part.spec.interface == "velocity" else kp
        model.actuator_biasprm[motor, 1:3] = -kp, -kd
        model.actuator_forcelimited[motor] = True
        model.actuator_forcerange[motor] = max(low for low, _ in ranges), min(high for _, high in ranges)

    def _match_the_integrator(self) -> None:
        """The simulator holds the efforts of `gains` for a step. Of MuJoCo's integrators, only Euler's does so too."""
        parts = [part for part, _ in self.mixes.values()]
        is_all_efforts = all(part.gains or part.spec.interface == "effort" for part in parts)
        if is_all_efforts and self.model.opt.integrator == int(mujoco.mjtIntegrator.mjINT_IMPLICITFAST):
            self.model.opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
