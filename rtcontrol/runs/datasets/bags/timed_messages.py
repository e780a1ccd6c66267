"""A bag's messages on one clock that never goes back, from file to file."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from rosbags.rosbag2 import Reader

from rtcontrol.runs.datasets.bags import storage
from rtcontrol.runs.datasets.bags.player import Message

_LEAP_NS = 3600 * 10**9


class TimedMessages:
    def __init__(self, period: float) -> None:
        self._period = period
        self._clock_ns: int | None = None
        self._elapsed_ns = 0

    @property
    def now(self) -> float:
        return self._elapsed_ns / 1e9

    def read(
        self, path: Path, reader: Reader, topics: Collection[str], clock_topic: str | None
    ) -> Iterator[tuple[Message, int]]:
        """Each with the time at which it was recorded. That is the clock too, unless a topic's stamps are."""
        connections = [one for one in reader.connections if one.topic in topics]
        decoders = {one.id: storage.decoder(path, one) for one in connections}
        counts: Counter[str] = Counter()
        for connection, time_ns, data in storage.messages(path, reader, connections):
            topic = connection.topic
            message = Message(path, topic, counts[topic], self.now, data, decoders[connection.id])
            counts[topic] += 1
            if clock_topic is None:
                self._set_clock(time_ns)
            elif topic == clock_topic:
                header = getattr(message.decoded(), "header", None)
                self._set_clock(header.stamp.sec * 10**9 + header.stamp.nanosec if header else time_ns)
            message.now = self.now
            yield message, time_ns

    def _set_clock(self, time_ns: int) -> None:
        """A clock that goes back, as a simulator's does at a reset, makes a gap."""
        passed = 0 if self._clock_ns is None else time_ns - self._clock_ns
        if passed < -self._period * 1e9:
            passed = _LEAP_NS
        if passed >= 0:
            self._elapsed_ns += passed
            self._clock_ns = time_ns
