"""Sends each part of a command on its topic, as ready-made bytes where the message allows that."""

import struct
import time
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from rclpy.duration import Duration
from rclpy.serialization import serialize_message

from rtcontrol.actions.command_types import AsGoal, Channel
from rtcontrol.config.field_paths import message_class
from rtcontrol.config.values import Vector
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.ros.cdr import HEADER_BYTES, LITTLE_ENDIAN
from rtcontrol.ros.clock import Clock
from rtcontrol.ros.command_checksum import UnitreeChecksum
from rtcontrol.ros.gripper_client import GripperClient
from rtcontrol.ros.node import RELIABLE

_DOUBLE = struct.Struct("<d")
_FLOAT = struct.Struct("<f")
_STAMP = struct.Struct("<iI")
_PROBE_STAMP = 1_234_567_891, 234_567_891


class CommandMessage:
    """One channel's message. Where all its values are floats, each is written straight to its place in the bytes."""

    def __init__(self, channel: Channel, clock: Clock) -> None:
        self.message = message_class(channel.ros_type)()
        self._fill = channel.filler(self.message)
        self._places: list[int] = channel.places.tolist()
        self._clock = clock
        header = getattr(self.message, "header", None)
        self._stamp = getattr(header, "stamp", None) if channel.wants_stamp else None
        # Values that nothing else in a message would hold show where rclpy puts each.
        probes = [0.5 + (index + 1) / 100_003 for index in range(len(self._places))]
        self._fill(probes)
        if self._stamp:
            self._stamp.sec, self._stamp.nanosec = _PROBE_STAMP
        self._bytes = bytearray(serialize_message(self.message))
        kinds = [_DOUBLE if _DOUBLE.pack(probe) in self._bytes else _FLOAT for probe in probes]
        offsets = [self._bytes.find(kind.pack(probe)) for kind, probe in zip(kinds, probes, strict=True)]
        self._writes = list(zip([kind.pack_into for kind in kinds], offsets, self._places, strict=True))
        self._checksum = UnitreeChecksum(channel.ros_type, self.message) if channel.has_checksum else None
        self._stamp_offset = self._bytes.find(_STAMP.pack(*_PROBE_STAMP)) if self._stamp else HEADER_BYTES
        self._is_laid_out = self._bytes.startswith(LITTLE_ENDIAN) and min(*offsets, self._stamp_offset) > 0

    def serialized(self, setpoint: list[float]) -> bytes:
        """`setpoint` is the whole robot's."""
        if self._is_laid_out:
            data = self._bytes
            for write, offset, place in self._writes:
                write(data, offset, setpoint[place])
            if self._stamp:
                _STAMP.pack_into(data, self._stamp_offset, *divmod(self._clock.stamp_ns(), 10**9))
        else:
            self._fill([setpoint[place] for place in self._places])
            if self._stamp:
                self._stamp.sec, self._stamp.nanosec = divmod(self._clock.stamp_ns(), 10**9)
            data = bytearray(serialize_message(self.message))
        if self._checksum:
            self._checksum.fill(data)
        return bytes(data)


class CommandPublisher:
    def __init__(self, node: Any, config: NodeConfig, channels: list[Channel], clock: Clock) -> None:
        goals = [one for one in channels if isinstance(one, AsGoal) and not config.simulated]
        self.grippers = [GripperClient(node, config.resolve(one.topic), one) for one in goals]
        channels = [one for one in channels if not (goals and one.is_action)]
        messages = [CommandMessage(channel, clock) for channel in channels]
        self._publishers = [
            node.create_publisher(type(one.message), config.resolve(channel.topic), RELIABLE)
            for channel, one in zip(channels, messages, strict=True)
        ]
        self._outputs: list[tuple[Callable[[Any], None], Callable[[list[float]], Any]]] = [
            (publisher.handle.publish_raw, one.serialized)
            for publisher, one in zip(self._publishers, messages, strict=True)
        ]
        self._streamed = [
            one for one, channel in zip(self._outputs, channels, strict=True) if channel.is_streamed
        ]
        self._own_listeners = config.own_command_listeners
        for gripper, channel in zip(self.grippers, goals, strict=True):
            self._outputs.append((gripper.send, itemgetter(channel.places.item())))
        self.topics: list[str] = [publisher.topic_name for publisher in self._publishers]

    @property
    def unheard(self) -> str | None:
        """A topic that nothing but the run's own bag subscribes to, if there is one."""
        for publisher, topic in zip(self._publishers, self.topics, strict=True):
            if publisher.handle.get_subscription_count() <= self._own_listeners:
                return topic
        return None

    @property
    def unserved(self) -> str | None:
        """A gripper's action that has no server, if there is one."""
        return next((gripper.name for gripper in self.grippers if not gripper.is_served), None)

    def forget_goals(self) -> None:
        for gripper in self.grippers:
            gripper.forget()

    def send(self, setpoint: Vector) -> None:
        values = setpoint.tolist()
        for publish, serialized in self._outputs:
            publish(serialized(values))

    def stream(self, setpoint: Vector) -> None:
        values = setpoint.tolist()
        for publish, serialized in self._streamed:
            publish(serialized(values))

    def wait_until_delivered(self) -> None:
        give_up_at = time.monotonic() + 0.3
        for publisher in self._publishers:
            publisher.wait_for_all_acked(Duration(seconds=max(0.0, give_up_at - time.monotonic())))
