"""Joints and limits from a URDF."""

import math
import shlex
from collections import defaultdict
from xml.etree.ElementTree import Element

from rtcontrol.config.importers.draft import INTERFACES, Draft, Joint
from rtcontrol.errors import UserError


class Urdf:
    def __init__(self, robot: Element, source: str) -> None:
        _check_kind(robot, source)
        self.joints: dict[str, Joint] = {}
        """All that turn or slide."""
        self.mimics: set[str] = set()
        """Those that follow another."""
        self._doubts: defaultdict[str, list[str]] = defaultdict(list)
        for element in robot.findall("joint"):
            if element.get("type", "").strip() in ("revolute", "continuous", "prismatic"):
                self._read_joint(element, source)
        controlled: dict[str, Joint] = {}
        for element in robot.findall("ros2_control/joint"):
            if (joint := self.joints.get(element.get("name", ""))) and self._read_control(element, joint):
                controlled[joint.name] = joint
        self.commanded = [joint for joint in controlled.values() if joint.name not in self.mimics] or [
            joint for joint in self.joints.values() if joint.name not in self.mimics
        ]
        """Those that take commands, in the order of its <ros2_control> if it has one."""
        for joint in self.commanded:
            _check_room(joint, source)

    def doubts(self, names: list[str]) -> list[str]:
        """What the user has to check about the limits of these joints."""
        narrowed = [name for name in names if name in self.joints and _is_narrowed(self.joints[name])]
        doubts = [doubt for name in names for doubt in self._doubts[name]]
        if narrowed:
            doubts.append(
                f"<ros2_control> or <safety_controller> allows less than <limit> for {', '.join(narrowed)}: "
                "the narrowest limits are used."
            )
        return doubts

    def _read_joint(self, element: Element, source: str) -> None:
        is_mimic = element.find("mimic") is not None
        try:
            joint = _joint(element, source)
        except UserError:
            if not is_mimic:
                raise
            joint = Joint(element.get("name", ""))  # it needs no limits of its own
        if self.joints.setdefault(joint.name, joint) is not joint:
            raise UserError(f"{source}: there are two joints named '{joint.name}'")
        if is_mimic:
            self.mimics.add(joint.name)
        safety = element.find("safety_controller")
        if safety is not None and joint.range:
            self._allow(joint, "position", safety.get("soft_lower_limit"), safety.get("soft_upper_limit"))

    def _read_control(self, element: Element, joint: Joint) -> bool:
        """Whether it offers an interface that we can command."""
        if element.get("mimic", "").strip().lower() == "false":  # the hardware drives it by itself
            self.mimics.discard(joint.name)
        elif element.find("param[@name='mimic']") is not None:
            self.mimics.add(joint.name)
        offered = []
        for name in INTERFACES:
            interface = element.find(f"command_interface[@name='{name}']")
            if interface is not None:
                offered.append(name)
                self._allow(
                    joint,
                    name,
                    interface.findtext("param[@name='min']"),
                    interface.findtext("param[@name='max']"),
                )
        if offered and joint.interface not in offered:
            joint.interface = offered[0]
        return bool(offered)

    def _allow(self, joint: Joint, interface: str, least: str | None, most: str | None) -> None:
        bounds = [-math.inf, math.inf]
        for side, text in enumerate((least, most)):
            if text is None:
                continue
            if (value := _number(text)) is None:
                self._doubts[joint.name].append(
                    f'A {interface} limit of {joint.name} is "{text.strip():.40}", which is no number, and is not used.'
                )
            else:
                bounds[side] = value
        if any(bounds):  # exporters write two zeros where they know nothing
            joint.allow(interface, *bounds)


def _check_kind(robot: Element, source: str) -> None:
    """It also takes the namespaces off the tags."""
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


def _check_room(joint: Joint, source: str) -> None:
    low, high = joint.allowed_for("position")
    first, last = joint.range or (-math.inf, math.inf)
    if max(low, first) >= min(high, last):
        raise UserError(
            f"{source}: the joint '{joint.name}' has no room to move. Its <limit> is {first:g} to {last:g}, and "
            f"<ros2_control> and <safety_controller> allow {low:g} to {high:g}: correct one of them"
        )


def _is_narrowed(joint: Joint) -> bool:
    speed = joint.speed or math.inf
    effort = joint.effort or math.inf
    rated = {
        "position": joint.range or (-math.inf, math.inf),
        "velocity": (-speed, speed),
        "effort": (-effort, effort),
    }
    return any(low > rated[name][0] or high < rated[name][1] for name, (low, high) in joint.allowed.items())


def _number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return None if math.isnan(value) else value


def draft_from_urdf(robot: Element, source: str) -> Draft:
    urdf = Urdf(robot, source)
    joints = urdf.commanded
    if not joints:
        raise UserError(f"{source} has no revolute, continuous or prismatic joint to command")
    doubts = ["A URDF does not name the controller: check the action's topic, and the order of its joints."]
    return Draft("a URDF", joints, doubts=doubts + urdf.doubts([joint.name for joint in joints]))


def _joint(element: Element, source: str) -> Joint:
    name = element.get("name")
    limit = element.find("limit")
    kind = element.get("type", "").strip()
    if not name:
        raise UserError(f"{source}: a joint has no name")

    def number(key: str) -> float:
        text = "0" if limit is None else limit.get(key, "0")
        if (value := _number(text)) is not None:
            return value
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
