"""The bag node's subscriptions. They are emptied now and then, so that no message has to wake the process."""

import contextlib
import io
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CompressedImage, Image

from rtcontrol.ros.image_subscription import are_reliable
from rtcontrol.ros.message_definitions import definition, type_name
from rtcontrol.runs.bag_file import Topic
from rtcontrol.sensing.image_messages import read_image

Entry = tuple[Topic, int, bytes]
"""A message's topic, the Unix time of its arrival in nanoseconds, and its bytes."""

_DEPTH = 2000
_DEPTH_FOR_IMAGES = 30


class BagTopic:
    """It subscribes best-effort wherever it can, so that it never holds up a publisher."""

    def __init__(self, node: Any, topic: str, stored_name: str, kind: Any, jpeg_quality: int | None) -> None:
        self._node = node
        self._name = topic
        self._kind = kind
        self._is_image = kind in (Image, CompressedImage)
        self._jpeg_quality = jpeg_quality if kind is Image else None
        self._topic = Topic(stored_name, type_name(kind), definition(kind), is_latched=False)
        self._jpeg_topic = Topic(
            f"{stored_name}/compressed", type_name(CompressedImage), definition(CompressedImage), False
        )
        self._subscription: Any = None
        self._is_reliable = False

    def subscribe(self, is_reliable: bool = False, is_latched: bool = False) -> None:
        if self._subscription:
            if (is_reliable, is_latched) == (self._is_reliable, self._topic.is_latched):
                return
            self._node.destroy_subscription(self._subscription)
        self._is_reliable = is_reliable
        self._topic = self._topic._replace(is_latched=is_latched)
        qos = QoSProfile(
            depth=_DEPTH_FOR_IMAGES if self._is_image else _DEPTH,
            reliability=ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
        )
        self._subscription = self._node.create_subscription(self._kind, self._name, lambda message: None, qos)

    def follow_publishers(self) -> None:
        """Only a reliable subscriber gets large images whole, and what a latched topic said before it came."""
        offered = [one.qos_profile for one in self._node.get_publishers_info_by_topic(self._name)]
        if offered:
            can_be_reliable = are_reliable(offered)
            is_latched = can_be_reliable and all(
                qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offered
            )
            self.subscribe(is_latched or (can_be_reliable and self._is_image), is_latched)

    def take(self) -> Iterator[Entry]:
        for _ in range(self._subscription.qos_profile.depth if self._subscription else 0):
            taken = self._subscription.handle.take_message(self._kind, True)
            if taken is None:
                return
            data, info = taken
            time_ns = info["received_timestamp"] or info["source_timestamp"]  # Cyclone gives only the latter
            jpeg = _as_jpeg(data, self._jpeg_quality) if self._jpeg_quality else None
            yield (self._jpeg_topic, time_ns, jpeg) if jpeg else (self._topic, time_ns, data)


def _as_jpeg(data: bytes, quality: int) -> bytes | None:
    """None for an image that a JPEG cannot hold, such as depth."""
    from PIL import Image as Picture

    image = deserialize_message(data, Image)
    with contextlib.suppress(ValueError):  # the camera node tells of an image that cannot be read
        pixels = read_image(image)
        if pixels.dtype == np.uint8:
            file = io.BytesIO()
            Picture.fromarray(np.ascontiguousarray(pixels)).save(file, "JPEG", quality=quality)
            message = CompressedImage(header=image.header, format="jpeg", data=array("B", file.getvalue()))
            return bytes(serialize_message(message))
    return None
