"""mjlab: lists with commas in the ONNX model's metadata."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from rtcontrol.config.importers.exports import terms
from rtcontrol.config.importers.exports.export import Export, Notes, by_joint
from rtcontrol.config.importers.exports.source import HistoryLength, Interval, Keys, Names, Source
from rtcontrol.config.importers.exports.target import Target
from rtcontrol.config.loading import Values
from rtcontrol.errors import unknown

_RATE_HZ = 50.0
_COMMANDS = {name: [terms.TWIST] for name in ("twist", "base_velocity", "velocity")}
_COMMANDS["motion"] = terms.MOTION_JOINTS


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _number(word: str) -> float:
    """Counts are written with decimals too."""
    return int(value) if (value := float(word)).is_integer() else value


def _numbers(text: str) -> list[Any]:
    """Semicolons divide a list inside the list."""
    return [list(map(_number, word.split(";"))) if ";" in word else _number(word) for word in _words(text)]


_Words = BeforeValidator(_words)
_Numbers = BeforeValidator(_numbers)


class _Metadata(Keys):
    joint_names: Annotated[Names, _Words]
    joint_stiffness: Annotated[list[float], _Numbers]
    joint_damping: Annotated[list[float], _Numbers]
    default_joint_pos: Annotated[list[float], _Numbers]
    action_scale: Annotated[list[float], _Numbers]
    observation_names: Annotated[Names, _Words]
    command_names: Annotated[list[str], _Words] = []
    anchor_body_name: str | None = None
    body_names: Annotated[list[str], _Words] = []
    # Only newer versions write these.
    observation_terms_scale: Annotated[list[float | list[float]], _Numbers] = []
    observation_terms_clip: Annotated[list[Interval], _Numbers] = []
    observation_terms_history_length: Annotated[list[HistoryLength], _Numbers] = []


def recognizes(source: Source) -> bool:
    return bool(source.inputs) and "observation_names" in source.values


def read(source: Source, target: Target) -> Export:
    metadata = source.keys(_Metadata)
    joints = metadata.joint_names
    scale = metadata.action_scale
    export = Export(
        trainer="mjlab",
        policy=source.path,
        rate_hz=_RATE_HZ,
        joints=joints,
        policy_joints=joints,
        default_pose=by_joint(metadata.default_joint_pos, joints, "default_joint_pos"),
        kp=by_joint(metadata.joint_stiffness, joints, "joint_stiffness"),
        kd=by_joint(metadata.joint_damping, joints, "joint_damping"),
        scale=by_joint(scale[0] if len(scale) == 1 else scale, joints, "action_scale"),
        observation=[],
        notes=Notes(assumed=[f"The policy runs at {_RATE_HZ:g} Hz."]),
        history_is_unstated=not metadata.observation_terms_history_length,
        inputs={"time_step": "tick"} if "time_step" in source.inputs else {},
    )
    export.notes.assumed.append(
        "The terms mean what they do in mjlab's own tasks, where joint_pos is relative to the default pose."
    )
    if not metadata.observation_terms_scale:
        export.notes.assumed.append("The terms are neither scaled nor clipped.")
    _add_observation(export, metadata)
    for number, term in enumerate(export.observation):
        if term["from"] == "clock":
            export.notes.missing[f"observation.{number}.period_seconds"] = "the period of the gait clock"
            export.notes.assumed.append("The gait clock reads 0 while the wished twist is below 0.1.")
        elif term["from"] == "motion.orientation":
            _add_anchor(export, number, metadata, target)
    if any(term["from"].startswith("motion.") for term in export.observation):
        export.motion["file"] = str(source.path)
    return export


def _add_observation(export: Export, metadata: _Metadata) -> None:
    names = metadata.observation_names
    known = {
        "base_lin_vel": [terms.LINEAR_VELOCITY],
        "base_ang_vel": [terms.ANGULAR_VELOCITY],
        "projected_gravity": [terms.GRAVITY],
        "joint_pos": [terms.RELATIVE_POSITIONS],
        "joint_vel": [terms.VELOCITIES],
        "actions": [terms.PREVIOUS_ACTION],
        "command": _command(metadata.command_names) if "command" in names else [],
        "phase": [terms.RESTING_CLOCK],
        "motion_anchor_ori_b": [terms.MOTION_ORIENTATION],
    }
    columns: list[list[Any]] = [
        metadata.observation_terms_scale or [1.0] * len(names),
        metadata.observation_terms_clip or [[]] * len(names),
        metadata.observation_terms_history_length or [1] * len(names),
    ]
    if any(len(column) != len(names) for column in columns):
        raise ValueError(f"each observation_terms_ entry should have {len(names)} values, one for each term")
    export.observation, export.history = terms.with_histories(
        [
            (terms.adjusted(terms.look_up(name, known), scale, clip), length)
            for name, scale, clip, length in zip(names, *columns, strict=True)
        ]
    )


def _command(names: list[str]) -> list[Values]:
    name = ",".join(names)
    if name not in _COMMANDS:
        raise ValueError(f"command_names: {unknown('command', name, _COMMANDS)}")
    return _COMMANDS[name]


def _add_anchor(export: Export, number: int, metadata: _Metadata, target: Target) -> None:
    anchor = metadata.anchor_body_name
    if not anchor or anchor not in metadata.body_names:
        raise ValueError(f"anchor_body_name: {unknown('body', anchor, metadata.body_names)}")
    export.motion["body"] = metadata.body_names.index(anchor)
    hinges = target.hinges_to(anchor, export.joints, export.notes)
    if hinges is None and export.motion["body"] == 0:
        export.notes.assumed.append(f"The IMU is on {anchor}, which is the motion's first body.")
    elif hinges is None:
        export.notes.missing[f"observation.{number}.through"] = (
            f"the hinges from the IMU's body to {anchor}, as [{{joint: NAME, axis: z}}, ...]"
        )
    export.observation[number] = terms.through(export.observation[number], hinges)
