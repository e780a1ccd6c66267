"""A TCP proxy on loopback that cuts connections."""

import contextlib
import socket
import threading


class CuttingProxy:
    def __init__(self, port, cut_after_bytes=None):
        """With `cut_after_bytes`, each connection dies in mid-message once the client has sent that much."""
        self._target, self._budget = port, cut_after_bytes
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.connections = 0
        self.swallowing = False
        """Drop all bytes and keep connections open, as a dead Wi-Fi link does."""
        self.seen = bytearray()
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        sockets, self._sockets = self._sockets, []
        _close(*sockets)

    def close(self):
        _close(self._listener)
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    _close(client)
                    continue
                self.connections += 1
                self._sockets += [client, server]
                for arguments in ((client, server, self._budget), (server, client, None)):
                    threading.Thread(target=self._forward, args=arguments, daemon=True).start()

    def _forward(self, source, sink, budget):
        with contextlib.suppress(OSError):
            while budget != 0 and (data := source.recv(min(budget or 65536, 65536))):
                budget = budget and budget - len(data)
                if len(self.seen) < 1 << 20:
                    self.seen += data
                if not self.swallowing:
                    sink.sendall(data)
        _close(source, sink)


def _close(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
