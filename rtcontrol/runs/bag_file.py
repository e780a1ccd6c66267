"""A bag: one session's ROS messages as they came, in an MCAP file like those of `ros2 bag record`."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from mcap.writer import CompressionType, Writer

from rtcontrol.runs.files import sync_folder

FORMAT = 1
METADATA = "rtcontrol_bag"
# rosbag2 needs every key, and only this spelling in numbers is read by all releases from Humble on.
_LATCHED_QOS = """\
- history: 1
  depth: 100
  reliability: 1
  durability: 1
  deadline: {sec: 0, nsec: 0}
  lifespan: {sec: 0, nsec: 0}
  liveliness: 0
  liveliness_lease_duration: {sec: 0, nsec: 0}
  avoid_ros_namespace_conventions: false
"""


class Topic(NamedTuple):
    name: str
    ros_type: str
    """As in `sensor_msgs/msg/Imu`."""
    definition: str
    is_latched: bool
    """Whether playback must also reach those who subscribe later, as with `/tf_static`."""


class BagWriter:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        self._file = path.open("xb")
        self._writer = Writer(self._file, compression=CompressionType.ZSTD, enable_data_crcs=True)
        self._writer.start(profile="ros2")
        self._writer.add_metadata(METADATA, {"format": str(FORMAT)})
        self._schemas: dict[str, int] = {}
        self._channels: dict[tuple[str, str], int] = {}
        sync_folder(path.parent)

    def add(self, topic: Topic, time_ns: int, data: bytes) -> None:
        if topic.ros_type not in self._schemas:
            self._schemas[topic.ros_type] = self._writer.register_schema(
                topic.ros_type, "ros2msg", topic.definition.encode()
            )
        key = topic.name, topic.ros_type
        if key not in self._channels:
            qos = {"offered_qos_profiles": _LATCHED_QOS if topic.is_latched else ""}
            self._channels[key] = self._writer.register_channel(
                topic.name, "cdr", self._schemas[topic.ros_type], qos
            )
        self._writer.add_message(self._channels[key], time_ns, data, time_ns)

    def flush(self) -> None:
        self._writer.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._writer.finish()
            self.flush()

    def abandon(self) -> None:
        """After a failed write. What is on the disk stays, for `rtcontrol repair` to finish."""
        with contextlib.suppress(OSError):
            self._file.close()
