"""rl_sar: `ROBOT/POLICY/config.yaml`, laid over `ROBOT/base.yaml`."""

from pathlib import Path
from typing import Literal

from rtcontrol.config.importers.exports import terms
from rtcontrol.config.importers.exports.export import Export, Notes, by_joint, picked
from rtcontrol.config.importers.exports.source import Indices, Keys, Names, Period, Source, read_source
from rtcontrol.config.importers.exports.target import Target, waist_hinges
from rtcontrol.config.loading import Values

# These are in rl_sar's C++, by robot.
_DAMPING = dict.fromkeys(("a1", "b2", "b2w", "g1", "go2", "go2w", "gr1t1", "gr1t2", "l4w4"), 8.0)
_DAMPING |= {"lite3": 2.5, "tita": 1.0}
_CROUCHED_LEG = dict.fromkeys(("a1", "b2", "b2w", "go2", "go2w", "l4w4", "tita"), (0.0, 1.36, -2.65))
_CROUCHED_LEG |= {"lite3": (0.0, -1.36, 2.65)}


class _Base(Keys):
    joint_names: Names
    joint_mapping: Indices | None = None
    fixed_kp: list[float] | None = None
    fixed_kd: list[float] | None = None


class _Config(Keys):
    dt: Period
    decimation: Period
    model_name: str
    joint_mapping: Indices
    rl_kp: list[float]
    rl_kd: list[float]
    default_dof_pos: list[float]
    action_scale: float | list[float]
    torque_limits: list[float] | None = None
    wheel_indices: Indices = []
    clip_actions_lower: list[float] = []
    clip_actions_upper: list[float] = []
    observations: Names
    num_observations: int | None = None
    observations_history: list[int] = []
    observations_history_priority: Literal["time", "term"] | None = None
    clip_obs: float | None = None
    lin_vel_scale: float | None = None
    ang_vel_scale: float | None = None
    dof_pos_scale: float | None = None
    dof_vel_scale: float | None = None
    commands_scale: list[float] | None = None
    motion_file: str | None = None
    waist_joint_indices: Indices = []


def recognizes(source: Source) -> bool:
    return "rl_kp" in _section(source)


def read(source: Source, target: Target) -> Export:
    base_file = read_source(_base_file(source.path))
    base = Source(base_file.path, _section(base_file)).keys(_Base)
    config = Source(source.path, _section(base_file) | _section(source)).keys(_Config)
    joints = picked(base.joint_names, config.joint_mapping, "joint_mapping")
    wheels = picked(joints, config.wheel_indices, "wheel_indices")
    export = Export(
        trainer="rl_sar",
        policy=source.path.parent / config.model_name,
        rate_hz=1 / (config.dt * config.decimation),
        joints=[joint for joint in base.joint_names if joint in joints],
        policy_joints=joints,
        default_pose=by_joint(config.default_dof_pos, joints, "default_dof_pos"),
        kp=by_joint(config.rl_kp, joints, "rl_kp"),
        kd=by_joint(config.rl_kd, joints, "rl_kd"),
        scale=by_joint(config.action_scale, joints, "action_scale"),
        observation=[],
        notes=Notes(),
        wheels=wheels,
        frame_size=config.num_observations,
    )
    if config.torque_limits:
        export.max_effort = by_joint(config.torque_limits, joints, "torque_limits")
    if config.clip_actions_lower and config.clip_actions_upper:
        export.lowest_action = by_joint(config.clip_actions_lower, joints, "clip_actions_lower")
        export.highest_action = by_joint(config.clip_actions_upper, joints, "clip_actions_upper")
    if config.observations_history:
        if not config.observations_history_priority:
            export.notes.assumed.append("The history is stacked by frame.")
        stack = "term" if config.observations_history_priority == "term" else "frame"
        export.history = {"ages": config.observations_history, "stack": stack, "start": "zeros"}
        export.notes.assumed.append("The history starts as zeros.")
    waist = waist_hinges(picked(base.joint_names, config.waist_joint_indices, "waist_joint_indices"))
    export.observation = _observation(config, export, waist)
    if config.motion_file:
        motion = {"file": str(source.path.parent / config.motion_file), "joints": base.joint_names}
        export.motion = terms.through(motion, waist)
        export.notes.assumed.append(
            "The motion is played at one frame a tick, and the waist turns about z, x and y."
        )
    _add_states(export, base, str(next(iter(base_file.values))))
    return export


def _section(source: Source) -> Values:
    """Each file has one key at its top, which is its folder's path."""
    sections = list(source.values.values())
    return sections[0] if len(sections) == 1 and isinstance(sections[0], dict) else {}


def _base_file(config: Path) -> Path:
    for folder in config.resolve().parents[:4]:
        if (folder / "base.yaml").is_file():
            return folder / "base.yaml"
    raise ValueError("the robot's base.yaml has the joints' names and the rate: put it into the folder above")


def _observation(config: _Config, export: Export, waist: list[Values]) -> list[Values]:
    positions = terms.RELATIVE_POSITIONS | ({"zeroed": export.wheels} if export.wheels else {})
    known: dict[str, tuple[list[Values], str | None]] = {
        "lin_vel": ([terms.LINEAR_VELOCITY], "lin_vel_scale"),
        "ang_vel": ([terms.ANGULAR_VELOCITY], "ang_vel_scale"),
        "gravity_vec": ([terms.GRAVITY], None),
        "commands": ([terms.TWIST], "commands_scale"),
        "dof_pos": ([positions], "dof_pos_scale"),
        "dof_vel": ([terms.VELOCITIES], "dof_vel_scale"),
        "actions": ([terms.PREVIOUS_ACTION], None),
        "whole_body_tracking/motion_command": (terms.MOTION_JOINTS, None),
        "whole_body_tracking/motion_anchor_ori_b": ([terms.through(terms.MOTION_ORIENTATION, waist)], None),
    }
    observation = []
    for name in config.observations:
        parts, scale_key = terms.look_up(name, known)
        scale = getattr(config, scale_key) if scale_key else 1.0
        if scale is None:
            raise ValueError(f"{scale_key}: this key is required for the term '{name}'")
        clip = _action_clip(config) if name == "actions" else config.clip_obs
        observation += [terms.scaled(part, scale) | ({"clip": clip} if clip else {}) for part in parts]
    return observation


def _action_clip(config: _Config) -> Values | float | None:
    """The policy sees its action as it was clipped."""
    largest = config.clip_obs or float("inf")
    low = [max(bound, -largest) for bound in config.clip_actions_lower]
    high = [min(bound, largest) for bound in config.clip_actions_upper]
    if not (low and high) or set(high) | {-bound for bound in low} == {largest}:
        return config.clip_obs
    return {"low": low, "high": high}


def _add_states(export: Export, base: _Base, robot: str) -> None:
    if base.fixed_kp and base.fixed_kd:
        order = picked(base.joint_names, base.joint_mapping or range(len(base.joint_names)), "joint_mapping")
        export.standing_gains = {
            "kp": by_joint(base.fixed_kp, order, "fixed_kp"),
            "kd": by_joint(base.fixed_kd, order, "fixed_kd"),
        }
    if robot in _DAMPING:
        export.damping = dict.fromkeys(export.joints, _DAMPING[robot])
        export.notes.assumed.append(f"A stopped {robot} has a damping of {_DAMPING[robot]:g}.")
    legs = [joint for joint in export.joints if joint not in export.wheels]
    if robot in _CROUCHED_LEG and len(legs) % 3 == 0:
        crouch = dict(zip(legs, _CROUCHED_LEG[robot] * (len(legs) // 3), strict=True))
        export.keyframes = [{"pose": crouch, "seconds": 1}, {"pose": "default_pose", "seconds": 2}]
        export.notes.assumed.append(f"To stand up, the {robot} crouches for 1 s and rises for 2 s.")
