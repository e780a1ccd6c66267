"""A server of openpi's protocol that shares no code with the product, and takes only what openpi's would."""

import contextlib
import threading
import traceback

import msgpack
import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


def on_the_wire(value):
    if value.dtype.kind in "OVc":
        raise ValueError(f"cannot send {value.dtype}")
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": value.dtype.str}
    return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}


def _off_the_wire(values):
    """Only byte strings as keys make an array. Any other map stays one."""
    if b"__ndarray__" not in values:
        return values
    return np.frombuffer(values[b"data"], values[b"dtype"]).reshape(values[b"shape"])


class StandInServer:
    """`policy` makes `actions` from a request. It may return a whole reply as a map, or raw bytes, instead."""

    def __init__(self, policy, port=0, **options):
        self.policy = policy
        self.requests = []
        self.headers = []
        self._connections = []
        self._server = serve(self._handle, "127.0.0.1", port, compression=None, max_size=None, **options)
        self.port = self._server.socket.getsockname()[1]
        self.url = f"ws{'s' * ('ssl' in options)}://127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._server.serve_forever, daemon=True)
        self._thread.start()

    def close(self):
        for connection in self._connections:
            connection.close()
        self._server.shutdown()
        self._thread.join()

    def _handle(self, connection):
        self._connections.append(connection)
        self.headers.append(connection.request.headers)
        with contextlib.suppress(ConnectionClosed):
            connection.send(msgpack.packb({}))
            for frame in connection:
                try:
                    reply = self._reply(frame)
                except Exception:
                    connection.send(traceback.format_exc())
                    connection.close(1011, "Internal server error. Traceback included in previous frame.")
                    return
                connection.send(reply)

    def _reply(self, frame):
        request = msgpack.unpackb(frame, object_hook=_off_the_wire)  # it raises for a text frame
        self.requests.append(request)
        reply = self.policy(request)
        if isinstance(reply, bytes):
            return reply
        reply = reply if isinstance(reply, dict) else {"actions": reply}
        timing = {"policy_timing": {"infer_ms": np.float32(1)}, "server_timing": {"infer_ms": 1.0}}
        return msgpack.packb(reply | timing, default=on_the_wire)
