"""The newest reading of every sensor, in one flat vector."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from rtcontrol.config.schema import Robot, Sensor
from rtcontrol.config.values import Indices, Pixels, Vector, Vector32
from rtcontrol.errors import UserError, unknown
from rtcontrol.kinematics.arm import Arm
from rtcontrol.sensing.derived import GoalError, ToolReading
from rtcontrol.sensing.images import DETECTOR_FIELD, FrameLayout, unpack_frame
from rtcontrol.sensing.joint_states import JointGatherer
from rtcontrol.sensing.laser_scan import Sectors
from rtcontrol.sensing.message_types import FROM_FILE, MOTION_FIELDS, PER_JOINT, PER_SECTOR
from rtcontrol.sensing.picking import picker
from rtcontrol.sensing.sight import Sight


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


class Screen(Protocol):
    """Sees each reading of a message before it is stored."""

    def screen(self, sensor: str, reading: Sequence[float], now: float) -> Sequence[float] | None:
        """The reading to store, or None to store nothing."""

    def problem(self, now: float) -> str | None: ...


class Readings:
    def __init__(
        self,
        robot: Robot,
        layout: ReadingLayout,
        images: FrameLayout | None = None,
        checks: Screen | None = None,
    ) -> None:
        self._checks = checks
        self._robot = robot
        self._images = images
        self.frame: Pixels | None = np.zeros(images.shape, np.uint8) if images else None
        """The cameras' newest images. It is replaced and never changed, so a caller may keep it."""
        self._layout = layout
        self._used = sorted(layout.used)
        self._pick_used = picker(self._used)
        self._limits = [
            (name, robot.stale_after(name), sensor.kind.optional) for name, sensor in robot.sensors.items()
        ]
        self._readers: dict[str, Any] = {name: sensor.kind.read for name, sensor in robot.sensors.items()}
        self._digests: dict[str, Callable[[Any], Any]] = {}
        for name, sensor in robot.sensors.items():
            if sensor.type == "LaserScan":
                sectors = Sectors(sensor.sectors or [], sensor.max_range or 0)
                self._readers[name] = sectors.read
                self._digests[name] = sectors.read_simulated
        self.values: Vector = np.full(len(layout.labels), np.nan)
        self._heard_at = dict.fromkeys(robot.sensors, -math.inf)
        self._events = {name: layout.sensors[name] for name, sensor in robot.sensors.items() if sensor.events}
        self._goal = robot.goal_sensor
        for arm in layout.arms.values():
            arm.load()  # now, and not in a tick
        if self._goal:
            self.assume(
                self._goal, robot.sensors[self._goal].low or []
            )  # until the first episode has its own
        self.forget()
        self.count_events_anew()

    def forget(self, now: float = -math.inf) -> None:
        """Distrust all that the robot has said so far, as after a reset."""
        for name, _, optional in self._limits:
            if not (optional or self._robot.sensors[name].keep_last):
                self._heard_at[name] = -math.inf
        self._forgotten_at = now
        self._gatherers = {
            name: JointGatherer(joints, self._robot.sensor_period(name))
            for name, joints in self._layout.joints.items()
            if self._robot.sensors[name].type == "JointState"
        }

    def count_events_anew(self) -> None:
        for place in self._events.values():
            self.values[place] = 0.0

    def store(self, sensor: str, reading: Sequence[float] | Vector, now: float) -> None:
        if sensor in self._events:
            self.values[self._events[sensor]] += reading
        else:
            self.values[self._layout.sensors[sensor]] = reading
        self._heard_at[sensor] = now
        for derived in self._layout.derived:
            derived.fill(self.values)

    def assume(self, sensor: str, reading: Sequence[float] | Vector) -> None:
        """A reading that did not come from the sensor."""
        self.store(sensor, reading, self._heard_at[sensor])

    def is_current(self, sensor: str) -> bool:
        """Whether it has been heard since the last reset."""
        return -math.inf < self._heard_at[sensor] >= self._forgotten_at

    def store_simulated(self, sensor: str, sensed: Any, now: float) -> None:
        """Take what a simulator would have put into a message."""
        if self._images and sensor in self._images.channels:
            try:
                self.store_frame(sensor, self._images.process(sensor, sensed).ravel(), now)
            except ValueError as error:
                raise UserError(f"cannot use the simulator's image of '{sensor}': {error}") from None
        else:
            self.store(sensor, self._digests[sensor](sensed) if sensor in self._digests else sensed, now)

    def store_frame(self, camera: str, pixels: Pixels, now: float, seen: Vector32 | None = None) -> bool:
        """Take a camera's channels of the frame, processed and flat. False if they are not that.

        `seen` is what `Sight` made of them. Without it, that is done here, which takes too long for a real tick.
        """
        assert self._images and self.frame is not None
        frame = self.frame.copy()
        place = frame[self._images.channels[camera]].reshape(-1)
        if pixels.size != place.size:
            return False
        place[:] = pixels
        self.frame = frame
        self._heard_at[camera] = now
        if self._seen_size(camera):
            if seen is None:
                seen = self._sight.see(camera, frame[self._images.channels[camera]])
            if self._layout.detector:
                self.values[self._layout.detector] = seen[-1]
            self.store(camera, seen[: self._images.feature_count(camera)].astype(np.float64), now)
        return True

    @cached_property
    def _sight(self) -> Sight:
        assert self._images
        return Sight(self._robot, self._images)

    def _seen_size(self, camera: str) -> int:
        place = self._layout.sensors[camera]
        return place.stop - place.start + bool(self._layout.detector)

    def receive(self, sensor: str, message: Any, now: float, ahead: float = 0.0) -> bool:
        """Take a ROS message. True if it completed a reading.

        A camera's comes from the camera node, with a time on time.monotonic(). `now` is `ahead` of that clock.
        """
        if self._images and sensor in self._images.channels:
            pixels, seen, taken_at = unpack_frame(message.data, self._seen_size(sensor))
            taken_at += ahead
            # One that was being decoded during a reset shows the last episode.
            return taken_at >= self._forgotten_at and self.store_frame(
                sensor, pixels, min(now, taken_at), seen
            )
        reading = self.read(sensor, message, now)
        return reading is not None and self.offer(sensor, reading, now)

    def read(self, sensor: str, message: Any, now: float) -> Sequence[float] | None:
        """The reading that this message completes, if it completes one. Not for cameras."""
        read = self._readers[sensor]
        if read is None:
            gatherer = self._gatherers[sensor]
            return gatherer.values if gatherer.take(message, now) else None
        reading = read(message)
        place = self._layout.sensors[sensor]
        return (
            reading if len(reading) == place.stop - place.start else [math.nan] * (place.stop - place.start)
        )

    def offer(self, sensor: str, reading: Sequence[float], now: float) -> bool:
        """Store a reading, unless the checks hold it back."""
        screened = self._checks.screen(sensor, reading, now) if self._checks else reading
        if screened is not None:
            self.store(sensor, screened, now)
        return screened is not None

    def heard_at(self, sensor: str) -> float:
        return self._heard_at[sensor]

    def ages(self, now: float) -> list[float]:
        return [now - heard for heard in self._heard_at.values()]

    def silence(self, now: float) -> str | None:
        """Which needed sensor is stale, if any. Optional ones fall back to zeros."""
        for name, limit, optional in self._limits:
            if now - self._heard_at[name] > limit and name not in self._events and name != self._goal:
                if not optional:
                    return self._describe_silence(name, limit, now)
                self.values[self._layout.sensors[name]] = 0.0
        return None

    def awaits_first_readings(self) -> bool:
        """Whether a needed sensor has not been heard since it was forgotten."""
        return any(self._heard_at[name] == -math.inf for name, _, optional in self._limits if not optional)

    def problem(self, now: float) -> str | None:
        """Why these readings cannot be acted on, if they cannot."""
        silence = self.silence(now)
        if silence:
            return silence
        values = self.values.tolist()
        if not math.isfinite(sum(self._pick_used(values))):  # one sum is quicker than a test of each
            for index in self._used:
                if not math.isfinite(values[index]):
                    return f"{self._layout.labels[index]} is NaN, infinite or absent"
        return self._checks.problem(now) if self._checks else None

    def _describe_silence(self, name: str, limit: float, now: float) -> str:
        sensor = f"sensor '{name}' (topic {self._robot.sensors[name].topic})"
        heard_at = self._gatherers[name].heard_at() if name in self._gatherers else {}
        whole_at = self._heard_at[name]  # a reading that was taken from bytes did not pass the gatherer
        missing = [joint for joint, heard in heard_at.items() if now - max(heard, whole_at) > limit]
        if 0 < len(missing) < len(heard_at):
            return f"{sensor} lacks the joints {', '.join(missing)}. If it never has them, list its `joints`"
        if self._heard_at[name] == -math.inf:
            return f"{sensor} has sent nothing" + (f" on the joints {', '.join(missing)}" if missing else "")
        return f"{sensor} is stale: silent for over {limit * 1000:.0f} ms"
