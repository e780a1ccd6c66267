"""`rtcontrol init --export`."""

import json
import os
from argparse import Namespace
from pathlib import Path

from rtcontrol.cli.options import refuse
from rtcontrol.cli.printing import command, say
from rtcontrol.config.importers.exports.folder import fill_folder
from rtcontrol.config.importers.exports.importing import import_export
from rtcontrol.config.importers.robot_text import SCHEMA_FILE
from rtcontrol.config.json_schema import robot_json_schema
from rtcontrol.config.loading import parse_assignments
from rtcontrol.errors import UserError


def run(args: Namespace) -> None:
    refuse(args, "with --export", "--urdf", "--from-graph", "--interface")
    folder: Path = args.name
    robot_file = folder / "robot.yaml"
    if os.path.lexists(robot_file):
        raise UserError(f"{robot_file} already exists, and is never overwritten: choose another NAME")
    imported = import_export(folder.resolve().name, args.export, args.mjcf, parse_assignments(args.set))
    try:
        text = fill_folder(folder, imported)
        (folder / SCHEMA_FILE).write_text(json.dumps(robot_json_schema(), indent=2) + "\n", encoding="utf-8")
        robot_file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write into {folder}: {error.strerror}") from None
    say(f"wrote {robot_file} from {imported.trainer}'s {imported.source.name}, with a copy of the policy")
    for assumption in dict.fromkeys(imported.notes.assumed):
        say(f"assumed: {assumption}")
    for doubt in imported.notes.doubts:
        say(f"check: {doubt}")
    if not args.mjcf:
        say(f"next: {command('doctor', folder)}")
    else:
        say(
            f"next: {command('eval', folder, *([] if 'motion' in imported.values else ['--twist', '0.5,0,0']))}"
        )
