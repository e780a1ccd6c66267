"""The learner's end of the link: admits robots, stores and acknowledges their steps, and sends weights."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import zmq

from rtcontrol.config.contract import Contract, differences, memory_advice
from rtcontrol.control.step import DamagedStepsError, Session
from rtcontrol.errors import UserError
from rtcontrol.link import sockets, wire
from rtcontrol.link.keys import Keys
from rtcontrol.notices import Level, Notice
from rtcontrol.policies.update import PolicyUpdate

MAX_ROBOTS = 64
_FORGET_AFTER_SECONDS = 30.0
_MESSAGES_AT_ONCE = 64
_QUIET_SECONDS = 10.0


class StepStore(Protocol):
    policy_version: int

    def open(self, session: Session) -> int:
        """The number of the next step that is needed. Raises DamagedStepsError for a session that does not fit."""

    def add(self, session: int, first: int, records: bytes) -> int | None:
        """Keep the steps that are new, and say which is needed next. None if earlier ones are missing."""

    def sync(self) -> None:
        """Return once all that was added is on the disk."""


@dataclass
class _Robot:
    name: str
    instance: int
    steps_only: bool
    heard_at: float
    sent_version: int = 0
    seen_version: int = 0


class LearnerEnd:
    def __init__(
        self, address: str, keys: Keys | None, contract: Contract, notify: Callable[[str], None]
    ) -> None:
        self._contract = contract
        self._notify = notify
        self._robots: dict[bytes, _Robot] = {}
        self._update: PolicyUpdate | None = None
        self._told_at: dict[str, float] = {}
        self._refused_keys: deque[str] = deque(maxlen=16)
        self.trouble = ""
        """Passed on to every robot."""
        self._context: zmq.Context[sockets.Socket] = zmq.Context()
        self._socket, self._monitor = sockets.limited_socket(
            self._context, zmq.ROUTER, wire.MAX_BYTES_TO_LEARNER, address
        )
        self._socket.router_mandatory = True  # or it drops what it cannot deliver, and calls that sent
        self._allow_list = sockets.AllowList(self._socket, keys, self._refused_keys.append) if keys else None
        try:
            self._socket.bind(address)
        except zmq.ZMQError as error:
            self.close()
            fix = "end the program that has it, or " if error.errno == zmq.EADDRINUSE else ""
            cause = str(error.strerror).partition(" (")[0].lower()
            raise UserError(
                f"cannot listen on {address}: {cause}. To go on, {fix}choose another --bind"
            ) from None
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    @property
    def robots(self) -> int:
        return len({robot.instance for robot in self._robots.values()})

    def serve(self, store: StepStore, timeout: float) -> None:
        """Handle what has come, waiting up to `timeout` seconds for the first message."""
        acknowledgements: dict[tuple[bytes, int], int] = {}
        for count in range(_MESSAGES_AT_ONCE):
            if not self._socket.poll(0 if count else round(timeout * 1000)):
                break
            peer, *frames = self._socket.recv_multipart()
            try:
                if len(frames) != 1:
                    raise wire.WireError(f"it has {len(frames)} frames, not one")
                self._handle(peer, *wire.decode(frames[0]), store, acknowledgements)
            except (wire.WireError, DamagedStepsError) as error:
                self._refuse(peer, str(error))
        if acknowledgements:
            store.sync()  # once for all of them
        for (peer, session), following in acknowledgements.items():
            self._send(peer, wire.Ack(session=session, next=following))
        self._send_weights(store)
        self._housekeeping()

    def publish(self, update: PolicyUpdate, store: StepStore) -> None:
        """Send these weights to each robot, now or when it has taken its last. Older ones are never queued."""
        size = sum(array.nbytes for array in update.weights.values()) + len(update.graph or b"")
        if size > wire.MAX_BYTES_TO_ROBOT - wire.MAX_HEADER_BYTES:
            raise UserError(
                f"the policy has {size >> 20} MiB, too much for one message: choose a smaller algo.hidden"
            )
        self._update = update
        self._send_weights(store)

    def close(self) -> None:
        sockets.close(self._socket, self._monitor, 200)
        if self._allow_list:
            self._allow_list.close()
        self._context.term()

    def _handle(
        self,
        peer: bytes,
        message: wire.Message,
        payload: memoryview,
        store: StepStore,
        acknowledgements: dict[tuple[bytes, int], int],
    ) -> None:
        if isinstance(message, wire.Hello):
            self._admit(peer, message, store)
            return
        robot = self._robots.get(peer)
        if robot is None:
            self._send(peer, wire.Restart())
            return
        robot.heard_at = time.monotonic()
        if isinstance(message, wire.Ping):
            robot.seen_version = message.seen_version
            self._send(peer, wire.Welcome(trouble=self.trouble))
        elif isinstance(message, wire.Open):
            acknowledgements[peer, message.session.id] = store.open(message.session)
        elif isinstance(message, wire.Steps):
            following = store.add(message.session, message.first, bytes(payload))
            if following is None:
                del self._robots[peer]
                self._send(peer, wire.Restart())
            else:
                acknowledgements[peer, message.session] = following
        elif isinstance(message, wire.Bye):
            self._announce(self._robots.pop(peer), "left", Level.INFO)
        else:
            raise wire.WireError(f"a robot does not send {type(message).__name__}")

    def _admit(self, peer: bytes, hello: wire.Hello, store: StepStore) -> None:
        others = {
            key: robot
            for key, robot in self._robots.items()
            if (robot.instance, robot.steps_only) != (hello.instance, hello.steps_only)
        }
        table = differences(hello.contract, self._contract, ("robot", "learner"))
        if table:
            self._refuse(
                peer,
                f"the contracts differ:\n{table:.4000}{memory_advice(hello.contract, self._contract)}",
                hello.robot,
            )
        elif len({robot.instance for robot in others.values()} - {hello.instance}) >= MAX_ROBOTS:
            self._refuse(peer, f"the learner already has its limit of {MAX_ROBOTS} robots", hello.robot)
        else:
            if peer not in self._robots:
                self._robots = others | {
                    peer: _Robot(hello.robot, hello.instance, hello.steps_only, time.monotonic())
                }
                self._announce(self._robots[peer], "joined", Level.INFO)
            # After a resume from a checkpoint, robots may be ahead of the learner's count.
            store.policy_version = max(store.policy_version, min(hello.policy_version, 2**62))
            self._send(peer, wire.Welcome(trouble=self.trouble))

    def _announce(self, robot: _Robot, event: str, level: Level = Level.WARN) -> None:
        if not robot.steps_only:
            self._notify(Notice(f"robot {robot.name!r} {event}", level))

    def _refuse(self, peer: bytes, reason: str, name: str = "") -> None:
        robot = self._robots.pop(peer, None)
        name = robot.name if robot else name
        self._send(peer, wire.Refusal(reason=reason))
        self._tell(f"turned {f'robot {name!r}' if name else 'a client'} away: {reason}")

    def _send(self, peer: bytes, message: wire.Message) -> None:
        self._send_frame(peer, wire.encode(message))

    def _send_frame(self, peer: bytes, frame: bytes) -> None:
        """A robot that missed a message would wait for it for ever. Forgotten, it is told to begin again."""
        if not sockets.try_send(self._socket, peer, frame) and peer in self._robots:
            self._announce(self._robots.pop(peer), "left")

    def _send_weights(self, store: StepStore) -> None:
        update = self._update
        if update is None or update.version < store.policy_version:
            return
        frames: dict[bool, bytes] = {}
        for peer, robot in list(self._robots.items()):
            if robot.seen_version == robot.sent_version < update.version and not robot.steps_only:
                first = robot.sent_version == 0
                frames[first] = frames.get(first) or wire.encode_update(update, with_graph=first)
                robot.sent_version = update.version
                self._send_frame(peer, frames[first])

    def _housekeeping(self) -> None:
        now = time.monotonic()
        for peer in [
            peer for peer, robot in self._robots.items() if now - robot.heard_at > _FORGET_AFTER_SECONDS
        ]:
            self._announce(self._robots.pop(peer), "has gone silent")
        while self._refused_keys:
            self._tell(f"refused a client whose key is not in allowed/: {self._refused_keys.popleft()}")
        for event in sockets.handshakes(self._monitor):
            if event == zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL:
                cause = (
                    "has no key, or another learner's learner.key"
                    if self._allow_list
                    else "uses a key, and we have no --keys"
                )
                self._tell(f"refused a client that {cause}")
            elif event == zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL:
                self._tell(
                    "a client hung up during the handshake: check that both sides have --keys, or neither"
                )

    def _tell(self, text: str) -> None:
        """A refused client tries again and again, which must not flood the screen."""
        now = time.monotonic()
        self._told_at = {said: at for said, at in self._told_at.items() if now - at < _QUIET_SECONDS}
        if text not in self._told_at and len(self._told_at) < 16:
            self._told_at[text] = now
            self._notify(text)
