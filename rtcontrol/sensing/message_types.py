"""The table of sensor types. Messages are only read and filled here, so no ROS is imported."""

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from rtcontrol.config.field_paths import Leaf, leaves, read_leaf
from rtcontrol.config.values import Pixels
from rtcontrol.sensing.image_messages import fill_compressed, fill_image, read_compressed, read_image
from rtcontrol.sensing.laser_scan import fill_scan

PER_JOINT = 0
"""A field with one value for each of the sensor's joints."""
FROM_FILE = -1
"""A field whose length is the sensor's `size`."""
PER_SECTOR = -2
"""A field with one value for each of the sensor's `sectors`."""
GYMNASIUM_OUTCOME = ("reward", "terminated", "truncated", "step", "duration", "success")
"""What follows the observation in a Gymnasium step's message."""
PLAIN_ARRAYS = ("Goal", "Scene", "Gymnasium")
"""The types whose message says nothing of what it holds, so that a file must call them by these names."""
MOTION_FIELDS = {"position": 3, "orientation": 4, "linear_velocity": 3, "angular_velocity": 3}
"""Of a tool, and of a body of the scene."""
_JOY_AXES = 16
_JOY_BUTTONS = 32
TWIST_AXES = tuple(f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz")


@dataclass(frozen=True)
class SensorType:
    ros_type: str
    fields: dict[str, int]
    """Each field's length. A reading is the fields' values end to end."""
    read: Callable[[Any], Sequence[float]] | None
    """A message's reading. None where it depends on the sensor's keys, or on earlier messages."""
    fill: Callable[[Any, Any, list[str]], None] | None
    """Puts a reading, and the joints' names, into a message. None where no simulator publishes the type."""
    optional: bool = False
    """Whether silence reads as zeros, and is no fault."""
    picture: Callable[[Any], Pixels] | None = None
    """For a camera, which has no fields: a message's picture. It raises ValueError for one that has none."""
    paths: tuple[Leaf, ...] = ()
    """Those that a robot file gave, which only a message can prove right."""
    leaves: Callable[[Any, list[str]], Sequence[Leaf | None] | None] | None = None
    """Where each value of a reading lies in this message, given the sensor's joints, so that it can be read from
    bytes. An absent value is None. There is no answer for a message that does not make a whole reading by itself."""
    guards: tuple[Leaf, ...] = ()
    """Values that decide what `leaves` answers."""


def _fixed(paths: Sequence[Leaf]) -> Callable[[Any, list[str]], Sequence[Leaf]]:
    return lambda message, joints: paths


def _vectors(ros_type: str, **fields: tuple[str, str]) -> SensorType:
    """A type whose fields are vectors or quaternions, each given as its path in the message and its axes."""
    places = [(path, axis) for path, axes in fields.values() for axis in axes]

    def fill(message: Any, values: Any, joints: list[str]) -> None:
        for (path, axis), value in zip(places, map(float, values), strict=True):
            setattr(attrgetter(path)(message), axis, value)

    readers = [(attrgetter(path), attrgetter(*axes)) for path, axes in fields.values()]

    def read(message: Any) -> list[float]:
        values: list[float] = []
        for vector, components in readers:
            values += components(vector(message))
        return values

    sizes = {name: len(axes) for name, (_, axes) in fields.items()}
    paths = leaves([f"{path}.{axis}" for path, axis in places])
    return SensorType(ros_type, sizes, read, fill, leaves=_fixed(paths))


def _imu() -> SensorType:
    parts = {"orientation": "xyzw", "angular_velocity": "xyz", "linear_acceleration": "xyz"}
    plain = _vectors("sensor_msgs/Imu", **{name: (name, axes) for name, axes in parts.items()})

    readers = [
        (attrgetter(f"{name}_covariance"), attrgetter(name), attrgetter(*axes))
        for name, axes in parts.items()
    ]

    def read(message: Any) -> list[float]:
        values: list[float] = []
        for covariance, vector, components in readers:
            part = components(vector(message))
            values += [math.nan] * len(part) if covariance(message)[0] == -1 else part  # −1 means absent
        return values

    def present(message: Any, joints: list[str]) -> list[Leaf | None]:
        return [
            None if getattr(message, f"{name}_covariance")[0] == -1 else (name, axis)
            for name, axes in parts.items()
            for axis in axes
        ]

    guards = tuple((f"{name}_covariance", 0) for name in parts)
    return SensorType(plain.ros_type, plain.fields, read, plain.fill, leaves=present, guards=guards)


def _twist(ros_type: str, prefix: str) -> SensorType:
    paths = [prefix + leaf for leaf in (*TWIST_AXES, "linear.x", "linear.y", "angular.z")]
    sizes = {"linear": 3, "angular": 3, "planar": 3}
    return SensorType(ros_type, sizes, attrgetter(*paths), None, optional=True, leaves=_fixed(leaves(paths)))


def _joint_leaves(message: Any, joints: list[str]) -> list[Leaf | None] | None:
    rows = {name: row for row, name in enumerate(message.name)}
    if not rows.keys() >= set(joints):
        return None
    return [
        (field, rows[joint]) if len(getattr(message, field)) == len(message.name) else None
        for field in ("position", "velocity", "effort")
        for joint in joints
    ]


def _fill_joints(message: Any, values: list[float], joints: list[str]) -> None:
    count = len(joints)
    message.name = joints
    message.position = array("d", values[:count])
    message.velocity = array("d", values[count : 2 * count])
    message.effort = array("d", values[2 * count :])


def _fill_array(message: Any, values: list[float], joints: Sequence[str] = ()) -> None:
    message.data = array("d", values)  # rclpy silently corrupts anything but Python floats


def _read_joy(message: Any) -> list[float]:
    return [
        *[*message.axes, *[0.0] * _JOY_AXES][:_JOY_AXES],
        *[*message.buttons, *[0] * _JOY_BUTTONS][:_JOY_BUTTONS],
    ]


def by_fields(ros_type: str, fields: dict[str, Any], per_joint: bool) -> SensorType:
    """Any message, by the paths of its numbers."""
    groups = {name: leaves(paths) for name, paths in fields.items()}
    paths = tuple(leaf for group in groups.values() for leaf in group)
    sizes = {name: PER_JOINT if per_joint else len(group) for name, group in groups.items()}
    return SensorType(
        ros_type,
        sizes,
        lambda message: [read_leaf(message, leaf) for leaf in paths],
        None,
        paths=paths,
        leaves=_fixed(paths),
    )


SENSOR_TYPES = {
    "JointState": SensorType(
        "sensor_msgs/JointState",
        dict.fromkeys(("position", "velocity", "effort"), PER_JOINT),
        None,
        _fill_joints,
        leaves=_joint_leaves,
    ),
    "Imu": _imu(),
    "Odometry": _vectors(
        "nav_msgs/Odometry",
        position=("pose.pose.position", "xyz"),
        orientation=("pose.pose.orientation", "xyzw"),
        linear_velocity=("twist.twist.linear", "xyz"),
        angular_velocity=("twist.twist.angular", "xyz"),
    ),
    "PoseStamped": _vectors(
        "geometry_msgs/PoseStamped",
        position=("pose.position", "xyz"),
        orientation=("pose.orientation", "xyzw"),
    ),
    "WrenchStamped": _vectors(
        "geometry_msgs/WrenchStamped", force=("wrench.force", "xyz"), torque=("wrench.torque", "xyz")
    ),
    "Joy": SensorType(
        "sensor_msgs/Joy", {"axes": _JOY_AXES, "buttons": _JOY_BUTTONS}, _read_joy, None, optional=True
    ),
    "LaserScan": SensorType("sensor_msgs/LaserScan", {"nearest": PER_SECTOR}, None, fill_scan),
    "Image": SensorType("sensor_msgs/Image", {}, None, fill_image, picture=read_image),
    "CompressedImage": SensorType(
        "sensor_msgs/CompressedImage", {}, None, fill_compressed, picture=read_compressed
    ),
    "Twist": _twist("geometry_msgs/Twist", ""),
    "TwistStamped": _twist("geometry_msgs/TwistStamped", "twist."),
    # The sensor's own keys decide the fields of these two.
    "Goal": SensorType("std_msgs/Float64MultiArray", {}, attrgetter("data"), _fill_array, optional=True),
    "Scene": SensorType("std_msgs/Float64MultiArray", {}, attrgetter("data"), _fill_array),
    "Gymnasium": SensorType(
        "std_msgs/Float64MultiArray",
        {"observation": FROM_FILE} | dict.fromkeys(GYMNASIUM_OUTCOME, 1),
        attrgetter("data"),
        _fill_array,
    ),
}
