"""Each sensor's topic: its presence, type, rate, jitter and age, and the joints in it."""

import difflib
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.doctor.install import is_confined
from rtcontrol.doctor.publishers import Agreement
from rtcontrol.ros.clock import Clock
from rtcontrol.ros.image_subscription import are_reliable
from rtcontrol.ros.survey import Survey
from rtcontrol.sensing.readings import Readings

_ANOTHER_CLOCK_SECONDS = 10.0
"""A stamp this far from our time tells of its clock, and not of its age."""
_SEGMENT_BYTES = 512 << 10
"""Fast DDS's shared memory for each sender."""


def absence(survey: Survey, topic: str, simulable: bool = False) -> str:
    """What to do about a topic that nothing uses."""
    names = [name for name in survey.topics() if name != topic]
    alike = [name for name in names if name.rpartition("/")[2] == topic.rpartition("/")[2]]
    if found := alike or difflib.get_close_matches(topic, names, 2, 0.9):
        return f"there is {' and '.join(found[:3])}: correct the topic, or give --namespace or --remap"
    reach = ", and let discovery leave this computer" if is_confined() else ""
    simulator = ". Without the robot, `rtcontrol sim` stands in for it" if simulable else ""
    return f"start the driver, in this ROS_DOMAIN_ID{reach}{simulator}"


class SensorWatch:
    def __init__(
        self, name: str, topic: str, description: Description, readings: Readings, clock: Clock
    ) -> None:
        self.name = name
        self.topic = topic
        self._description = description
        self._readings = readings
        self._clock = clock
        self._robot = description.robot
        self.sensor = description.robot.sensors[name]
        self._is_expected = not (self.sensor.kind.optional or self.sensor.keep_last)
        self._joints: set[str] = set()
        self._agreement = Agreement(description.layout.joints[name])
        self._bad_image = ""
        self._image_bytes = 0
        self.messages = 0
        self.start_timing()

    def start_timing(self) -> None:
        self._arrivals: list[float] = []
        self._stamps: list[float] = []
        self._ages: list[float] = []

    def hear(self, message: Any) -> None:
        now = self._clock.now(time.monotonic())
        sensor = self.sensor
        self.messages += 1
        if sensor.type == "JointState":
            self._joints.update(message.name)
            self._agreement.hear(message)
        if sensor.kind.picture and self._description.images:
            self._image_bytes = len(message.data)
            try:
                pixels = self._description.images.process(self.name, sensor.kind.picture(message))
                self._readings.store_frame(self.name, pixels.ravel(), now)
            except ValueError as problem:
                self._bad_image = str(problem)
        elif not self._readings.receive(self.name, message, now):
            return
        self._arrivals.append(now)
        if stamp := getattr(getattr(message, "header", None), "stamp", None):
            self._stamps.append(stamp.sec + stamp.nanosec / 1e9)
            self._ages.append(self._clock.stamp_ns() / 1e9 - self._stamps[-1])

    def findings(self, survey: Survey, began: float, ended: float) -> Iterator[Finding]:
        what = f"sensor '{self.name}'"
        wanted = self.sensor.kind.ros_type
        publishers = survey.publishers(self.topic)
        serious = error if self._is_expected else warning
        types = {publisher.ros_type for publisher in publishers}
        missing = [joint for joint in self._description.layout.joints[self.name] if joint not in self._joints]
        if self.sensor.type == "Scene":
            fix = (
                f"on a real robot, add --set sensors.{self.name}=null, and give a task that does not read it"
            )
            yield error("scene", f"{what} reads the simulator's scene, which a real robot does not have", fix)
        elif self.sensor.type == "Goal" and not publishers:
            yield ok("presence", f"{what}: nothing publishes {self.topic}, so the task draws the goals")
        elif not publishers:
            fix = absence(survey, self.topic, bool(self._robot.sim.scene or self._robot.sim.gymnasium))
            yield serious("presence", f"{what}: nothing publishes {self.topic}", fix)
        elif wanted not in types:
            yield error(
                "type",
                f"{what}: {self.topic} is a {' or '.join(sorted(types))}, not a {wanted}",
                f"correct sensors.{self.name}.type",
            )
        elif not self.messages:
            fix = (
                "start the driver's controller or broadcaster"
                if self._is_expected
                else "publish it once rtcontrol runs"
            )
            yield serious(
                "silence", f"{what}: {publishers[0].node} offers {self.topic}, and sends nothing", fix
            )
        elif self._bad_image:
            yield error(
                "image",
                f"{what}: {self._bad_image}",
                "correct the camera's encoding or size, or the term's crop",
            )
        elif missing and self.sensor.type == "JointState":
            message = f"{what}: {self.topic} lacks the joints {', '.join(missing)}"
            yield error(
                "joints", message, f"use the names that it has: {', '.join(sorted(self._joints)) or 'none'}"
            )
        elif self._is_expected:
            if len(publishers) > 1 and self.sensor.type != "JointState":
                message = f"{what}: {' and '.join(one.node for one in publishers)} all publish {self.topic}"
                yield warning("publishers", message, "their readings would be mixed: end all but one")
            yield from self._agreement.findings(what, self.topic, [one.node for one in publishers])
            if self._image_bytes > _SEGMENT_BYTES and not are_reliable([one.qos for one in publishers]):
                yield warning(
                    "qos",
                    f"{what}: its frames of {self._image_bytes:,} bytes are sent best-effort, and Fast DDS "
                    "loses many such frames",
                    "make the driver publish reliably, or read its compressed topic",
                )
            yield from self._timing(what, began, ended)
            yield from self._age(what)
        else:
            yield ok("presence", f"{what}: heard on {self.topic}")

    def _timing(self, what: str, began: float, ended: float) -> Iterator[Finding]:
        robot = self._robot
        key = f"sensors.{self.name}"
        gaps = np.diff(self._arrivals) if len(self._arrivals) > 1 else np.array([ended - began])
        longest = max(np.diff([began, *self._arrivals, ended]))
        rate = 1 / max(gaps.mean(), 1e-9)
        limit = robot.stale_after(self.name)
        facts = f"{what}: {rate:.3g} Hz on {self.topic}, jitter {gaps.std() * 1000:.1f} ms"
        facts += f", longest gap {longest * 1000:.0f} ms"
        ticks = robot.tick == "sensor" and self.name == robot.ticking_sensor
        if ticks and 1 / max(np.median(gaps), 1e-9) < 0.9 * robot.rate_hz:
            yield error(
                "rate",
                f"{facts}: too slow to drive a tick of {robot.rate_hz:g} Hz",
                "speed it up, lower rate_hz, or set `tick: timer`",
            )
        elif longest > limit:
            fix = f"mend the driver or the network, or state {key}.rate_hz or {key}.stale_after_ms"
            yield error("jitter", f"{facts}: a silence of over {limit * 1000:.0f} ms stops the robot", fix)
        elif ticks and np.quantile(gaps, 0.95) > 1.5 * robot.period:
            yield warning(
                "jitter",
                f"{facts}: many ticks would be skipped",
                "give the driver a higher priority or a wired link, or lower rate_hz",
            )
        elif rate * robot.sensor_period(self.name) < 0.7:
            yield warning("rate", f"{facts}: slower than the robot file expects", f"set {key}.rate_hz")
        else:
            yield ok("rate", facts)

    def _age(self, what: str) -> Iterator[Finding]:
        if len(self._ages) < 2:
            return
        age = float(np.median(self._ages))
        if not any(self._stamps) or abs(age) > _ANOTHER_CLOCK_SECONDS:
            why = "are from another clock" if any(self._stamps) else "are zero"
            if any(self._stamps) and len(set(self._stamps)) == 1:
                yield warning(
                    "age",
                    f"{what}: its stamp never changes",
                    "make sure that the driver is not repeating one old reading",
                )
            else:
                yield ok(
                    "age", f"{what}: its stamps {why}, so its age is unknown. Only arrival times are used"
                )
        elif age > 2 * max(self._robot.period, self._robot.sensor_period(self.name)):
            fix = "synchronise the clocks. If it is that late, mend the lag, or add it to latency_ms"
            yield warning("age", f"{what}: by its stamps it is {age * 1000:.0f} ms old on arrival", fix)
        else:
            yield ok("age", f"{what}: {age * 1000:.1f} ms old on arrival")
