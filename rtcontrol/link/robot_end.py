"""The robot's end of the link: sends what the log holds until it is acknowledged, and receives weights."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import zmq

from rtcontrol.config.contract import Contract
from rtcontrol.control.step import Session
from rtcontrol.errors import UserError
from rtcontrol.link import sockets, wire
from rtcontrol.link.keys import Keys
from rtcontrol.notices import Level, Notice
from rtcontrol.policies.update import PolicyUpdate

HEARTBEAT_SECONDS = 0.5
SILENCE_SECONDS = 5.0
"""After this the connection is given up and made anew. It doubles while that does not help."""
_LONGEST_SILENCE_SECONDS = 20.0
_BATCH_BYTES = 128 << 10
_WINDOW_BYTES = 1 << 20
_HANDSHAKE_TRIES = 5


class StepSource(Protocol):
    sessions: dict[int, Session]
    counts: dict[int, int]
    """How many steps of each session are on the disk."""

    def read(self, session: int, first: int, count: int) -> bytes:
        """Up to `count` records from number `first` on, without lost ones. A lost end lowers `counts`."""


@dataclass
class _Progress:
    acknowledged: int
    sent: int


class RobotEnd:
    """Raises UserError if the learner turns the robot away before ever having welcomed it."""

    def __init__(
        self,
        address: str,
        keys: Keys | None,
        session: Session,
        contract: Contract,
        steps: StepSource,
        notify: Callable[[str], None],
        steps_only: bool = False,
    ) -> None:
        self._steps_only = steps_only
        self._address = address
        self._keys = keys
        self._steps = steps
        self._notify = notify
        self._session = session
        self._contract = contract
        self._context: zmq.Context[sockets.Socket] = zmq.Context()
        self._acknowledged: dict[int, int] = {}
        self._ever_welcomed = False
        self._failed_handshakes = 0
        self._patience = SILENCE_SECONDS
        self._heard_at: float | None = None
        self._next_heartbeat = -math.inf
        self._graph: bytes | None = None
        self._told = ""
        self.policy_version = 0
        """The version that the robot acts on, which the learner's next must exceed."""
        self.learner_trouble = ""
        self._connect()

    @property
    def backlog(self) -> int:
        """Steps on the disk that the learner is not known to hold."""
        return sum(max(0, count - self._acknowledged.get(id, 0)) for id, count in self._steps.counts.items())

    def pump(self, now: float) -> PolicyUpdate | None:
        """Do all that can be done without waiting. Returns the newest weights that came, unchecked."""
        update = None
        for event in sockets.handshakes(self._monitor):
            self._on_handshake(event)
        while self.socket.poll(0):
            update = self._receive(self.socket.recv(), now) or update
        if self._heard_at is None:
            self._heard_at = now
        if now - self._heard_at > self._patience:  # TCP can take many minutes to notice a dead link
            if self.connected:
                self._tell(f"lost the learner at {self._address}: steps wait in the log")
            self._patience = min(2 * self._patience, _LONGEST_SILENCE_SECONDS)
            self._heard_at = now
            sockets.close(self.socket, self._monitor, 0)
            self._connect()
        if now >= self._next_heartbeat and self._send(self._heartbeat()):
            self._next_heartbeat = now + HEARTBEAT_SECONDS
        if self.connected:
            for id in self._steps.sessions:
                self._deliver(id)
        return update

    def close(self) -> None:
        if self.connected:
            self._send(wire.Bye())
        sockets.close(self.socket, self._monitor, 200 if self.connected else 0)
        self._context.term()

    def _connect(self) -> None:
        self.socket, self._monitor = sockets.limited_socket(
            self._context, zmq.DEALER, wire.MAX_BYTES_TO_ROBOT, self._address
        )
        self.socket.immediate = True
        self.socket.connect_timeout = 2000
        if self._keys:
            sockets.as_client(self.socket, self._keys)
        try:
            self.socket.connect(self._address)
        except zmq.ZMQError as error:
            raise UserError(f"cannot connect to the learner at {self._address}: {error.strerror}") from None
        self._start_over()

    def _start_over(self) -> None:
        self.connected = False
        self._progress: dict[int, _Progress | None] = {}
        """None while the answer to Open is awaited."""
        self._seen_version = 0
        self._next_heartbeat = -math.inf

    def _heartbeat(self) -> wire.Message:
        if self.connected:
            return wire.Ping(seen_version=self._seen_version)
        return wire.Hello(
            robot=self._session.robot,
            instance=self._session.id,
            contract=self._contract,
            policy_version=self.policy_version,
            steps_only=self._steps_only,
        )

    def _send(self, message: wire.Message, *payload: bytes) -> bool:
        return sockets.try_send(self.socket, wire.encode(message, *payload))

    def _deliver(self, id: int) -> None:
        session = self._steps.sessions[id]
        if id not in self._progress and self._send(wire.Open(session=session)):
            self._progress[id] = None
        progress = self._progress.get(id)
        size = session.dtype.itemsize
        while progress and progress.sent < self._steps.counts[id]:
            # The present session has a window of its own, so that older backlogs cannot hold it up.
            sharing = (
                [id]
                if id == self._session.id
                else [other for other in self._progress if other != self._session.id]
            )
            unacknowledged = sum(p.sent - p.acknowledged for other in sharing if (p := self._progress[other]))
            if unacknowledged * size >= _WINDOW_BYTES:
                return
            count = min(self._steps.counts[id] - progress.sent, max(1, _BATCH_BYTES // size))
            records = self._steps.read(id, progress.sent, count)
            if not records or not self._send(wire.Steps(session=id, first=progress.sent), records):
                return
            progress.sent = int(np.frombuffer(records, session.dtype)["sequence"][-1]) + 1

    def _receive(self, frame: bytes, now: float) -> PolicyUpdate | None:
        try:
            message, payload = wire.decode(frame)
            self._heard_at = now
            self._patience = SILENCE_SECONDS
            if isinstance(message, wire.Weights):
                self._seen_version = message.version
                self._next_heartbeat = now
                update = wire.decode_update(message, payload)
                self._graph = update.graph or self._graph
                return dataclasses.replace(update, graph=self._graph)
        except wire.VersionError as error:
            self._turned_away(f"the learner at {self._address} cannot be used: {error}")
        except wire.WireError as error:
            self._tell(f"ignored a message from the learner: {error}")
        else:
            self._on_message(message)
        return None

    def _on_message(self, message: wire.Message) -> None:
        if isinstance(message, wire.Welcome):
            if not self.connected:
                self._tell(
                    Notice(
                        f"{'reconnected' if self._ever_welcomed else 'connected'} to the learner", Level.INFO
                    )
                )
            if message.trouble and message.trouble != self.learner_trouble:
                self._notify(f"the learner reports: {message.trouble}")
            self.connected = self._ever_welcomed = True
            self.learner_trouble = message.trouble
        elif isinstance(message, wire.Ack) and message.session in self._progress:
            progress = self._progress[message.session] or _Progress(0, 0)
            progress.acknowledged = message.next
            progress.sent = max(progress.sent, message.next)
            self._progress[message.session] = progress
            self._acknowledged[message.session] = message.next
        elif isinstance(message, wire.Restart) and self.connected:
            self._start_over()
        elif isinstance(message, wire.Refusal):
            if self.connected:
                self._start_over()
                self._next_heartbeat = (self._heard_at or 0) + SILENCE_SECONDS / 2
            self._turned_away(f"the learner at {self._address} turned this robot away: {message.reason}")

    def _on_handshake(self, event: int) -> None:
        learner = f"the learner at {self._address}"
        self._failed_handshakes = 0 if event == zmq.EVENT_HANDSHAKE_SUCCEEDED else self._failed_handshakes + 1
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:  # a new connection, on which the learner does not know us
            self._start_over()
        elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            self._turned_away(
                f"{learner} refused this robot's key: copy its .key file into the learner's allowed/"
            )
        elif event == zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL:
            side = "does not use these keys" if self._keys else "needs a key"
            self._turned_away(f"{learner} {side}: give both sides --keys, from the same `rtcontrol keygen`")
        elif self._failed_handshakes == _HANDSHAKE_TRIES:
            # A learner with another key just hangs up. So does a tunnel with no learner behind it yet.
            if self._keys:
                self._turned_away(
                    f"{learner} hangs up: most likely its key is not the one in this robot's learner.key"
                )
            else:
                self._tell(f"{learner} hangs up: it may be down, or need a key (--keys)")

    def _turned_away(self, reason: str) -> None:
        if not self._ever_welcomed:
            raise UserError(reason)
        self._tell(reason)

    def _tell(self, text: str) -> None:
        if text != self._told:
            self._told = text
            self._notify(text)
