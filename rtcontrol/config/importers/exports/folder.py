"""The folder of an imported policy: its robot file, and copies of the files that the policy needs."""

import copy
import filecmp
import os
import shutil
import textwrap
from pathlib import Path

from rtcontrol.config.importers.exports.importing import Imported
from rtcontrol.config.importers.robot_text import SCHEMA_FILE, comment
from rtcontrol.config.loading import Values
from rtcontrol.config.yaml_text import dump_yaml
from rtcontrol.errors import UserError
from rtcontrol.policies.onnx_files import external_files

_WIDTH = 110
_COMMENTS = {
    "policy": "Because the file names its policy, its folder can be given to eval and deploy.",
    "sensors": "The first drives the tick. cmd_vel is the wished twist. Any other that falls silent is a fault.",
    "observation": "What the policy sees, in this order.",
    "policy_joints": "The joints that the policy moves, in the order of its action. Any others are held.",
    "action": "A target is offset + scale * action. The motors apply kp * (target - position) - kd * velocity.",
    "actions": "A target is offset + scale * action. That of a wheel is a speed.",
    "safety": "A stop takes away the stiffness, so that the robot sinks down.",
    "modes": "Arming enters the first, and `rtcontrol switch NAME` another.",
}


def fill_folder(folder: Path, imported: Imported) -> str:
    """Copy the policy's files, so that the folder can go to the robot as it is. Returns the robot file's text."""
    values = copy.deepcopy(imported.values)
    copies: dict[Path, Path] = {}
    for section in filter(None, (values["policy"], values.get("motion"))):
        file = Path(section["file"])
        section["file"] = file.name
        for part in file, *(external_files(file) if file.suffix.lower() == ".onnx" else ()):
            copies[folder / part.relative_to(file.parent)] = part
    if scene := values.get("sim", {}).get("scene"):  # it stays where its meshes are
        values["sim"]["scene"] = Path(os.path.relpath(scene, folder.resolve())).as_posix()
    needed = {path: original for path, original in copies.items() if not _is_there(path, original)}
    folder.mkdir(parents=True, exist_ok=True)
    for path, original in needed.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(original, path)
        except OSError:
            path.unlink(missing_ok=True)
            raise
    return "\n".join([*_head(imported), *_body(values)])


def _is_there(path: Path, original: Path) -> bool:
    if not os.path.lexists(path):
        return False
    if not (path.is_file() and filecmp.cmp(path, original, shallow=False)):
        raise UserError(f"{path} already exists, and is never overwritten: choose another NAME")
    return True


def _head(imported: Imported) -> list[str]:
    lines = [
        f"# yaml-language-server: $schema={SCHEMA_FILE}",
        comment(f"Written by `rtcontrol init` from {imported.trainer}'s {imported.source.name}."),
        "# Units are SI. docs/robot-file-reference.md has every key.",
    ]
    for title, items in (
        ("ASSUMED, as the export does not say it:", imported.notes.assumed),
        ("GIVEN with --set, which overrides the above:", imported.given),
        ("CHECK:", imported.notes.doubts),
    ):
        lines += ["#", comment(title)] if items else []
        for item in dict.fromkeys(items):
            lines += map(comment, textwrap.wrap(item, _WIDTH, initial_indent="- ", subsequent_indent="  "))
    return [*lines, ""]


def _body(values: Values) -> list[str]:
    lines = []
    for key, value in values.items():
        if isinstance(value, dict | list):
            lines += ["", comment(_COMMENTS[key])] if key in _COMMENTS else [""]
            lines.append(dump_yaml({key: value}, _WIDTH).rstrip())
        else:
            lines.append(dump_yaml({key: value}, _WIDTH, flow=False).rstrip())
    return [*lines, ""]
