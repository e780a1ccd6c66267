"""From a bag to steps."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from rosbags.rosbag2 import Reader

from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.policies.listener import why_not_audible
from rtcontrol.runs.datasets.bags import storage
from rtcontrol.runs.datasets.bags.player import Message, Player
from rtcontrol.runs.datasets.bags.run_episodes import RunEpisodes
from rtcontrol.runs.datasets.bags.timed_messages import TimedMessages
from rtcontrol.runs.datasets.bags.topics import BagTopics
from rtcontrol.runs.datasets.blocks import Blocks
from rtcontrol.runs.datasets.playback import Playback, must_be_recorded
from rtcontrol.tasks.built_in import load_judge


def read_bag(path: Path, description: Description, notify: Callable[[str], None]) -> Blocks:
    if reason := why_not_audible(description):
        raise UserError(f"{path} is a bag, whose actions are worked out from its commands, but {reason}")
    playback = Playback(description, load_judge(description.robot), time_limit=True)
    recording = _Recording(description, playback, notify)
    parts = storage.parts_of(path)
    for number, part in enumerate(parts):
        with storage.opened(part) as reader:
            for share in recording.play(part, reader):
                yield playback.session, playback.take(), (number + share) / len(parts)
    playback.cut(recording.messages.now)
    playback.report(path, notify, "Check that the robot file describes the robot that was recorded")
    yield playback.session, playback.take(), 1.0


class _Recording:
    """One bag, which may go on from file to file."""

    def __init__(self, description: Description, playback: Playback, notify: Callable[[str], None]) -> None:
        self._robot = description.robot
        self._playback = playback
        self._player = Player(description, playback)
        self._notify = notify
        self._types: dict[str, str] = {}
        """Of the topics so far. A later file may lack one that speaks seldom."""
        self.messages = TimedMessages(description.robot.period)

    def play(self, path: Path, reader: Reader) -> Iterator[float]:
        """Pauses whenever a block of steps is ready, and gives the share of the file that is done."""
        player = self._player
        hearers, clock_topic = self._hearers(path, reader)
        episodes = RunEpisodes(path, self._notify)
        episode = episodes.at(reader.start_time)
        for message, time_ns in self.messages.read(path, reader, hearers, clock_topic):
            if (current := episodes.at(time_ns)) != episode:
                self._playback.cut(message.now)
            episode = current
            player.is_paused = episode is None
            player.before(message)
            for hear in hearers[message.topic]:
                hear(message)
            player.after(message)
            if self._playback.has_a_block:
                yield (time_ns - reader.start_time) / max(1, reader.duration)

    def _hearers(
        self, path: Path, reader: Reader
    ) -> tuple[dict[str, list[Callable[[Message], None]]], str | None]:
        """Who hears each of the bag's topics, and the topic whose stamps are the clock, if one is."""
        robot = self._robot
        player = self._player
        channels = self._playback.listener.channels
        self._types |= {one.topic: one.msgtype for one in reader.connections if one.msgcount}
        needed = [(one.topic, one.kind.ros_type) for one in robot.sensors.values() if must_be_recorded(one)]
        needed += [(channel.topic, channel.ros_type) for channel in channels]
        topics = BagTopics(path, self._types, robot.remap, needed)
        hearers: dict[str, list[Callable[[Message], None]]] = defaultdict(list)
        clock_topic = None
        for name, sensor in robot.sensors.items():
            topic = topics.find(sensor.topic, sensor.kind.ros_type)
            if topic is None:
                self._notify(f"{path} has no messages on {sensor.topic}, so sensor '{name}' reads as 0")
                continue
            hearers[topic].append(partial(player.hear_sensor, name))
            if robot.use_sim_time and name == robot.ticking_sensor:
                clock_topic = topic
        for channel in channels:
            topic = topics.find(channel.topic, channel.ros_type)
            assert topic
            hearers[topic].append(partial(player.hear_command, channel))
        return hearers, clock_topic
