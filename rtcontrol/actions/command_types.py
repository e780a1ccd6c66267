"""The messages that commands go out as. They are only read and filled here, so no ROS is imported."""

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from rtcontrol.config.field_paths import Leaf, Slot, leaves, read_leaf
from rtcontrol.config.values import Indices

GRIPPERS = {
    "GripperCommand": "control_msgs/action/GripperCommand",
    "ParallelGripperCommand": "control_msgs/action/ParallelGripperCommand",
}
"""They are actions, and take goals."""
TOPIC_TYPES = {
    "Float64MultiArray": "std_msgs/Float64MultiArray",
    "JointTrajectory": "trajectory_msgs/JointTrajectory",
    "JointState": "sensor_msgs/JointState",
    "Twist": "geometry_msgs/Twist",
    "TwistStamped": "geometry_msgs/TwistStamped",
    "PoseStamped": "geometry_msgs/PoseStamped",
}
COMMAND_TYPES = TOPIC_TYPES | GRIPPERS
TWISTS = {"Twist": "", "TwistStamped": "twist."}
"""Their `joints` are `TWIST_AXES`, which lie under this path."""
_TWIST_PATHS = [f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"]
CARTESIAN = {
    "PoseStamped": [
        *(f"pose.position.{axis}" for axis in "xyz"),
        *(f"pose.orientation.{axis}" for axis in "xyzw"),
    ],
    **{name: [prefix + path for path in _TWIST_PATHS] for name, prefix in TWISTS.items()},
}
"""The types that carry a tool's pose or twist, with the paths of their values."""

Fill = Callable[[list[float]], None]


@dataclass(frozen=True)
class Channel:
    """One message of a command, as a plain array. Parts that share a topic share its message."""

    topic: str
    ros_type: str
    places: Indices
    """Of its values, in a setpoint."""
    joints: list[str]
    is_streamed: bool = field(default=False, kw_only=True)
    """Whether it is sent between ticks too."""
    has_checksum: bool = field(default=False, kw_only=True)
    is_action: ClassVar[bool] = False

    @property
    def wants_stamp(self) -> bool:
        """Whether a header, if the message has one, takes the time of sending."""
        return True

    def filler(self, message: Any) -> Fill:
        """Get a new message ready, and return what puts a command's values into it."""
        # rclpy silently corrupts anything but Python floats.
        return lambda values: setattr(message, "data", array("d", values))

    def read(self, message: Any) -> Sequence[float]:
        return message.data


@dataclass(frozen=True)
class ByFields(Channel):
    """Each joint's value goes to a path of its own."""

    paths: list[Leaf]
    ranges: list[tuple[float, float]]
    constants: dict[str, Any] = field(default_factory=dict)

    def filler(self, message: Any) -> Fill:
        for path, value in self.constants.items():
            those = leaves(path)
            for leaf, one in zip(
                those, value if isinstance(value, list) else [value] * len(those), strict=True
            ):
                slot = Slot(message, leaf)
                slot.check(one)
                slot.set(one)
        slots = [Slot(message, leaf) for leaf in self.paths]
        for slot, bounds in zip(slots, self.ranges, strict=True):
            slot.check(*bounds)

        def fill(values: list[float]) -> None:
            for slot, value in zip(slots, values, strict=True):
                slot.set(value)

        return fill

    def read(self, message: Any) -> Sequence[float]:
        return [read_leaf(message, leaf) for leaf in self.paths]


@dataclass(frozen=True)
class AsCartesian(ByFields):
    """A tool's pose or twist, in place of the positions of its `joints`."""

    def read(self, message: Any) -> Sequence[float]:
        frame = self.constants.get("header.frame_id")
        if frame and message.header.frame_id != frame:  # which a Cartesian controller ignores
            return [math.nan] * len(self.paths)
        return super().read(message)


@dataclass(frozen=True)
class AsJointState(Channel):
    """Where its joints have different interfaces, each array has NaN for the others'."""

    interfaces: list[str]

    def filler(self, message: Any) -> Fill:
        message.name = self.joints

        def fill(values: list[float]) -> None:
            for name in set(self.interfaces):
                own = (
                    v if kind == name else math.nan for v, kind in zip(values, self.interfaces, strict=True)
                )
                setattr(message, name, array("d", own))

        return fill

    def read(self, message: Any) -> Sequence[float]:
        return [
            _by_name(message.name, getattr(message, interface), joint)
            for joint, interface in zip(self.joints, self.interfaces, strict=True)
        ]


@dataclass(frozen=True)
class AsTrajectory(Channel):
    """One point, to be reached by the time of the next."""

    period: float

    @property
    def wants_stamp(self) -> bool:
        return False  # zero means now by the controller's own clock, and so is never in its past

    def filler(self, message: Any) -> Fill:
        message.joint_names = self.joints
        whole, fraction = divmod(round(self.period * 1e9), 10**9)
        Slot(message, ("points", 0, "time_from_start", "sec")).set(whole)
        Slot(message, ("points", 0, "time_from_start", "nanosec")).set(fraction)
        return lambda values: setattr(message.points[0], "positions", array("d", values))

    def read(self, message: Any) -> Sequence[float]:
        positions = message.points[-1].positions if message.points else ()
        return [_by_name(message.joint_names, positions, joint) for joint in self.joints]


@dataclass(frozen=True)
class AsGoal(Channel):
    """A gripper's action. A run's own simulator takes it as a plain array instead, which needs no control_msgs."""

    action_type: str
    max_effort: float | None
    is_action = True

    def goal_filler(self, goal: Any) -> Callable[[float], None]:
        command = goal.command
        if self.action_type == GRIPPERS["GripperCommand"]:
            command.max_effort = float(self.max_effort or 0)
            return lambda position: setattr(command, "position", position)
        command.name = self.joints
        command.effort = array("d", [self.max_effort] if self.max_effort else [])
        return lambda position: setattr(command, "position", array("d", [position]))

    def read_goal(self, goal: Any) -> list[float]:
        position = goal.command.position
        return [position] if self.action_type == GRIPPERS["GripperCommand"] else list(position)


def _by_name(names: list[str], values: Sequence[float], joint: str) -> float:
    return values[names.index(joint)] if joint in names and len(values) == len(names) else math.nan
