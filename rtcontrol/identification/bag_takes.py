"""The takes in a bag. Unlike steps, they have every reading and command, each at its own time."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import Reader

from rtcontrol.actions.command_types import Channel
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.errors import UserError
from rtcontrol.identification.take import LONGEST_TAKE_SECONDS, Take
from rtcontrol.runs.datasets.bags import storage
from rtcontrol.runs.datasets.bags.player import Message, command_gap
from rtcontrol.runs.datasets.bags.run_episodes import RunEpisodes
from rtcontrol.runs.datasets.bags.timed_messages import TimedMessages
from rtcontrol.runs.datasets.bags.topics import BagTopics
from rtcontrol.sensing.geometry import projected_gravity
from rtcontrol.sensing.readings import Readings

_A_WRAP = 0.8 * math.tau
"""An angle that jumps by this has gone from π to −π."""


def bag_takes(path: Path, description: Description, notify: Callable[[str], None]) -> Iterator[Take]:
    if any(part.sends_efforts for part in description.actions.parts):
        raise UserError(
            f"{path} is a bag, and the efforts of `as_effort` do not tell their targets: name a run folder"
        )
    listener = _Listener(path, description)
    for part in storage.parts_of(path):
        with storage.opened(part) as reader:
            yield from listener.play(part, reader, RunEpisodes(part, notify))
    yield from listener.cut()


class _Listener:
    def __init__(self, path: Path, description: Description) -> None:
        self._source = str(path)
        self._robot = robot = description.robot
        self._layout = layout = description.layout
        actions = description.actions
        self._channels = [
            one for one in actions.channels if one.places[0] < actions.command_size and not one.is_action
        ]
        self._joint_sensors = [name for name, joints in layout.joints.items() if joints]
        self._base_sensors = [name for name in robot.sensors if f"{name}.angular_velocity" in layout.fields]
        self._readings = Readings(robot, layout)
        self._command = np.full(actions.command_size, np.nan)
        self._command[actions.grippers] = actions.high[actions.grippers]  # their goals are on no topic
        self._commanded_at = -math.inf
        self._types: dict[str, str] = {}
        self._messages = TimedMessages(robot.period)
        self._rows: list[tuple[float, Vector]] = []
        self._commands: list[tuple[float, Vector]] = []
        self._finished: list[Take] = []

    def play(self, path: Path, reader: Reader, episodes: RunEpisodes) -> Iterator[Take]:
        hearers, clock_topic = self._hearers(path, reader)
        episode = episodes.at(reader.start_time)
        for message, time_ns in self._messages.read(path, reader, hearers, clock_topic):
            if episode != (episode := episodes.at(time_ns)):
                self._end_take()
            if episode is not None:
                for hear in hearers[message.topic]:
                    hear(message)
            while self._finished:
                yield self._finished.pop()

    def cut(self) -> list[Take]:
        self._end_take()
        return self._finished

    def _hearers(
        self, path: Path, reader: Reader
    ) -> tuple[dict[str, list[Callable[[Message], None]]], str | None]:
        """Who hears each of the bag's topics, and the topic whose stamps are the clock, if one is."""
        sensors = self._robot.sensors
        self._types |= {one.topic: one.msgtype for one in reader.connections if one.msgcount}
        needed = [(sensors[name].topic, sensors[name].kind.ros_type) for name in self._joint_sensors]
        needed += [(channel.topic, channel.ros_type) for channel in self._channels]
        topics = BagTopics(path, self._types, self._robot.remap, needed)
        hearers: dict[str, list[Callable[[Message], None]]] = defaultdict(list)
        for name in dict.fromkeys(self._joint_sensors + self._base_sensors):
            if topic := topics.find(sensors[name].topic, sensors[name].kind.ros_type):
                hearers[topic].append(partial(self._hear_sensor, name))
        clock_topic = next(iter(hearers), None) if self._robot.use_sim_time else None
        for channel in self._channels:
            hearers[topics.find(channel.topic, channel.ros_type) or ""].append(
                partial(self._hear_command, channel)
            )
        return hearers, clock_topic

    def _hear_sensor(self, name: str, message: Message) -> None:
        now = message.now
        try:
            is_whole = self._readings.receive(name, message.decoded(), now)
        except (AttributeError, TypeError, ValueError) as error:
            raise message.refusal(f"sensors.{name}.fields do not fit it ({error})") from None
        if not is_whole or [name] != self._joint_sensors[:1]:
            return
        rows = self._rows
        is_commanded = now - self._commanded_at <= command_gap(self._robot)
        if rows and (not is_commanded or now - rows[-1][0] > self._robot.stale_after(name)):
            self._end_take()
        if self._rows and now - self._rows[0][0] > LONGEST_TAKE_SECONDS:
            self._end_take()
        if is_commanded and self._commands and not (self._rows and self._rows[-1][0] == now):
            self._rows.append((now, self._readings.values.copy()))

    def _hear_command(self, channel: Channel, message: Message) -> None:
        count = len(channel.joints)
        try:
            values = channel.read(message.decoded())
        except (AttributeError, TypeError) as error:
            raise message.refusal(f"the action's `fields` do not fit it ({error})") from None
        if len(values) not in (count, len(channel.places)):
            raise message.refusal(f"it has {len(values)} values, but the robot commands {count} joints")
        self._command[channel.places[:count]] = values[:count]
        self._commanded_at = message.now
        if np.isfinite(self._command).all():
            self._commands.append((message.now, self._command.copy()))
        else:  # a stop, as an empty trajectory is, or a part that has not been heard yet
            self._end_take()

    def _end_take(self) -> None:
        if len(self._rows) > 1:
            times, readings = map(np.array, zip(*self._rows, strict=True))
            command_times, commands = map(np.array, zip(*self._commands, strict=True))
            down = {}
            for source, place in self._layout.fields.items():
                sensor, _, field = source.partition(".")
                values = readings[:, place]
                if field == "position" and sensor in self._joint_sensors:
                    for column in values.T:
                        is_known = np.isfinite(column)
                        column[is_known] = np.unwrap(column[is_known], _A_WRAP)
                elif (
                    field == "orientation" and sensor in self._base_sensors and np.isfinite(values[-1]).all()
                ):
                    down[sensor] = np.array(projected_gravity(*values[-1]))
            self._finished.append(Take(self._source, times, readings, command_times, commands, down))
        self._rows = []
        self._commands = []
