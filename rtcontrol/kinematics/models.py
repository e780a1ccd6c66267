"""A URDF or a MuJoCo scene, as a MuJoCo model."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco

from rtcontrol.config.xml_text import read_xml
from rtcontrol.errors import UserError, require_utf8

_GEOMETRY_OF_A_JOINT = ("parent", "child", "origin", "axis")


def load_scene(path: Path, key: str) -> Any:
    if not path.is_file():
        raise UserError(f"{key}: there is no file {path}")
    require_utf8(str(path))
    mujoco.set_mju_user_warning(
        lambda text: None
    )  # or it writes MUJOCO_LOG.TXT. A simulator notices divergence.
    try:
        return mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise UserError(f"{key}: MuJoCo cannot read {path}: {error}") from None


def load_geometry(path: Path, key: str) -> Any:
    """From a file of either kind."""
    if not path.is_file():
        raise UserError(f"{key}: there is no file {path}")
    root = read_xml(path)
    return load_scene(path, key) if root.tag == "mujoco" else urdf_geometry(root, f"{key}: {path}")


def urdf_geometry(urdf: Element, source: str) -> Any:
    """Only the links' names and the joints are read, so the meshes need not be there."""
    for element in urdf.iter():
        element.tag = element.tag.rpartition("}")[2]
    try:
        return mujoco.MjModel.from_xml_string(tostring(_skeleton(urdf), encoding="unicode"))
    except ValueError as error:
        raise UserError(f"{source}: MuJoCo cannot read its links and joints: {error}") from None


def root_link(urdf: Element) -> str:
    """Of a URDF that `urdf_geometry` has read."""
    children = {child.get("link") for child in urdf.findall("joint/child")}
    return next(name for link in urdf.findall("link") if (name := link.get("name", "")) not in children)


def _skeleton(urdf: Element) -> Element:
    robot = Element("robot", name="skeleton")
    # Or MuJoCo would merge fixed links, as a tool's is, and refuse those without a mass.
    options = {"fusestatic": "false", "boundmass": "0.001", "boundinertia": "0.001"}
    SubElement(SubElement(robot, "mujoco"), "compiler", options)
    for link in urdf.findall("link"):
        SubElement(robot, "link", name=link.get("name", ""))
    for joint in urdf.findall("joint"):
        copy = SubElement(robot, "joint", name=joint.get("name", ""), type=joint.get("type", "").strip())
        copy.extend(part for part in joint if part.tag in _GEOMETRY_OF_A_JOINT)
    return robot
