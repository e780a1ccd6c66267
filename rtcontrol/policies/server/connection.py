"""A WebSocket to one address and no other, on which nothing takes longer than it is given."""

import contextlib
import logging
import socket
import threading
from collections.abc import Iterator

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import connect

from rtcontrol.policies.server.address import KEY_VARIABLE, ServerAddress

MAX_REPLY_BYTES = 4 * 2**20
_CONNECT_SECONDS = 5.0
_CLOSE_SECONDS = 0.5
_SILENT = logging.Logger("rtcontrol.server", logging.CRITICAL + 1)
"""The library's debug log holds every header, and so the key."""


class ServerError(Exception):
    """The message goes on from the server's name, and may hold whatever the server said."""


class Connection:
    """After a ServerError it can only be closed: a late reply would be taken for the next one."""

    def __init__(self, address: ServerAddress, key: str | None, timeout: float) -> None:
        self._timeout = timeout
        try:
            # The library follows neither a proxy nor a redirect on a socket that it is given.
            plain = socket.create_connection((address.host, address.port), min(timeout, _CONNECT_SECONDS))
        except (OSError, UnicodeError) as error:
            raise ServerError(f"cannot be reached ({error}): start it, or correct the address") from None
        plain.settimeout(None)
        with contextlib.ExitStack() as stack:
            stack.enter_context(plain)
            self._handle = stack.enter_context(plain.dup())  # TLS takes the original over
            with self._in_time():
                self._websocket = stack.enter_context(
                    connect(
                        address.url,
                        sock=plain,
                        proxy=None,
                        additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
                        compression=None,
                        max_size=MAX_REPLY_BYTES,
                        open_timeout=None,
                        close_timeout=_CLOSE_SECONDS,
                        ping_interval=None,  # a server that is inferring answers no ping
                        logger=_SILENT,
                    )
                )
                self.greeting = self._receive()
            self._stack = stack.pop_all()

    @property
    def is_open(self) -> bool:
        return self._websocket.close_code is None

    def exchange(self, request: bytes) -> bytes:
        with self._in_time():
            self._websocket.send(request)
            return self._receive()

    def close(self) -> None:
        self._stack.close()

    def _receive(self) -> bytes:
        reply = self._websocket.recv()
        if isinstance(reply, str):  # a traceback, whose last line has the cause
            raise ServerError("reported an error: " + reply.strip().rpartition("\n")[2])
        return reply

    @contextlib.contextmanager
    def _in_time(self) -> Iterator[None]:
        """Cuts the line when the time is up, since the library's own timeouts do not cover sending."""
        is_late = threading.Event()

        def cut() -> None:
            is_late.set()
            with contextlib.suppress(OSError):
                self._handle.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(self._timeout, cut)
        timer.start()
        try:
            yield
        except (WebSocketException, OSError, ValueError) as error:
            late = f"has not answered within {self._timeout:g} s, which is policy.timeout_seconds"
            raise ServerError(late if is_late.is_set() else _cause(error)) from None
        finally:
            timer.cancel()


def _cause(error: Exception) -> str:
    if isinstance(error, ConnectionClosed):
        if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG and not error.rcvd_then_sent:
            return f"sent a reply that is too large: the limit is {MAX_REPLY_BYTES // 2**20} MiB"
        return "closed the connection" + (f": {error.rcvd}" if error.rcvd else "")
    refusal = error if isinstance(error, InvalidStatus) else error.__cause__
    if not isinstance(refusal, InvalidStatus):
        return f"gave no WebSocket connection ({error}): check the address, and whether it is ws:// or wss://"
    status = refusal.response.status_code
    if 300 <= status < 400:
        return f"answered with a redirect (HTTP {status}), which is never followed: give its own address"
    fix = f"put its key into {KEY_VARIABLE}" if status in (401, 403) else "check the address"
    return f"refused the connection (HTTP {status}): {fix}"
