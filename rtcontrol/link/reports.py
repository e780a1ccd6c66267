"""How the processes of a run tell the command that started them what they are doing, without waiting for it."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import zmq

from rtcontrol.errors import RunError, UserError
from rtcontrol.link.sockets import Socket, try_send
from rtcontrol.notices import level_of
from rtcontrol.process import StopRequest

Values = dict[str, Any]


def _address(folder: Path) -> str:
    return f"ipc://{folder}/reports"


class Reporter:
    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        self._context: zmq.Context[Socket] = zmq.Context()
        self._socket = self._context.socket(zmq.PUSH)
        self._socket.connect(_address(folder))

    def notify(self, text: str) -> None:
        self.send("notice", [text, level_of(text)])

    def status(self, values: Values) -> None:
        self.send("status", values)

    def send(self, kind: str, content: Any) -> None:
        try_send(self._socket, json.dumps([self._name, kind, content]).encode())

    def close(self, linger_ms: int = 300) -> None:
        self._socket.close(linger_ms)
        self._context.term()


class Inbox:
    def __init__(self, folder: Path) -> None:
        self._context: zmq.Context[Socket] = zmq.Context()
        self._socket = self._context.socket(zmq.PULL)
        self._socket.bind(_address(folder))

    def take(self, timeout: float) -> list[tuple[str, str, Any]]:
        """(process name, `notice`, `status` or `error`, content) for each report that has come."""
        reports: list[tuple[str, str, Any]] = []
        while self._socket.poll(0 if reports else round(timeout * 1000)):
            reports.append(tuple(json.loads(self._socket.recv())))
        return reports

    def close(self) -> None:
        self._context.destroy(0)


def run_child(main: Callable[[Values, Reporter, StopRequest], None]) -> None:
    """The entry point of a process that is given the path of its configuration. Exits as a command would."""
    stop = StopRequest()
    path = Path(sys.argv[1])
    reporter = Reporter(path.parent, path.stem)
    status = 0
    try:
        main(json.loads(path.read_text()), reporter, stop)
    except (UserError, RunError) as error:
        reporter.send("error", str(error))
        status = 2 if isinstance(error, UserError) else 1
    finally:
        reporter.close()
    sys.exit(status)
