"""`rtcontrol init`."""

import json
import os
from argparse import Namespace
from pathlib import Path

from rtcontrol.cli.options import refuse
from rtcontrol.cli.printing import command, say
from rtcontrol.config.description import Description
from rtcontrol.config.importers.cautious import Caution
from rtcontrol.config.importers.draft import MAX_JOINTS, Draft, Joint
from rtcontrol.config.importers.robot_text import SCHEMA_FILE, RobotText
from rtcontrol.config.importers.task_text import task_text
from rtcontrol.config.importers.tool_text import ToolRobotText, tool_task_text
from rtcontrol.config.importers.urdf import draft_from_urdf
from rtcontrol.config.json_schema import robot_json_schema
from rtcontrol.config.xml_text import parse_xml, read_xml
from rtcontrol.config.yaml_text import parse_yaml
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.launcher.graph import given_namespace

_URDF_FILE = "robot.urdf"


def run(args: Namespace) -> None:
    folder: Path = args.name
    robot_file = folder / "robot.yaml"
    task_file = folder / "task.py"
    if not args.from_graph:
        refuse(args, "without --from-graph", "--namespace", "--controller")
    if args.export:
        refuse(args, "with --export", "--tool")
        from rtcontrol.cli import init_export

        return init_export.run(args)
    refuse(args, "without --export", "--set")
    if args.mjcf:
        refuse(args, "with --mjcf, whose actuators decide it", "--interface")
    urdf_file = folder / _URDF_FILE
    if args.tool is not None:
        refuse(args, "with --tool, whose steps become positions", "--interface")
    for path in robot_file, task_file, *[urdf_file] * bool(args.tool and args.from_graph):
        if os.path.lexists(path):
            raise UserError(f"{path} already exists, and is never overwritten: choose another NAME")
    draft = _draft(args, folder)
    if len(draft.joints) > MAX_JOINTS:
        raise UserError(f"it has {len(draft.joints):,} joints, and init writes up to {MAX_JOINTS}")
    if args.tool is not None:
        _add_tool(args, draft, folder)
    for joint in draft.joints:
        if args.interface and not joint.is_gripper:
            joint.interface = args.interface
        if joint.interface is None:
            raise UserError(
                f"{joint.topic} does not say whether it takes positions, velocities or efforts: add --interface"
            )
    joints = [Caution(joint, simulated=bool(draft.sim)) for joint in draft.joints]
    text = (ToolRobotText if draft.tool else RobotText)(folder.resolve().name, draft, joints).text()
    Description(parse_yaml(text, str(robot_file)), f"the robot from {draft.source}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SCHEMA_FILE).write_text(json.dumps(robot_json_schema(), indent=2) + "\n", encoding="utf-8")
        robot_file.write_text(text, encoding="utf-8")
        task_file.write_text(
            tool_task_text(draft) if draft.tool else task_text(draft, joints), encoding="utf-8"
        )
        if draft.tool and draft.urdf:
            urdf_file.write_text(draft.urdf, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write into {folder}: {error.strerror}") from None
    say(f"wrote {robot_file} and {task_file}. Read the first, and put your reward into the second")
    for doubt in draft.doubts:
        say(f"check: {doubt}")
    where = ["--namespace", args.namespace] if args.namespace else []
    say(f"next: {command('train', robot_file) if draft.sim else command('doctor', robot_file, *where)}")


def _from_folder(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _add_tool(args: Namespace, draft: Draft, folder: Path) -> None:
    require("sim", "--tool", only="mujoco")
    from rtcontrol.config.importers.tool_draft import add_tool
    from rtcontrol.kinematics.models import load_scene, root_link, urdf_geometry

    if args.mjcf:
        add_tool(draft, load_scene(args.mjcf, "--mjcf"), args.tool, "world", None)
    elif args.urdf or draft.urdf:
        source = str(args.urdf or "robot_description")
        urdf = parse_xml(draft.urdf.encode(), source) if draft.urdf else read_xml(args.urdf)
        model = urdf_geometry(urdf, source)
        add_tool(
            draft,
            model,
            args.tool,
            root_link(urdf),
            _from_folder(args.urdf, folder) if args.urdf else _URDF_FILE,
        )
    else:
        raise UserError(
            "--tool needs the arm's geometry: add --urdf or --mjcf, "
            "or --from-graph while robot_description is published"
        )


def _draft(args: Namespace, folder: Path) -> Draft:
    if args.urdf:
        return draft_from_urdf(read_xml(args.urdf), str(args.urdf))
    if args.mjcf:
        require("sim", "reading a scene", only="mujoco")
        from rtcontrol.config.importers.mjcf import draft_from_scene

        return draft_from_scene(args.mjcf, _from_folder(args.mjcf, folder))
    if args.from_graph:
        require("ros", "--from-graph")
        from rtcontrol.config.importers.live import LiveRobot
        from rtcontrol.ros.survey import open_survey

        with open_survey(namespace := given_namespace(args.namespace)) as survey:
            return LiveRobot(survey, namespace, args.controller).draft()
    doubt = "Every name and range here is made up: put in your robot's."
    return Draft("nothing", [Joint("joint_1", "position"), Joint("joint_2", "position")], doubts=[doubt])
