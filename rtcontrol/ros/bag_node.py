"""The bag node: keeps the robot's messages as they came, in a process of its own, so that no tick pays for it."""

import shutil
import time
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

from rtcontrol.config.field_paths import full_type, message_class
from rtcontrol.errors import UserError
from rtcontrol.launcher.graph import BAG_NODE, NodeConfig
from rtcontrol.link.reports import Reporter, run_child
from rtcontrol.process import StopRequest, give_way
from rtcontrol.ros import node as ros
from rtcontrol.ros.bag_topics import BagTopic, Entry
from rtcontrol.runs.bag_file import BagWriter
from rtcontrol.runs.folder import RunFolder

_TAKE_SECONDS = 0.02
_LOOK_SECONDS = 0.25
_FLUSH_SECONDS = 1.0
_LAST_STOP_SECONDS = 1.0
"""How long to go on when the command has died, and with it the order in which processes end."""
_ROOM_FOR_STEPS_BYTES = 1 << 30


class Bag:
    """Steps matter more than the bag. If the disk runs short or fails, the bag ends and the run goes on."""

    def __init__(self, path: Path, notify: Callable[[str], None]) -> None:
        self._path = path
        self._notify = notify
        self._writer: BagWriter | None = None
        self._has_ended = False
        self._next_flush = 0.0

    def write(self, entries: list[Entry], now: float) -> None:
        if self._has_ended or not (entries or self._writer):
            return
        try:
            self._writer = self._writer or BagWriter(self._path)
            for entry in sorted(entries, key=itemgetter(1)):
                self._writer.add(*entry)
            if now >= self._next_flush:
                self._next_flush = now + _FLUSH_SECONDS
                self._writer.flush()
                if shutil.disk_usage(self._path).free < _ROOM_FOR_STEPS_BYTES:
                    self._notify(f"{self._path} ends here, to leave the disk's last GiB to the run's steps")
                    self.close()
        except OSError as error:
            self._give_up(error)

    def close(self) -> None:
        try:
            if self._writer and not self._has_ended:
                self._writer.close()
        except OSError as error:
            self._give_up(error)
        self._has_ended = True

    def _give_up(self, error: OSError) -> None:
        self._has_ended = True
        if self._writer:
            self._writer.abandon()
        self._notify(f"cannot write {self._path}: {error.strerror}. `rtcontrol repair` finishes what it has")


class BagNode:
    def __init__(self, node: Any, config: NodeConfig, notify: Callable[[str], None]) -> None:
        description = config.description()
        self._node = node
        self._config = config
        self._notify = notify
        self._settings = description.robot.bag
        self._topics: dict[str, BagTopic] = {}
        self._followed: list[BagTopic] = []
        for sensor in description.robot.sensors.values():
            topic = self._add(self._resolve(sensor.topic), sensor.kind.ros_type)
            if sensor.kind.picture:
                self._followed.append(topic)
            else:
                topic.subscribe()
        # Last, as the robot is armed only once these are heard. See `NodeConfig.own_command_listeners`.
        for channel in description.actions.channels if config.own_command_listeners else ():
            self._add(self._resolve(channel.topic), channel.ros_type).subscribe()
        self._awaited = set(map(self._resolve, self._settings.other_topics)) - set(self._topics)

    def look_for_publishers(self) -> None:
        for name in sorted(self._awaited):
            if publishers := self._node.get_publishers_info_by_topic(name):
                self._awaited.remove(name)
                stated = publishers[0].topic_type
                try:
                    if (ros_type := full_type(stated)) is None:
                        raise UserError(f"its type {stated} is no plain message")
                    self._followed.append(self._add(name, ros_type))
                except UserError as error:
                    self._notify(f"{name} is left out of the bag: {error}")
        for topic in self._followed:
            topic.follow_publishers()

    def take(self) -> list[Entry]:
        return [entry for topic in self._topics.values() for entry in topic.take()]

    def _resolve(self, name: str) -> str:
        return str(self._node.resolve_topic_name(self._config.resolve(name)))

    def _add(self, name: str, ros_type: str) -> BagTopic:
        if name not in self._topics:
            # A simulated run's namespace is random, and a viewer's layout needs names that stay.
            stored = name.removeprefix(self._config.namespace) if self._config.simulated else name
            kind = message_class(ros_type)
            self._topics[name] = BagTopic(self._node, name, stored, kind, self._settings.jpeg_quality)
        return self._topics[name]


def main(values: dict[str, Any], reporter: Reporter, stop: StopRequest) -> None:
    config = NodeConfig.model_validate(values)
    run = RunFolder(Path(config.run or ""))
    run.lock(f"bag-{config.index}", wait=10)
    bag = Bag(run.bag_file(config.session), reporter.notify)
    with ros.open_node(config.own(BAG_NODE), config.namespace) as node:
        bag_node = BagNode(node, config, reporter.notify)
        give_way()
        next_look = 0.0
        try:
            while not stop:
                now = time.monotonic()
                bag.write(bag_node.take(), now)
                if now >= next_look:
                    next_look = now + _LOOK_SECONDS
                    bag_node.look_for_publishers()
                time.sleep(_TAKE_SECONDS)
            time.sleep(_LAST_STOP_SECONDS if stop.orphaned else _TAKE_SECONDS)
            bag.write(bag_node.take(), time.monotonic())
        finally:
            bag.close()


if __name__ == "__main__":
    run_child(main)
