"""Isaac Lab: the IO descriptors that `--export_io_descriptors` writes."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rtcontrol.config.importers.exports import terms
from rtcontrol.config.importers.exports.export import Export, Notes, by_joint
from rtcontrol.config.importers.exports.source import (
    HistoryLength,
    Interval,
    Keys,
    Names,
    Period,
    Source,
    policy_near,
)
from rtcontrol.config.importers.exports.target import Target
from rtcontrol.config.loading import Values
from rtcontrol.errors import unknown

_ACTIONS = "joint_position_action", "joint_velocity_action"
_TERMS = {
    "base_lin_vel": terms.LINEAR_VELOCITY,
    "base_ang_vel": terms.ANGULAR_VELOCITY,
    "projected_gravity": terms.GRAVITY,
    "generated_commands": terms.TWIST,
    "joint_pos": terms.POSITIONS,
    "joint_pos_rel": terms.RELATIVE_POSITIONS,
    "joint_vel": terms.VELOCITIES,
    "joint_vel_rel": terms.VELOCITIES,
    "last_action": terms.PREVIOUS_ACTION,
}


def _first_row(values: Any) -> Any:
    """A tensor is written with a row for each environment."""
    return values[0] if isinstance(values, list) and values and isinstance(values[0], list) else values


_Numbers = Annotated[float | list[float], BeforeValidator(_first_row)]


class _Action(Keys):
    name: str
    joint_names: Names | None = None
    scale: _Numbers = 1.0
    offset: _Numbers = 0.0
    clip: list[Interval] = []


class _Articulation(Keys):
    joint_names: Names
    default_joint_pos: list[float]
    default_joint_stiffness: list[float]
    default_joint_damping: list[float]


class _Overloads(Keys):
    scale: _Numbers | None = None
    clip: Interval | None = None
    history_length: HistoryLength = 0


class _Extras(Keys):
    modifiers: Any = None


class _Term(Keys):
    name: str
    shape: list[int] = []
    joint_names: Names | None = None
    joint_pos_offsets: _Numbers | None = None
    joint_vel_offsets: _Numbers | None = None
    overloads: _Overloads = _Overloads()
    extras: _Extras = _Extras()


class _Groups(Keys):
    policy: Annotated[list[_Term], Field(min_length=1)]


class _Scene(Keys):
    dt: Period


class _Descriptors(Keys):
    actions: Annotated[list[_Action], Field(min_length=1)]
    articulations: Annotated[dict[str, _Articulation], Field(min_length=1)]
    observations: _Groups
    scene: _Scene


def recognizes(source: Source) -> bool:
    return "articulations" in source.values and "observations" in source.values


def read(source: Source, target: Target) -> Export:
    descriptors = source.keys(_Descriptors)
    articulations = descriptors.articulations
    if "robot" not in articulations and len(articulations) > 1:
        raise ValueError(f"articulations: none of {', '.join(articulations)} is called robot")
    robot = articulations.get("robot") or next(iter(articulations.values()))
    joints = robot.joint_names
    export = Export(
        trainer="Isaac Lab",
        policy=policy_near(source.path),
        rate_hz=1 / descriptors.scene.dt,
        joints=joints,
        policy_joints=[],
        default_pose=by_joint(robot.default_joint_pos, joints, "default_joint_pos"),
        kp=by_joint(robot.default_joint_stiffness, joints, "default_joint_stiffness"),
        kd=by_joint(robot.default_joint_damping, joints, "default_joint_damping"),
        scale={},
        observation=[],
        notes=Notes(),
    )
    for action in descriptors.actions:
        _add_action(export, action)
    export.observation, export.history = terms.with_histories(
        [(_term(export, term), term.overloads.history_length) for term in descriptors.observations.policy]
    )
    if any(term["from"] == terms.WISH for term in export.observation):
        export.notes.assumed.append("generated_commands is the wished twist: forward, sideways and yaw rate.")
    return export


def _add_action(export: Export, action: _Action) -> None:
    if action.name not in _ACTIONS:
        raise ValueError(unknown("action", action.name, _ACTIONS))
    key = f"actions.{action.name}"
    if not (moved := action.joint_names):
        raise ValueError(f"{key}.joint_names: this key is required")
    for joint in moved:
        if joint not in export.joints:
            raise ValueError(f"{key}.joint_names: {unknown('joint', joint, export.joints)}")
    export.policy_joints += moved
    export.scale |= by_joint(action.scale, moved, f"{key}.scale")
    export.offset |= by_joint(action.offset, moved, f"{key}.offset")
    export.limit_targets(moved, action.clip, f"{key}.clip")
    if action.name == "joint_velocity_action":
        export.wheels += moved


def _term(export: Export, stated: _Term) -> list[Values]:
    term = dict(terms.look_up(stated.name, _TERMS))
    if stated.extras.modifiers:
        raise ValueError(f"the term '{stated.name}' has modifiers, whose code the export does not hold")
    if term["from"] == terms.WISH and stated.shape != [3]:
        raise ValueError(f"the term '{stated.name}' has the shape {stated.shape}, so it is no wished twist")
    if term["from"].startswith("joints."):
        joints = stated.joint_names or export.joints
        if joints != export.policy_joints:
            term["joints"] = joints
        if stated.name == "joint_pos_rel" and stated.joint_pos_offsets is not None:
            offsets = by_joint(stated.joint_pos_offsets, joints, "joint_pos_offsets")
            if not offsets.items() <= (export.default_pose or {}).items():
                term["offset"] = offsets
        if stated.name == "joint_vel_rel":
            offsets = by_joint(stated.joint_vel_offsets or 0, joints, "joint_vel_offsets")
            term |= {"offset": offsets} if any(offsets.values()) else {}
    return terms.adjusted([term], stated.overloads.scale, stated.overloads.clip)
