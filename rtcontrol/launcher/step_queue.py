"""The memory between a policy node and its logger: steps go one way, and checked weights the other.

Handing over a step is a copy into a ring. It makes no system call, wakes nobody, and outlives a kill -9.
"""

from pathlib import Path

from rtcontrol.control.step import DamagedStepsError, Session
from rtcontrol.launcher.shared_memory import open_shared
from rtcontrol.link import wire
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.runs.files import write_atomically

_RING_BYTES, _RING_BYTES_WITH_IMAGES = 4 << 20, 24 << 20
_FEWEST_SLOTS = 32
_SPARE_SLOTS = 8

# Each counter has one writer.
_PUT, _ENDED = range(2)  # the policy node's
_TAKEN, _UPDATES, _LOGGER_STATE = range(2, 5)  # the logger's
_COUNTER_BYTES = 8 * 8
_READY = 1
_LEAVING = 2


class _Queue:
    def __init__(self, path: Path, session: Session) -> None:
        self._size = session.dtype.itemsize
        self._slots = max(
            _FEWEST_SLOTS, (_RING_BYTES_WITH_IMAGES if session.frame else _RING_BYTES) // self._size
        )
        memory = open_shared(path, _COUNTER_BYTES + self._slots * self._size)
        self._counters = memory[:_COUNTER_BYTES].cast("q")
        self._ring = memory[_COUNTER_BYTES:]
        self._update_file = path.with_suffix(".weights")

    def _slot(self, sequence: int) -> slice:
        start = sequence % self._slots * self._size
        return slice(start, start + self._size)


class PolicySide(_Queue):
    overflowed = False
    _updates_taken = 0

    @property
    def logger_is_ready(self) -> bool:
        return self._counters[_LOGGER_STATE] == _READY

    @property
    def logger_is_leaving(self) -> bool:
        return self._counters[_LOGGER_STATE] == _LEAVING

    @property
    def needs_attention(self) -> bool:
        return self._counters[_UPDATES] != self._updates_taken or self.overflowed or self.logger_is_leaving

    def put(self, record: bytes) -> None:
        """`overflowed` is set while there is still room for the steps that stopping the robot completes."""
        count = self._counters[_PUT]
        free = self._slots - (count - self._counters[_TAKEN])
        self.overflowed |= free <= _SPARE_SLOTS
        if free:
            self._ring[self._slot(count)] = record
            self._counters[_PUT] = count + 1

    def take(self) -> PolicyUpdate | None:
        """The newest weights, if they have not been taken."""
        if self._counters[_UPDATES] == self._updates_taken:
            return None
        self._updates_taken = self._counters[_UPDATES]
        message, payload = wire.decode(self._update_file.read_bytes(), trusted=True)
        assert isinstance(message, wire.Weights)
        return wire.decode_update(message, payload)

    def close(self) -> None:
        self._counters[_ENDED] = self._counters[_PUT] + 1


class LoggerSide(_Queue):
    def __init__(self, path: Path, session: Session) -> None:
        super().__init__(path, session)
        self._session = session
        self._counters[_LOGGER_STATE] = _READY

    @property
    def ended(self) -> bool:
        """Whether the policy node has closed its side, and its last step has been taken."""
        return self._counters[_ENDED] == self._counters[_TAKEN] + 1

    def offer(self, update: PolicyUpdate) -> None:
        write_atomically(self._update_file, wire.encode_update(update, with_graph=True), durable=False)
        self._counters[_UPDATES] += 1

    def ask_to_stop(self) -> None:
        self._counters[_LOGGER_STATE] = _LEAVING

    def take(self) -> list[bytes]:
        records = []
        for sequence in range(self._counters[_TAKEN], self._counters[_PUT]):
            record = bytes(self._ring[self._slot(sequence)])
            try:
                self._session.check(record, sequence)
            except DamagedStepsError:  # on ARM the counter can show before the step does
                break
            records.append(record)
        self._counters[_TAKEN] += len(records)
        return records
