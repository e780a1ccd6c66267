"""From an export's path to a robot file that has been checked against its policy."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rtcontrol.config.contract import as_described
from rtcontrol.config.description import Description
from rtcontrol.config.importers.exports.export import Export, Notes
from rtcontrol.config.importers.exports.finding import find_export
from rtcontrol.config.importers.exports.robot_values import robot_values
from rtcontrol.config.importers.exports.target import Target
from rtcontrol.config.loading import Values, with_assignments
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.policies.onnx_policy import open_file
from rtcontrol.policies.policy_file import is_torchscript, load_policy

_JOINTS = "action.joints"


@dataclass(frozen=True)
class Imported:
    trainer: str
    source: Path
    values: Values
    """The robot file's, with absolute paths."""
    notes: Notes
    given: list[str]
    """The keys that came by `--set`."""


def import_export(name: str, path: Path, scene_file: Path | None, assignments: Values) -> Imported:
    source, form = find_export(path)
    target = _target(scene_file, assignments.get(_JOINTS))
    try:
        export = form.read(source, target)
        if target.joints and not set(target.joints) <= set(export.joints):
            export = export.with_names(target.joints)
        values = _rounded(robot_values(name, export, target.scene))
    except ValueError as error:
        raise UserError(f"{source.path}: {error}") from None
    # Names that the reader has used are in place, also where the action has several parts.
    changes = {key: value for key, value in assignments.items() if key != _JOINTS or value != export.joints}
    values = with_assignments(values, changes)
    _ask_for_what_is_missing(export, source.path, values, assignments)
    label = f"the robot from {source.path}"
    description = Description(values, label)
    _damp_as_given(values, assignments, export)
    if (
        export.frame_size not in (None, size := description.observation.frame_size)
        and "observation" not in changes
    ):
        raise UserError(
            f"{source.path} states {export.frame_size} observations, but the terms that {export.trainer} "
            f"uses have {size}. If its code was changed, give the terms with --set observation=[...]"
        )
    policy = Path(values["policy"]["file"])
    if is_torchscript(policy):
        export.notes.doubts.append(
            "The policy is TorchScript, which can run code, so init has not loaded it. eval and deploy do."
        )
    else:
        if export.history_is_unstated and not any(key.startswith("history") for key in assignments):
            _find_history(values, policy, description.observation.frame_size, export.notes)
        load_policy(policy, as_described(Description(values, label)))
    if description.observation.motion:
        seconds = description.observation.motion.ticks / description.robot.rate_hz
        if "episode_seconds" not in assignments:
            values["episode_seconds"] = max(values["episode_seconds"], math.ceil(seconds))
    return Imported(export.trainer, source.path, values, export.notes, list(assignments))


def _target(scene_file: Path | None, joints: Any) -> Target:
    if joints is not None and not (isinstance(joints, list) and all(isinstance(j, str) for j in joints)):
        raise UserError(f"--set {_JOINTS}: should be a list of names, such as [hip, knee]")
    if not scene_file:
        return Target(None, joints)
    require("sim", "reading a scene", only="mujoco")
    from rtcontrol.config.importers.exports.scene import Scene

    return Target(Scene(scene_file), joints)


def _rounded(value: Any) -> Any:
    """A copy in which float32's 0.4000000059604645 reads 0.4, and nothing is shared."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    if not isinstance(value, float):
        return value
    number = float(f"{value:.7g}")
    return int(number) if number.is_integer() and abs(number) < 1e7 else number


def _ask_for_what_is_missing(export: Export, source: Path, values: Values, assignments: Values) -> None:
    missing = {
        key: meaning
        for key, meaning in export.notes.missing.items()
        if not any(f"{key}.".startswith(f"{given}.") or given.startswith(f"{key}.") for given in assignments)
    }
    policy = values["policy"].get("file") if isinstance(values.get("policy"), dict) else None
    if not isinstance(policy, str) or not Path(policy).is_file():
        missing["policy.file"] = f"the policy's file. There is none at {policy or export.policy}"
    if missing:
        lines = "".join(f"\n  --set {key}=...  {meaning}" for key, meaning in missing.items())
        raise UserError(f"{source} does not say all that its policy needs. Run init again with:{lines}")


def _damp_as_given(values: Values, assignments: Values, export: Export) -> None:
    """The passive mode damps as the stop does, which may have come only by `--set`."""
    given = assignments.get("safety.damping", None if export.damping else assignments.get("action.gains.kd"))
    if given is not None and not any(key.startswith("modes") for key in assignments):
        values["modes"]["passive"]["damping"] = given


def _find_history(values: Values, policy: Path, frame_size: int, notes: Notes) -> None:
    shape = open_file(policy).get_inputs()[0].shape
    length, rest = divmod(math.prod(size for size in shape if isinstance(size, int)), frame_size)
    if length > 1 and not rest:
        values["history"] = {"length": length, "stack": "term"} | values.get("history", {})
        notes.assumed.append(
            f"The model's input fits {length} ticks, so each term has that history, oldest first."
        )
    else:
        values.pop("history", None)
