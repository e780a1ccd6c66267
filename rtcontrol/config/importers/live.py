"""Sensors, controllers and limits from a running robot."""

import math
import re
import time
from collections import defaultdict
from functools import partial
from typing import Any

from rtcontrol.actions.command_types import TWISTS
from rtcontrol.config.importers.draft import INTERFACES, Draft, Joint
from rtcontrol.config.importers.live_controllers import LiveControllers
from rtcontrol.config.importers.urdf import Urdf
from rtcontrol.config.xml_text import parse_xml
from rtcontrol.errors import UserError
from rtcontrol.launcher.graph import CLOCK_TOPIC
from rtcontrol.ros.survey import Survey
from rtcontrol.sensing.message_types import SENSOR_TYPES

_DISCOVERY_SECONDS = 3.5
_LISTEN_SECONDS = 2.5
_SENSORS = {"Imu": "imu", "Odometry": "odom", "LaserScan": "scan", "WrenchStamped": "wrench"}
_PROGRAM_RUNNING = "/robot_program_running"
"""A Universal Robots driver's."""
_YEAR_2001 = 10**9
_RATES = 20, 10, 5, 2, 1


class LiveRobot:
    def __init__(self, survey: Survey, namespace: str, controller: str | None = None) -> None:
        self._controller = controller
        self._survey = survey
        self._prefix = f"{namespace}/"
        self._times: defaultdict[str, list[float]] = defaultdict(list)
        self._newest: dict[str, Any] = {}
        self._poses: defaultdict[str, dict[str, float]] = defaultdict(dict)
        self._lack_velocity: set[str] = set()
        self._description = f"{self._prefix}robot_description"

    def draft(self) -> Draft:
        survey = self._survey
        survey.listen(_DISCOVERY_SECONDS)
        topics = [topic for topic in survey.topics() if topic.startswith(self._prefix)]
        published = {topic: ends[0].ros_type for topic in topics if (ends := survey.publishers(topic))}
        kinds = {SENSOR_TYPES[kind].ros_type: kind for kind in ("JointState", *_SENSORS)}
        sensors = {topic: kinds[ros_type] for topic, ros_type in published.items() if ros_type in kinds}
        for topic, kind in sensors.items():
            survey.subscribe(topic, SENSOR_TYPES[kind].ros_type, partial(self._hear, topic))
        description = self._description
        if published.get(description) == "std_msgs/String":
            survey.subscribe(description, "std_msgs/String", partial(self._hear, description), latched=True)
        survey.listen(_LISTEN_SECONDS)

        draft = Draft("the live graph")
        states = max(
            self._poses,
            key=lambda topic: (topic.endswith("/joint_states"), len(self._poses[topic])),
            default="",
        )
        self._add_commands(draft, [topic for topic in topics if topic not in self._poses], states)
        running = (topic for topic in published if topic.endswith(_PROGRAM_RUNNING))
        draft.ready_topic = next(map(self._relative, running), None)
        used = [states] * bool(draft.joints)
        for topic, kind in sensors.items():
            if kind in _SENSORS and _SENSORS[kind] not in draft.sensors and self._rate(topic):
                draft.sensors[_SENSORS[kind]] = {
                    "topic": self._relative(topic),
                    "type": kind,
                    "rate_hz": self._rate(topic),
                }
                used.append(topic)
        if not used:
            raise UserError(
                "no JointState, Imu, Odometry, LaserScan or WrenchStamped was heard: start the robot's sensors"
            )
        if "imu" in draft.sensors:
            draft.has_orientation = (
                self._newest[self._prefix + draft.sensors["imu"]["topic"]].orientation_covariance[0] != -1
            )
        if survey.publishers(CLOCK_TOPIC):  # perhaps by someone else's simulator
            draft.use_sim_time = 0 < self._newest[used[0]].header.stamp.sec < _YEAR_2001
            draft.doubts.append(
                f"{CLOCK_TOPIC} is published: use_sim_time must be true only if this robot is simulated."
            )
        draft.rate_hz = next((rate for rate in _RATES if rate <= 1.05 * self._rate(used[0])), _RATES[-1])
        return draft

    def _hear(self, topic: str, message: Any) -> None:
        self._times[topic].append(time.monotonic())
        self._newest[topic] = message
        if hasattr(message, "name") and len(message.position) == len(message.name):
            self._poses[topic] |= dict(zip(message.name, message.position, strict=True))
            speeds = dict(zip(message.name, message.velocity, strict=False))
            self._lack_velocity |= {
                name for name in message.name if not math.isfinite(speeds.get(name, math.nan))
            }

    def _rate(self, topic: str) -> float:
        times = self._times[topic]
        return float(f"{(len(times) - 1) / (times[-1] - times[0]):.2g}") if len(times) > 1 else 0.0

    def _relative(self, topic: str) -> str:
        return topic.removeprefix(self._prefix)

    def _add_commands(self, draft: Draft, topics: list[str], states: str) -> None:
        controllers = LiveControllers(self._survey, self._prefix, topics, has_joints=bool(states))
        chosen = controllers.choose(self._controller, draft.doubts)
        kind = chosen.kind
        node = chosen.node
        topic = chosen.topic
        if kind in TWISTS:
            draft.twist = {"topic": self._relative(topic), "type": kind}
            if chosen.switch_to:
                draft.twist["controller"] = chosen.switch_to
            return
        draft.stream_hz = controllers.stream_hz(chosen)
        urdf = self._urdf()
        names = self._survey.parameter(node, "joints")
        poses = self._poses[states]
        if not isinstance(names, list) or not names:
            names = _likely_commanded(sorted(poses), urdf)
            draft.doubts.append(
                f"{node} does not state its joints: check which the action has, and their order."
            )
            if left_out := sorted(poses.keys() - names):
                draft.doubts.append(
                    f"The action leaves out {', '.join(left_out)}, which {self._relative(states)} reports. "
                    "A mimic joint takes no command, nor does one that the URDF lacks or gives no command interface."
                )
        stated = "position" if kind == "JointTrajectory" else self._survey.parameter(node, "interface_name")
        words = {stated} if stated in INTERFACES else set(re.split(r"[/_]", self._relative(topic)))
        interface, *rest = words.intersection(INTERFACES) or [None]
        pose = {name: value for name, value in poses.items() if math.isfinite(value)}
        draft.joints = [
            Joint(
                name,
                None if rest else interface,
                topic=self._relative(topic),
                type=kind,
                controller=chosen.switch_to,
            )
            for name in names
        ]
        draft.joints += controllers.grippers(pose.keys() - names, urdf, draft.doubts)
        for joint in draft.joints:
            joint.pose = pose.get(joint.name)
        draft.joint_states = self._relative(states)
        draft.has_velocities = not self._lack_velocity.intersection(joint.name for joint in draft.joints)
        if urdf:
            _add_limits(draft, urdf)
            draft.urdf = self._newest[self._description].data
        else:
            draft.doubts.append(
                "No robot_description is published, so the ranges are guesses around the present pose."
            )

    def _urdf(self) -> Urdf | None:
        topic = self._description
        return (
            Urdf(parse_xml(self._newest[topic].data.encode(), topic), topic)
            if topic in self._newest
            else None
        )


def _likely_commanded(names: list[str], urdf: Urdf | None) -> list[str]:
    commanded = {joint.name for joint in urdf.commanded} if urdf else set()
    # Gazebo's ros2_control plugins report a mimic joint under this ending.
    return (
        [name for name in names if name in commanded]
        or [name for name in names if not name.endswith("_mimic")]
        or names
    )


def _add_limits(draft: Draft, urdf: Urdf) -> None:
    for joint in draft.joints:
        stated = urdf.joints.get(joint.name)
        if stated is None:
            draft.doubts.append(
                f"The URDF lacks {joint.name}, so its range is a guess around the present pose."
            )
            continue
        joint.range = stated.range
        joint.speed = stated.speed
        joint.effort = stated.effort
        joint.is_slide = stated.is_slide
        joint.allowed = stated.allowed
        if joint.name in urdf.mimics:
            draft.doubts.append(
                f"{joint.name} mimics another joint: take it out of the controller and the action."
            )
        low, high = joint.allowed_for("position")
        if joint.range and joint.pose is not None and not low <= joint.pose <= high:
            draft.doubts.append(
                f"{joint.name} stands at {joint.pose:.4g}, and the URDF allows {low:g} to {high:g}: "
                "move it there before arming."
            )
    draft.doubts += urdf.doubts([joint.name for joint in draft.joints])
