"""Robot files on disk: `extends`, paths relative to the file that states them, and `--set`."""

import copy
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from rtcontrol.config.assets import PACKAGE_URL, builtin_models, builtin_robots
from rtcontrol.config.schema.modes import OWN_POLICY
from rtcontrol.config.yaml_text import parse_yaml, read_yaml
from rtcontrol.errors import UserError, unknown

Values = dict[str, Any]
FileKey = Literal["task", "extra_loss", "scene", "motion", "model", "base"]
MAX_EXTENDS = 16
TEXT_KEYS = (
    "name",
    "task",
    "sim.scene",
    "motion.file",
    "policy.file",
    "base.policy",
    "policy.prompt",
    "detector.file",
    "algo.extra_loss",
    "reset.prompt",
)
"""`--set` takes their values as they are, and not as YAML."""


def read_robot_file(path: Path, children: tuple[Path, ...] = ()) -> Values:
    """A file's keys laid over those of the files that it extends."""
    if path.resolve() in children or len(children) > MAX_EXTENDS:
        raise UserError(f"{path}: `extends` goes round in a circle, or through over {MAX_EXTENDS} files")
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise UserError(f"{path} is not a robot file: it should hold keys such as name, sensors and action")
    anchor_paths(values, path.resolve().parent)
    parent = values.pop("extends", None)
    if parent is None:
        return _merged({}, values)
    parent_path = builtin_robots().get(str(parent)) or path.parent / _expanded(str(parent))
    if not parent_path.is_file():
        raise UserError(
            f"{path}: extends: {unknown('robot', parent, builtin_robots())}, or a robot file's path"
        )
    return _merged(read_robot_file(parent_path, (*children, path.resolve())), values)


def _expanded(path: str) -> str:
    """pathlib would raise for the home of an unknown user, which is only one more file that is not there."""
    return os.path.expanduser(path)  # noqa: PTH111


def _merged(base: Values, changes: Values) -> Values:
    """Mappings merge, all else replaces, and null brings back the default."""
    merged = dict(base)
    for key, value in changes.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = _merged(base[key] if isinstance(base.get(key), dict) else {}, value)
        else:
            merged[key] = value
    return merged


def file_settings(values: Values) -> Iterator[tuple[Values, FileKey]]:
    """The section and key of each setting that may name a file: a scene, or code as `FILE:NAME`."""
    algo = values.get("algo")
    sections = [algo, *algo.values()] if isinstance(algo, dict) else []
    places: list[tuple[Any, FileKey]] = [(values.get("sim"), "scene"), (values, "task")]
    places += [(section, "extra_loss") for section in sections]
    for section, key in places:
        if isinstance(section, dict) and isinstance(section.get(key), str):
            yield section, key


def anchor_paths(values: Values, folder: Path) -> None:
    def anchored(path: str) -> str:
        return path if path.startswith(PACKAGE_URL) else str((folder / _expanded(path)).resolve())

    if isinstance(motion := values.get("motion"), dict) and isinstance(motion.get("file"), str):
        motion["file"] = anchored(motion["file"])
    for tool in tools.values() if isinstance(tools := values.get("tools"), dict) else ():
        if isinstance(tool, dict) and isinstance(tool.get("model"), str):
            tool["model"] = anchored(tool["model"])
    for term in terms if isinstance(terms := values.get("observation"), list) else ():
        encoder = term.get("encoder") if isinstance(term, dict) else None
        # Any other is an id on the hub.
        if (
            encoder
            and isinstance(encoder, str)
            and (encoder.endswith(".onnx") or Path(anchored(encoder)).is_dir())
        ):
            term["encoder"] = anchored(encoder)
    if isinstance(detector := values.get("detector"), dict) and isinstance(detector.get("file"), str):
        detector["file"] = anchored(detector["file"])
    for section, key in file_settings(values):
        if key == "scene":
            section[key] = anchored(section[key])
        elif ".py:" in section[key]:
            file, _, name = section[key].rpartition(":")
            section[key] = f"{anchored(file)}:{name}"
    for mode in modes.values() if isinstance(modes := values.get("modes"), dict) else ():
        name = mode.get("policy") if isinstance(mode, dict) else None
        if name and isinstance(name, str) and name != OWN_POLICY and name not in builtin_models():
            mode["policy"] = anchored(name)
    if isinstance(policy := values.get("policy"), dict) and isinstance(policy.get("file"), str):
        policy["file"] = anchored(policy["file"])
    name = values["base"].get("policy") if isinstance(values.get("base"), dict) else None
    if name and isinstance(name, str) and "://" not in name and name not in builtin_models():
        values["base"]["policy"] = anchored(name)


def parse_assignments(assignments: Sequence[str]) -> Values:
    """`KEY=VALUE` texts as dotted keys and YAML values."""
    parsed = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        key = key.strip()
        if not equals or not all(key.split(".")):
            raise UserError(f"--set takes KEY=VALUE, such as algo.lr=3e-4, not '{assignment}'")
        is_text = key in TEXT_KEYS and text.strip() not in ("", "null")
        parsed[key] = text if is_text else parse_yaml(text, f"--set {key}")
    return parsed


def with_assignments(values: Values, assignments: Values) -> Values:
    """A copy with each dotted key set. Paths are relative to the working folder."""
    values = copy.deepcopy(values)
    for key, value in assignments.items():
        *parents, last = key.split(".")
        holder: Any = values
        for part in parents:
            holder = (
                holder.setdefault(part, {}) if isinstance(holder, dict) else holder[_index(holder, part, key)]
            )
        if not isinstance(holder, dict):
            holder[_index(holder, last, key)] = value
        elif value is None:
            holder.pop(last, None)
        else:
            holder[last] = copy.deepcopy(value)
    anchor_paths(values, Path.cwd())
    return values


def _index(holder: Any, part: str, key: str) -> int:
    if not isinstance(holder, list):
        raise UserError(f"--set {key}: there is no key '{part}' inside the value {holder!r}")
    if not part.isdecimal() or int(part) >= len(holder):
        raise UserError(f"--set {key}: '{part}' should be a position in a list, from 0 to {len(holder) - 1}")
    return int(part)
