"""unitree_rl_gym: a config of `deploy_mujoco`, of `deploy_real`, or both."""

from pathlib import Path
from typing import Literal

from rtcontrol.config.importers.exports import terms
from rtcontrol.config.importers.exports.export import Export, Notes, by_joint
from rtcontrol.config.importers.exports.source import Indices, Keys, Period, Source, read_source
from rtcontrol.config.importers.exports.target import Target
from rtcontrol.config.loading import Values

_ROOT = "{LEGGED_GYM_ROOT_DIR}"
_GAIT_SECONDS = 0.8
_PASSIVE_DAMPING = 8.0


class _Config(Keys):
    policy_path: str
    control_dt: Period | None = None
    simulation_dt: Period | None = None
    control_decimation: Period | None = None
    kps: list[float]
    kds: list[float]
    default_angles: list[float]
    action_scale: float | list[float]
    ang_vel_scale: float
    dof_pos_scale: float
    dof_vel_scale: float
    cmd_scale: list[float]
    num_obs: int
    max_cmd: list[float] = []
    imu_type: Literal["pelvis", "torso"] = "pelvis"
    leg_joint2motor_idx: Indices = []
    arm_waist_joint2motor_idx: Indices = []
    arm_waist_kps: list[float] = []
    arm_waist_kds: list[float] = []
    arm_waist_target: list[float] = []


def recognizes(source: Source) -> bool:
    return "default_angles" in source.values and "kps" in source.values


def real_twin(path: Path) -> Path | None:
    """For a config of the simulator: the real robot's, which says more."""
    folder = path.resolve().parent
    twin = folder.parent.parent / "deploy_real" / folder.name / path.name
    if folder.parent.name != "deploy_mujoco" or not twin.is_file():
        return None
    policies = {str(read_source(file).values.get("policy_path")) for file in (path, twin)}
    return twin if len(policies) == 1 else None


def read(source: Source, target: Target) -> Export:
    config = source.keys(_Config)
    notes = Notes()
    joints, legs, held = _joints(config, target, notes)
    export = Export(
        trainer="unitree_rl_gym",
        policy=_policy_file(config.policy_path, source.path),
        rate_hz=1 / _period(config),
        joints=joints,
        policy_joints=legs,
        default_pose=by_joint(config.default_angles, legs, "default_angles"),
        kp=by_joint(config.kps, legs, "kps"),
        kd=by_joint(config.kds, legs, "kds"),
        scale=by_joint(config.action_scale, legs, "action_scale"),
        observation=[],
        notes=notes,
        frame_size=config.num_obs,
        damping=dict.fromkeys(joints, _PASSIVE_DAMPING),
    )
    if held and export.default_pose:
        export.default_pose |= by_joint(config.arm_waist_target, held, "arm_waist_target")
        export.kp |= by_joint(config.arm_waist_kps, held, "arm_waist_kps")
        export.kd |= by_joint(config.arm_waist_kds, held, "arm_waist_kds")
    waist = _waist(export, held, target) if config.imu_type == "torso" else None
    ranges = {"ranges": [[-most, most] for most in config.max_cmd]} if config.max_cmd else {}
    export.observation = [
        terms.scaled(terms.through(terms.ANGULAR_VELOCITY, waist), config.ang_vel_scale),
        terms.through(terms.GRAVITY, waist),
        terms.scaled(terms.TWIST | ranges, config.cmd_scale),
        terms.scaled(terms.RELATIVE_POSITIONS, config.dof_pos_scale),
        terms.scaled(terms.VELOCITIES, config.dof_vel_scale),
        terms.PREVIOUS_ACTION,
    ]
    notes.assumed.append(
        "The terms are angular velocity, gravity, the wished twist, positions, velocities and the last action."
    )
    if config.num_obs != 9 + 3 * len(legs):
        export.observation.append({"from": "clock", "period_seconds": _GAIT_SECONDS})
        notes.assumed.append(f"Then come the sine and cosine of a gait clock of {_GAIT_SECONDS} s.")
    notes.assumed.append(f"A stopped robot has a damping of {_PASSIVE_DAMPING:g}.")
    return export


def _period(config: _Config) -> float:
    if config.control_dt:
        return config.control_dt
    if config.simulation_dt and config.control_decimation:
        return config.simulation_dt * config.control_decimation
    raise ValueError("it needs control_dt, or simulation_dt and control_decimation")


def _joints(config: _Config, target: Target, notes: Notes) -> tuple[list[str], list[str], list[str]]:
    """All that are commanded, those that the policy moves, and those that are held."""
    count = len(config.default_angles)
    if not count:
        raise ValueError("default_angles: it is empty")
    scene = None if target.joints else target.scene
    leg_motors = config.leg_joint2motor_idx or list(range(count))
    held_motors = config.arm_waist_joint2motor_idx
    if scene and (not config.leg_joint2motor_idx or len(scene.motors) == count):
        legs = [joint for joint in scene.joints if joint in scene.motors]
        if len(legs) != count:
            raise ValueError(
                f"it has {count} joints, and {scene.path} has {len(legs)}. Use the scene that it was trained "
                "in, or the config of deploy_real, which says how the other joints are held"
            )
        notes.assumed.append("The policy's joints are the scene's, in their order.")
        if held_motors:
            notes.doubts.append(
                f"The real robot also holds {len(held_motors)} joints of its arms and waist, which this scene "
                "lacks. For that robot, run init again with its whole scene, or with none."
            )
        return legs, legs, []
    names = target.name_motors([*leg_motors, *held_motors], notes)
    return list(names.values()), [names[m] for m in leg_motors], [names[m] for m in held_motors]


def _waist(export: Export, held: list[str], target: Target) -> list[Values] | None:
    """From an IMU in the torso to the pelvis, of which the policy wants to know."""
    if held and target.scene and held[0] in target.scene.joints:
        export.imu_site = target.scene.site_behind(held[0])
    if held and (export.imu_site or not target.scene):
        export.notes.assumed.append(f"The IMU is in the torso, which {held[0]} turns about z.")
        return [{"joint": held[0], "axis": "-z"}]
    export.notes.doubts.append(
        "The real robot's IMU is in the torso, and the scene's in the pelvis. For the real one, give both of "
        "the IMU's terms `through: [{joint: WAIST, axis: -z}]`."
    )
    return None


def _policy_file(stated: str, config: Path) -> Path:
    """The root is the trainer's checkout, which may since have moved."""
    relative = stated.replace(_ROOT + "/", "")
    folders = config.resolve().parents
    places = [*(folder / relative for folder in folders[:5]), folders[0] / Path(relative).name]
    usual = folders[min(3, len(folders) - 1)] / relative
    return next((place for place in places if place.is_file()), usual)
