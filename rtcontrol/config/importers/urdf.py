"""Joints and limits from a URDF."""

import math
import shlex
from xml.etree.ElementTree import Element

from rtcontrol.config.importers.draft import INTERFACES, Draft, Joint
from rtcontrol.errors import UserError


def joints_in(robot: Element, source: str) -> list[Joint]:
    """Those that can be commanded, in the order of its <ros2_control> if it has one."""
    for element in robot.iter():
        element.tag = f"xacro:{element.tag}" if "xacro" in element.tag else element.tag.rpartition("}")[2]
        if element.tag.startswith("xacro:") or (
            element.tag in ("joint", "limit") and "${" in str(element.attrib)
        ):
            raise UserError(
                f"{source} is a xacro file: expand it first, with `xacro {shlex.quote(source)} > robot.urdf`"
            )
    if robot.tag != "robot":
        hint = ": give it as --mjcf" if robot.tag == "mujoco" else ""
        raise UserError(f"{source} is not a URDF, as it begins with <{robot.tag:.40}> and not <robot>{hint}")
    joints: dict[str, Joint] = {}
    for element in robot.findall("joint"):
        if (
            element.get("type", "").strip() in ("revolute", "continuous", "prismatic")
            and element.find("mimic") is None
        ):
            joint = _joint(element, source)
            if joints.setdefault(joint.name, joint) is not joint:
                raise UserError(f"{source}: there are two joints named '{joint.name}'")
    controlled = []
    for element in robot.findall("ros2_control/joint"):
        offered = [interface.get("name") for interface in element.findall("command_interface")]
        if (known := joints.get(element.get("name", ""))) and (
            usable := [one for one in INTERFACES if one in offered]
        ):
            known.interface = known.interface if known.interface in usable else usable[0]
            controlled += [known] * (known not in controlled)
    return controlled or list(joints.values())


def draft_from_urdf(robot: Element, source: str) -> Draft:
    joints = joints_in(robot, source)
    if not joints:
        raise UserError(f"{source} has no revolute, continuous or prismatic joint to command")
    doubts = ["A URDF does not name the controller: check the action's topic, and the order of its joints."]
    return Draft("a URDF", joints, doubts=doubts)


def _joint(element: Element, source: str) -> Joint:
    name = element.get("name")
    limit = element.find("limit")
    kind = element.get("type", "").strip()
    if not name:
        raise UserError(f"{source}: a joint has no name")

    def number(key: str) -> float:
        text = "0" if limit is None else limit.get(key, "0")
        try:
            if not math.isnan(value := float(text)):
                return value
        except ValueError:
            pass
        raise UserError(
            f"{source}: the joint '{name}' has {key}=\"{text:.40}\", which is no number such as -1.57"
        )

    speed, effort = (
        value if 0 < value < math.inf else None for value in (number("velocity"), number("effort"))
    )
    if kind == "continuous":
        return Joint(name, "velocity", None, speed, effort)
    low, high = number("lower"), number("upper")
    if not -math.inf < low < high < math.inf:
        raise UserError(
            f"{source}: the joint '{name}' needs a <limit> with lower below upper, and has {low:g} and {high:g}"
        )
    return Joint(name, "position", (low, high), speed, effort, is_slide=kind == "prismatic")
