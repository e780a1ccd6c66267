"""ZeroMQ sockets with limits, keys, and word of failed handshakes."""

from collections.abc import Callable, Iterator
from typing import Any

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils.monitor import recv_monitor_message

from rtcontrol.link.keys import Keys

Socket = zmq.Socket[bytes]

_DOMAIN = "rtcontrol"
_HANDSHAKE_EVENTS = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


def limited_socket(
    context: zmq.Context[Socket], kind: int, max_bytes: int, address: str
) -> tuple[Socket, Socket]:
    """A socket that holds little and never lingers long, and the monitor of its handshakes."""
    socket = context.socket(kind)
    socket.maxmsgsize = max_bytes
    socket.rcvhwm = 16
    socket.linger = 200
    socket.ipv6 = "[" in address
    return socket, socket.get_monitor_socket(_HANDSHAKE_EVENTS)


def close(socket: Socket, monitor: Socket, linger_ms: int) -> None:
    socket.disable_monitor()
    monitor.close(0)
    socket.close(linger_ms)


def handshakes(monitor: Socket) -> Iterator[int]:
    while monitor.poll(0):
        yield int(recv_monitor_message(monitor)["event"])


def try_send(socket: Socket, *frames: bytes) -> bool:
    """False where the peer's queue is full, or the peer has gone."""
    try:
        socket.send_multipart(frames, zmq.NOBLOCK)
    except zmq.ZMQError as error:
        if error.errno in (zmq.EAGAIN, zmq.EHOSTUNREACH):
            return False
        raise
    return True


def as_client(socket: Socket, keys: Keys) -> None:
    socket.curve_publickey = keys.public
    socket.curve_secretkey = keys.secret
    (socket.curve_serverkey,) = keys.peers


class AllowList:
    """Makes a socket a CURVE server. Without this handler such a server would accept any client."""

    def __init__(self, socket: Socket, keys: Keys, on_refusal: Callable[[str], Any]) -> None:
        self._allowed = keys.peers
        self._on_refusal = on_refusal
        self._authenticator = ThreadAuthenticator(socket.context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback(_DOMAIN, self)
        socket.curve_publickey = keys.public
        socket.curve_secretkey = keys.secret
        socket.curve_server = True
        socket.zap_domain = _DOMAIN.encode()

    def callback(self, domain: str, key: bytes) -> bool:
        """Runs on the authenticator's thread."""
        if key not in self._allowed:
            self._on_refusal(key.decode())
        return key in self._allowed

    def close(self) -> None:
        self._authenticator.stop()
