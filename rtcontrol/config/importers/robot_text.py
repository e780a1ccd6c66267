"""The text of a commented robot file."""

import json
import re
from collections.abc import Callable
from typing import Any

from rtcontrol.config.importers.cautious import SHARE, Caution
from rtcontrol.config.importers.draft import Draft, Joint
from rtcontrol.config.yaml_text import dump_yaml

SCHEMA_FILE = "robot.schema.json"
"""Beside the robot file, where editors find it with no network."""
_SECTORS = [-3.142, -2.0, -1.2, -0.6, -0.2, 0.2, 0.6, 1.2, 2.0, 3.142]
_TERMS = {
    "Imu": ["angular_velocity", "orientation, as: projected_gravity"],
    "Odometry": ["linear_velocity", "angular_velocity"],
    "LaserScan": ["nearest"],
    "WrenchStamped": ["force, scale: 0.1", "torque"],
}


def flow(value: Any) -> str:
    """YAML on one line. Names come from the user's files, so any that is not plain is quoted."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, str):
        is_plain = re.fullmatch(r"[\w/.][\w/.-]*", value, re.ASCII) and dump_yaml([value]) == f"[{value}]\n"
        return value if is_plain else json.dumps(value, ensure_ascii=not value.isprintable())
    return f"{value + 0.0:.5g}"


def comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)


def _controller(joint: Joint) -> list[str]:
    line = f"controller: {flow(joint.controller or '')}  # arming activates it, and disarming switches back"
    return [line] if joint.controller else []


def _gripper(joint: Joint, name: str) -> list[str]:
    stop = (
        "leaves its last goal in force, and so keeps the grip"
        if joint.is_gripper
        else "holds the gap, and so lets go"
    )
    return [
        f"topic: {flow(joint.topic or f'{name}_controller/commands')}",
        f"type: {joint.type}  # a stop {stop}",
        *_controller(joint),
        "interface: position",
        f"joints: {flow([joint.name])}",
        f"choices: {flow(joint.finger_ends())}  # its ends. Swap the names if it moves the other way",
        *([f"max_effort: {flow(joint.max_effort)}"] if joint.max_effort else []),
    ]


class RobotText:
    episode_seconds = 10
    blend = "blend_seconds: 1"

    def __init__(self, name: str, draft: Draft, joints: list[Caution]) -> None:
        self._name = name
        self._draft = draft
        self._joints = joints
        self._arm = [one for one in joints if not (one.joint.is_gripper or one.joint.is_finger)]
        """A gripper moves at its own speed, and stops short of its goal when it holds something."""
        self._is_real = not draft.sim

    def text(self) -> str:
        draft = self._draft
        lines = [
            f"# yaml-language-server: $schema={SCHEMA_FILE}",
            comment(f"Written by `rtcontrol init` from {draft.source}."),
            "# Units are SI. docs/robot-file-reference.md has every key.",
            *(comment(f"CHECK: {doubt}") for doubt in draft.doubts),
            f"name: {flow(self._name)}",
            f"rate_hz: {flow(draft.rate_hz)}",
            "delay: 1  # an action is sent one tick after it is chosen, so that inference cannot jitter it",
            "latency_ms: 0  # lag that the robot adds to a command, as a number or [low, high]",
            f"episode_seconds: {self.episode_seconds}",
            *["use_sim_time: true  # /clock is published"] * draft.use_sim_time,
            *[f"default_pose: {self._each(lambda joint: joint.pose)}"] * bool(self._joints),
        ]
        for section in self._sensors, self._observation, self._action, self._safety, self._rest:
            lines += ["", *section()]
        return "\n".join(lines) + "\n"

    def _each(self, value: Callable[[Caution], Any], joints: list[Caution] | None = None) -> str:
        """A mapping by joint, without those whose value is None."""
        values = {one.joint.name: value(one) for one in (self._joints if joints is None else joints)}
        return flow({name: value for name, value in values.items() if value is not None})

    def _sensors(self) -> list[str]:
        draft = self._draft
        sensors = {"joints": {"topic": draft.joint_states, "type": "JointState"}} if self._joints else {}
        lines = ["sensors:  # the first drives the tick, and any that falls silent stops the robot"]
        for name, sensor in (sensors | draft.sensors).items():
            scan = {"max_range": 5, "sectors": _SECTORS} if sensor["type"] == "LaserScan" else {}
            lines.append(f"  {name}: {flow(sensor | scan)}")
        return lines

    def _observation(self) -> list[str]:
        draft = self._draft
        terms = []
        names = [one.joint.name for one in self._joints]
        endless = [
            one.joint.name
            for one in self._joints
            if not one.joint.range and one.joint.interface != "position" and not one.joint.is_slide
        ]
        bounded = [name for name in names if name not in endless]
        for joints, how in (
            (bounded, ", offset: default_pose"),
            (endless, ", as: cos_sin"),
            (draft.passive, ""),
        ):
            terms += [f"joints.position, joints: {flow(joints)}{how}"] * bool(joints)
        if names and draft.has_velocities:
            terms.append(f"joints.velocity, joints: {flow(names + draft.passive)}, scale: 0.2")
        for name, sensor in draft.sensors.items():
            terms += [
                f"{name}.{term}"
                for term in _TERMS[sensor["type"]]
                if draft.has_orientation or "orientation" not in term
            ]
        history = ["history: {length: 2}  # the joints report no velocity, and two ticks show it"] * (
            not draft.has_velocities
        )
        return [
            "observation:  # what the policy sees, besides its own last actions",
            *(f"  - {{from: {term}}}" for term in terms),
            *history,
        ]

    def _action(self) -> list[str]:
        if twist := self._draft.twist:
            keys = [f"{key}: {flow(value)}" for key, value in twist.items()]
            keys += [
                "interface: velocity",
                "joints: [linear.x, angular.z]",
                "low: [0, -0.5]  # slow, and never backwards",
                "high: [0.2, 0.5]",
            ]
            return ["action:", *(f"  {key}" for key in keys)]
        groups: dict[str | None, list[Caution]] = {}
        for one in self._arm:
            groups.setdefault(one.joint.interface, []).append(one)
        grippers = [one.joint for one in self._joints if one not in self._arm]
        if len(groups) == 1 and not grippers:
            return ["action:", *(f"  {line}" for line in self._part(self._joints, "commands"))]
        lines = ["actions:"]
        for interface, joints in groups.items():
            lines += [
                f"  {'arm' if len(groups) == 1 else interface}:",
                *(f"    {line}" for line in self._part(joints, f"{interface}_commands")),
            ]
        for number, gripper in enumerate(grippers, 1):
            name = f"gripper_{number}" if number > 1 else "gripper"
            lines += [f"  {name}:", *(f"    {line}" for line in _gripper(gripper, name))]
        return lines

    def _part(self, joints: list[Caution], topic: str) -> list[str]:
        first = joints[0].joint
        if self._is_real:  # as ros2_control's examples name them
            topic = f"forward_{first.interface}_controller/commands"
        stream_hz = self._draft.stream_hz or 0
        takes_steps = self._is_real and first.interface == "position" and first.type == "Float64MultiArray"
        streams = takes_steps and stream_hz >= 2 * self._draft.rate_hz
        return [
            f"topic: {flow(first.topic or topic)}",
            f"type: {first.type}",
            *_controller(first),
            f"interface: {first.interface}",
            f"joints: {flow([one.joint.name for one in joints])}  # in the controller's order",
            *self._motion(joints),
            *[
                f"stream_hz: {flow(stream_hz)}  # small steps between ticks, since an arm may refuse a large one"
            ]
            * streams,
        ]

    def _motion(self, joints: list[Caution]) -> list[str]:
        """What an action does to these joints."""
        why = (
            "near default_pose, and short of each joint's ends. Widen it as trust grows"
            if joints[0].joint.interface == "position"
            else f"{SHARE:.0%} of what each joint is rated for, where that is known"
            if self._is_real
            else "the actuator's range, where it has one"
        )
        return [
            f"# The range is {why}.",
            f"low: {self._each(lambda one: one.command[0], joints)}",
            f"high: {self._each(lambda one: one.command[1], joints)}",
            "smoothing_seconds: 0.05  # keeps exploration from shaking a gearbox",
        ]

    def _safety(self) -> list[str]:
        by_position = [one for one in self._arm if one.joint.interface == "position"]
        lines = [
            "safety:  # a stop holds the measured pose under position control, and is zero otherwise",
            f"  {self.blend}",
        ]
        if topic := self._draft.ready_topic:
            lines.append(f"  ready_topic: {flow(topic)}  # false in a protective stop")
        if self._draft.twist:
            lines.append("  slew: [0.5, 1.5]  # the most acceleration")
        if by_position:
            lines.append(
                f"  slew: {self._each(lambda one: one.speed, by_position)}  # the fastest that a command moves"
            )
        if by_position and self._is_real:
            errors = self._each(lambda one: one.following_error, by_position)
            lines.append(
                f"  max_following_error: {errors}  # beyond it a joint is blocked, or its controller inactive"
            )
        soft = [f"position: {self._each(lambda one: one.soft)}"] * any(one.soft for one in self._joints)
        soft += ["tilt: 0.8"] * (
            "imu" in self._draft.sensors and self._draft.has_orientation and "odom" in self._draft.sensors
        )
        hard = [f"position: {self._each(lambda one: one.hard)}"] * any(one.hard for one in self._joints)
        if self._joints and self._draft.has_velocities:
            hard.append(f"speed: {self._each(lambda one: 2 * one.speed, self._arm)}")
        if soft:
            lines += [
                "  soft:  # ends the episode, as a failure to learn from",
                *(f"    {line}" for line in soft),
            ]
        if hard and self._is_real:
            lines += ["  hard:  # stops the robot until `rtcontrol clear`", *(f"    {line}" for line in hard)]
        return lines

    def _rest(self) -> list[str]:
        lines = ["task: task.py:MyTask", "reset:  # between episodes on a real robot, in this order"]
        if any(one.joint.interface != "effort" for one in self._joints):
            lines.append(
                "  # home: {pose: default_pose, speed: 0.2}  # once you know that the way there is clear"
            )
        lines += [
            "  # service: reset  # a std_srvs/Trigger of yours",
            "  prompt: Put the robot where an episode starts, and stand clear.",
        ]
        return lines + [f"sim: {flow(self._draft.sim)}"] * bool(self._draft.sim)
