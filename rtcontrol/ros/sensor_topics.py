"""The policy node's subscriptions to the robot's sensors."""

from collections.abc import Callable
from typing import Any

from rclpy.serialization import deserialize_message
from std_msgs.msg import UInt8MultiArray

from rtcontrol.config.description import Description
from rtcontrol.config.field_paths import message_class
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.ros import node as ros
from rtcontrol.ros.clock import Clock
from rtcontrol.ros.raw_reader import RawReader
from rtcontrol.sensing.readings import Readings


class SensorTopics:
    def __init__(
        self,
        spinner: ros.Spinner,
        config: NodeConfig,
        description: Description,
        readings: Readings,
        clock: Clock,
        names: list[str] | None = None,
    ) -> None:
        """Without `names`, it subscribes to all sensors."""
        self._robot = robot = description.robot
        self._layout = description.layout
        self._readings = readings
        self._clock = clock
        self.now = 0.0
        self.wall = 0.0
        """The control loop's time and the computer's, which the caller keeps current. A stamp may advance `now`."""
        self.is_fresh = False
        """Whether the sensor that drives the tick has sent a reading. The caller resets it."""
        for name in names or robot.sensors:
            sensor = robot.sensors[name]
            kind = UInt8MultiArray if sensor.kind.picture else message_class(sensor.kind.ros_type)
            topic = config.frames_topic(name) if sensor.kind.picture else config.resolve(sensor.topic)
            qos = ros.BEST_EFFORT if sensor.type == "JointState" or sensor.events else ros.NEWEST_ONLY
            needs_stamp = robot.use_sim_time and name == robot.ticking_sensor
            if sensor.kind.leaves and not needs_stamp:
                spinner.subscribe(kind, topic, qos, self._from_bytes(name, kind), raw=True)
            else:
                spinner.subscribe(kind, topic, qos, self._from_messages(name, needs_stamp))

    def _from_messages(self, name: str, needs_stamp: bool) -> Callable[[Any], None]:
        drives_the_tick = name == self._robot.ticking_sensor

        def receive(message: Any) -> None:
            if needs_stamp:
                self._clock.witness(message)
                self.now = self._clock.now(self.wall)
            if self._readings.receive(name, message, self.now, self.now - self.wall) and drives_the_tick:
                self.is_fresh = True

        return receive

    def _from_bytes(self, name: str, kind: Any) -> Callable[[bytes], None]:
        drives_the_tick = name == self._robot.ticking_sensor
        reader = RawReader(self._robot.sensors[name].kind, self._layout.joints[name])
        readings = self._readings

        def receive(data: bytes) -> None:
            reading = reader.read(data)
            if reading is None:
                message = deserialize_message(data, kind)
                reading = readings.read(name, message, self.now)
                if reading is None:
                    return
                reader.learn(data, message, reading)
            if readings.offer(name, reading, self.now) and drives_the_tick:
                self.is_fresh = True

        return receive
