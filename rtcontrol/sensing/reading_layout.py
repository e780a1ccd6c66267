"""Where each field of each sensor, tool and goal lies in the one flat vector of readings."""

import math
from collections.abc import Sequence

import numpy as np

from rtcontrol.config.schema import Robot, Sensor
from rtcontrol.config.values import Indices
from rtcontrol.errors import unknown
from rtcontrol.kinematics.arm import Arm
from rtcontrol.sensing.derived import GoalError, ToolReading
from rtcontrol.sensing.images import DETECTOR_FIELD, FrameLayout
from rtcontrol.sensing.message_types import FROM_FILE, MOTION_FIELDS, PER_JOINT, PER_SECTOR


class UnknownReadingError(ValueError):
    """A field or a joint that no sensor has."""


def sensor_joints(robot: Robot, name: str) -> list[str]:
    """The joints that a sensor reports: those it lists, or else all that the file names and no other lists."""
    sensor = robot.sensors[name]
    if PER_JOINT not in sensor.kind.fields.values():
        return []
    if sensor.joints:
        return sensor.joints
    named = robot.real_joints
    for tool in (robot.tools or {}).values():
        named += tool.joints or []
    for term in robot.observation:
        if term.source.partition(".")[0] == name:
            named += term.joints or []
        named += [hinge.joint for hinge in term.through or []]
    for limits in (robot.safety.soft, robot.safety.hard):
        named += [*limits.position, *(limits.speed if isinstance(limits.speed, dict) else ())]
    taken = {joint for other in robot.sensors.values() for joint in other.joints or []}
    return [joint for joint in dict.fromkeys(named) if joint not in taken]


def _stated_size(name: str, sensor: Sensor, kind: int) -> int:
    for key in ("size",) if kind == FROM_FILE else ("sectors", "max_range"):
        if getattr(sensor, key) is None:
            raise ValueError(f"sensors.{name}.{key}: this key is required for {sensor.type}")
    if kind == FROM_FILE or not sensor.sectors:
        return sensor.size or 0
    # A little over a turn, for those who write π as 3.142.
    if (np.diff(sensor.sectors) <= 0).any() or sensor.sectors[-1] - sensor.sectors[0] > math.tau + 0.01:
        raise ValueError(f"sensors.{name}.sectors: should be rising angles in radians, within one turn")
    return len(sensor.sectors) - 1


class ReadingLayout:
    """Where each `sensor.field` lies in the vector of readings, and which of its values anything reads."""

    def __init__(self, robot: Robot, images: FrameLayout | None) -> None:
        self.joints = {name: sensor_joints(robot, name) for name in robot.sensors}
        self.fields: dict[str, slice] = {}
        self.sensors: dict[str, slice] = {}
        self.labels: list[str] = []
        self.places: dict[str, int] = {}
        self.features: dict[int, range] = {}
        """By an image term's place in the observation: its own among its camera's features."""
        self.used: set[int] = set()
        for name, sensor in robot.sensors.items():
            if sensor.type == "JointState" and not self.joints[name]:
                raise ValueError(
                    f"sensors.{name}.joints: nothing names a joint for this sensor, so list them"
                )
            sensor_start = len(self.labels)
            for field, size in sensor.kind.fields.items():
                count = _stated_size(name, sensor, size) if size in (FROM_FILE, PER_SECTOR) else size
                self._add(f"{name}.{field}", self.joints[name] if size == PER_JOINT else range(count))
            if images and name in images.channels:
                self._add_features(name, images)
            self.sensors[name] = slice(sensor_start, len(self.labels))
        self.detector = self._add_detector(robot, images) if robot.detector else None
        self.arms = {name: Arm(robot, name) for name in robot.tools or {}}
        self.derived: list[ToolReading | GoalError] = [self._add_tool(arm) for arm in self.arms.values()]
        """What follows from the sensors' readings, in the order in which it is worked out."""
        self.goal = self._add_goal(robot, robot.goal_sensor) if robot.goal_sensor else None
        self.derived += [self.goal] if self.goal else []

    def _add(self, source: str, parts: Sequence[object]) -> slice:
        start = len(self.labels)
        self.labels += [f"{source}[{part}]" for part in parts]
        self.places |= {label: place for place, label in enumerate(self.labels[start:], start)}
        self.fields[source] = slice(start, len(self.labels))
        return self.fields[source]

    def _add_features(self, camera: str, images: FrameLayout) -> None:
        count = 0
        for view in images.views:
            if view.camera == camera and view.encoder:
                self.features[view.number] = range(count, count := count + view.encoder.recipe.size)
        if count:
            self._add(f"{camera}.features", range(count))

    def _add_detector(self, robot: Robot, images: FrameLayout | None) -> slice:
        if not images:
            raise ValueError("detector: it needs the cameras and the image terms that it was trained on")
        if DETECTOR_FIELD.partition(".")[0] in (*robot.sensors, *(robot.tools or ())):
            raise ValueError("detector: a sensor or a tool has this name too")
        return self._add(DETECTOR_FIELD, range(1))

    def _add_tool(self, arm: Arm) -> ToolReading:
        if arm.name in self.sensors:
            raise ValueError(f"{arm.key}: a sensor has this name too")
        positions = self.use_joints("position", arm.joints, arm.key)
        velocities = [self.find_joint("velocity", joint) for joint in arm.joints]
        start = len(self.labels)
        for field, size in MOTION_FIELDS.items():
            self._add(f"{arm.name}.{field}", range(size))
        return ToolReading(
            arm,
            positions,
            None if None in velocities else np.array(velocities),
            slice(start, len(self.labels)),
        )

    def _add_goal(self, robot: Robot, name: str) -> GoalError:
        if len(robot.sensors_of_type("Goal")) > 1:
            raise ValueError("sensors: a robot has one Goal at most")
        source = robot.sensors[name].achieved or ""
        desired = self.fields[f"{name}.desired"]
        size = desired.stop - desired.start
        if source not in self.fields:
            raise ValueError(f"sensors.{name}.achieved: {unknown('field', source, self.fields)}")
        if len(self.use(self.find(source))) != size:
            raise ValueError(
                f"sensors.{name}.low: has {size} values, and {source} has {len(self.find(source))}"
            )
        self.use(self.find(f"{name}.desired"))
        return GoalError(desired, self.fields[source], self._add(f"{name}.error", range(size)))

    def find(self, source: str, joints: Sequence[str] | None = None) -> Indices:
        """The places of `sensor.field`, or of some of its joints."""
        if source not in self.fields:
            raise UnknownReadingError(unknown("sensor field", source, self.fields))
        field = self.fields[source]
        known = self.joints_of(source)
        if joints is None:
            return np.arange(field.start, field.stop)
        for joint in joints:
            if joint not in known:
                raise UnknownReadingError(f"in {source}, {unknown('joint', joint, known)}")
        return np.array([field.start + known.index(joint) for joint in joints], dtype=np.intp)

    def joints_of(self, source: str) -> list[str]:
        """Those that the field has a value for. It is empty for a field of another kind."""
        return self.joints.get(source.partition(".")[0], [])

    def use(self, indices: Indices) -> Indices:
        """Note that these values are read, which makes a NaN among them a fault."""
        self.used.update(indices.tolist())
        return indices

    def use_joints(self, field: str, joints: Sequence[str], purpose: str) -> Indices:
        """The places of these joints' `field`, whichever sensor reports each."""
        places = []
        for joint in joints:
            sensor = next((name for name, known in self.joints.items() if joint in known), None)
            if sensor is None:
                raise ValueError(f"{purpose} needs the {field} of '{joint}': add a JointState sensor for it")
            places.append(self.find(f"{sensor}.{field}", [joint])[0])
        return self.use(np.array(places, dtype=np.intp))

    def find_joint(self, field: str, joint: str) -> int | None:
        """Its place, if any sensor reports it."""
        places = (self.places.get(f"{sensor}.{field}[{joint}]") for sensor in self.joints)
        return next((place for place in places if place is not None), None)
