"""The local queue between a policy node and its logger: steps one way, checked weights the other."""

from typing import cast

import zmq

from rtcontrol.link import wire
from rtcontrol.link.sockets import Socket, try_send
from rtcontrol.robot.policy_update import PolicyUpdate

END = b""
"""Follows the policy node's last step."""
_CAPACITY_BYTES = 32 << 20
_POLLIN = int(zmq.POLLIN)  # arithmetic on the enum is slow


class PolicySide:
    def __init__(self, address: str, record_bytes: int) -> None:
        self._context: zmq.Context[Socket] = zmq.Context()
        self._socket = self._context.socket(zmq.PAIR)
        self._socket.sndhwm = max(100, _CAPACITY_BYTES // (record_bytes + 200))
        self._socket.connect(address)
        self.logger_is_ready = False
        self.logger_is_leaving = False
        self.overflowed = False

    def put(self, record: bytes) -> None:
        """Never blocks. After one step did not fit, none is sent: the log has no holes."""
        if not self.overflowed:
            try:
                self._socket.send(record, zmq.NOBLOCK)
            except zmq.Again:
                self.overflowed = True

    def take(self) -> PolicyUpdate | None:
        if not cast(int, self._socket.get(zmq.EVENTS)) & _POLLIN:
            return None
        message, payload = wire.decode(self._socket.recv(), trusted=True)
        self.logger_is_ready = True
        self.logger_is_leaving |= isinstance(message, wire.Bye)
        return wire.decode_update(message, payload) if isinstance(message, wire.Weights) else None

    def close(self) -> None:
        try_send(self._socket, END)
        self._socket.close(2000 if self.logger_is_ready else 0)
        self._context.term()


class LoggerSide:
    def __init__(self, address: str) -> None:
        self._context: zmq.Context[Socket] = zmq.Context()
        self.socket = self._context.socket(zmq.PAIR)
        self.socket.sndhwm = 4
        self.socket.bind(address)
        self._graph: bytes | None = None
        self._greeted = False
        self._waiting: PolicyUpdate | None = None
        self.ended = False

    def offer(self, update: PolicyUpdate) -> None:
        """It replaces any update that the policy node has not had room for."""
        self._waiting = update
        self.flush()

    def flush(self) -> None:
        if not self._greeted:
            self._greeted = try_send(self.socket, wire.encode(wire.Welcome()))
        update = self._waiting
        if (
            update
            and self._greeted
            and try_send(self.socket, wire.encode_update(update, update.graph != self._graph))
        ):
            self._graph, self._waiting = update.graph, None

    def ask_to_stop(self) -> None:
        try_send(self.socket, wire.encode(wire.Bye()))

    def take(self, most: int = 1000) -> list[bytes]:
        records: list[bytes] = []
        while len(records) < most and not self.ended and self.socket.poll(0):
            record = self.socket.recv()
            if record == END:
                self.ended = True
            else:
                records.append(record)
        return records

    def close(self) -> None:
        self._context.destroy(100)
