"""unitree_rl_lab and unitree_rl_mjlab: `params/deploy.yaml`."""

from typing import Annotated, Any

from pydantic import Field

from rtcontrol.config.importers.exports import terms
from rtcontrol.config.importers.exports.export import Export, Notes, by_joint, picked
from rtcontrol.config.importers.exports.formats.unitree_states import States, by_motor
from rtcontrol.config.importers.exports.source import (
    HistoryLength,
    Indices,
    Interval,
    Keys,
    Period,
    Source,
    policy_near,
)
from rtcontrol.config.importers.exports.target import Target, waist_hinges
from rtcontrol.config.loading import Values
from rtcontrol.config.yaml_text import PythonTag
from rtcontrol.errors import unknown
from rtcontrol.settings import validate

_ACTIONS = "JointPositionAction", "JointVelocityAction"
_SWITCHES = "scale_first", "use_gym_history"
_WAIST_MOTORS = 12, 13, 14


class _Ranges(Keys):
    lin_vel_x: Interval
    lin_vel_y: Interval
    ang_vel_z: Interval


class _Command(Keys):
    ranges: _Ranges | None = None


class _Action(Keys):
    scale: float | list[float] = 1.0
    offset: float | list[float] = 0.0
    clip: list[Interval] = []
    joint_ids: Any = None


class _Asset(Keys):
    joint_ids: Any = None


class _Params(Keys):
    period: Period | None = None
    asset_cfg: _Asset | None = None


class _Term(Keys):
    params: _Params = _Params()
    scale: float | list[float] | None = None
    clip: Interval | None = None
    history_length: HistoryLength = 1


class _Deploy(Keys):
    joint_ids_map: Annotated[Indices, Field(min_length=1)]
    step_dt: Period
    stiffness: list[float]
    damping: list[float]
    default_joint_pos: list[float]
    commands: dict[str, _Command] = {}
    actions: Annotated[dict[str, _Action], Field(min_length=1)]
    observations: Annotated[dict[str, Any], Field(min_length=1)]


def recognizes(source: Source) -> bool:
    return "joint_ids_map" in source.values


def read(source: Source, target: Target) -> Export:
    deploy = source.keys(_Deploy)
    notes = Notes()
    motors = target.name_motors(deploy.joint_ids_map, notes)
    joints = [motors[motor] for motor in deploy.joint_ids_map]
    export = Export(
        trainer="Unitree",
        policy=policy_near(source.path),
        rate_hz=1 / deploy.step_dt,
        joints=list(motors.values()),
        policy_joints=[],
        default_pose=by_joint(deploy.default_joint_pos, joints, "default_joint_pos"),
        kp=by_motor(deploy.stiffness, motors, "stiffness"),
        kd=by_motor(deploy.damping, motors, "damping"),
        scale={},
        observation=[],
        notes=notes,
    )
    if len(deploy.stiffness) <= max(motors):
        notes.assumed.append("The gains skip the motors that joint_ids_map leaves out.")
    for name, action in deploy.actions.items():
        _add_action(export, name, action, joints)
    waist = waist_hinges([motors[motor] for motor in _WAIST_MOTORS if motor in motors])
    _Observation(export, deploy, joints, waist).add(source)
    states = States(source.path)
    states.add_to(export, motors)
    if any(term["from"].startswith("motion.") for term in export.observation):
        export.motion = terms.through(states.motion(export, joints), waist)
        notes.assumed.append("The motion's anchor is the torso, behind the G1's waist (motors 12 to 14).")
    return export


def _chosen(joints: list[str], ids: Any, key: str) -> list[str]:
    """Python's slice stands for a run of them, and usually for all."""
    if isinstance(ids, PythonTag) and ids.name.endswith("builtins.slice"):
        ends = ids.value
        if isinstance(ends, list) and 1 <= len(ends) <= 3 and all(isinstance(e, int | None) for e in ends):
            return joints[slice(*ends)]
    if isinstance(ids, list) and ids and all(isinstance(index, int) for index in ids):
        return picked(joints, ids, key)
    if ids in (None, [], "slice(None, None, None)"):
        return joints
    raise ValueError(f"{key}: should be a list of joints' numbers, not {ids!r:.60}")


def _add_action(export: Export, name: str, action: _Action, joints: list[str]) -> None:
    if name not in _ACTIONS:
        raise ValueError(unknown("action", name, _ACTIONS))
    key = f"actions.{name}"
    moved = _chosen(joints, action.joint_ids, f"{key}.joint_ids")
    export.policy_joints += moved
    export.scale |= by_joint(action.scale, moved, f"{key}.scale")
    export.offset |= by_joint(action.offset, moved, f"{key}.offset")
    export.limit_targets(moved, action.clip, f"{key}.clip")
    if name == "JointVelocityAction":
        export.wheels += moved


class _Observation:
    """The terms, which stand alone or in a group for each of the model's inputs."""

    def __init__(self, export: Export, deploy: _Deploy, joints: list[str], waist: list[Values]) -> None:
        self._export = export
        self._deploy = deploy
        self._joints = joints
        ranges = deploy.commands.get("base_velocity", _Command()).ranges
        twist = terms.TWIST | ({"ranges": list(ranges.model_dump().values())} if ranges else {})
        self._known = {
            "base_lin_vel": [terms.LINEAR_VELOCITY],
            "base_ang_vel": [terms.ANGULAR_VELOCITY],
            "projected_gravity": [terms.GRAVITY],
            "velocity_commands": [twist],
            "keyboard_velocity_commands": [twist],
            "gait_phase": [terms.RESTING_CLOCK],
            "joint_pos": [terms.POSITIONS],
            "joint_pos_rel": [terms.RELATIVE_POSITIONS],
            "joint_vel_rel": [terms.VELOCITIES],
            "last_action": [terms.PREVIOUS_ACTION],
            "motion_command": [term | self._taking(joints) for term in terms.MOTION_JOINTS],
            "motion_anchor_ori_b": [terms.through(terms.MOTION_ORIENTATION, waist)],
        }

    def add(self, source: Source) -> None:
        export = self._export
        stated = self._deploy.observations
        sections = {name: keys for name, keys in stated.items() if name not in _SWITCHES}
        is_grouped = all(
            isinstance(keys, dict) and not keys.keys() & _Term.model_fields for keys in sections.values()
        )
        groups = sections if is_grouped and sections else {"obs": stated}
        by_frame = any(keys.get("use_gym_history") is True for keys in (stated, *groups.values()))
        stacks: list[tuple[list[Values], int]] = []
        for group, keys in groups.items():
            own = self._group(keys, source)
            if by_frame:
                own = [(parts, own[0][1]) for parts, _ in own]
            if len(groups) > 1:
                named = [term for parts, _ in own for term in parts]
                for number, term in enumerate(named):
                    term["name"] = f"{group}_{number}"
                export.inputs[group] = {"terms": [term["name"] for term in named]}
                export.inputs[group] |= {"stack": "frame"} if by_frame else {}
            stacks += own
        if by_frame and len(groups) == 1:
            export.observation = [term for parts, _ in stacks for term in parts]
            export.history = {"length": max(stacks[0][1], 1), "stack": "frame"}
        else:
            export.observation, export.history = terms.with_histories(stacks)

    def _group(self, keys: Values, source: Source) -> list[tuple[list[Values], int]]:
        stacks = []
        scale_first = False
        for name, stated in keys.items():
            if name == "scale_first":  # it holds for the terms below it
                scale_first = stated is True
            elif name not in _SWITCHES:
                parts = terms.look_up(name, self._known)
                term = validate(_Term, stated, str(source.path), f"observations.{name}")
                parts = [part | self._own_keys(name, part, term.params) for part in parts]
                stacks.append(
                    (terms.adjusted(parts, term.scale, term.clip, not scale_first), term.history_length)
                )
        if not stacks:
            raise ValueError("observations: a group has no terms")
        return stacks

    def _own_keys(self, name: str, term: Values, params: _Params) -> Values:
        if name == "joint_pos":
            self._export.notes.assumed.append("joint_pos is absolute, and not relative to the default pose.")
        if term["from"].startswith("joints."):
            ids = params.asset_cfg.joint_ids if params.asset_cfg else None
            return self._taking(_chosen(self._joints, ids, f"observations.{name}.params.asset_cfg.joint_ids"))
        if term["from"] != "clock":
            return {}
        if not params.period:
            raise ValueError(f"observations.{name}.params.period: this key is required")
        self._export.notes.assumed.append(
            "The gait clock reads 0 while the wished twist is below 0.1, as in unitree_rl_mjlab. If it always "
            "ran in training, as in unitree_rl_lab, delete its `rest`."
        )
        return {"period_seconds": params.period}

    def _taking(self, joints: list[str]) -> Values:
        return {} if joints == self._export.policy_joints else {"joints": joints}
