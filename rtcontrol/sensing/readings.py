"""The newest reading of every sensor, in one flat vector."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Pixels, Vector, Vector32
from rtcontrol.errors import UserError
from rtcontrol.sensing.images import FrameLayout, unpack_frame
from rtcontrol.sensing.joint_states import JointGatherer
from rtcontrol.sensing.laser_scan import Sectors
from rtcontrol.sensing.picking import picker
from rtcontrol.sensing.reading_layout import ReadingLayout
from rtcontrol.sensing.sight import Sight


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
