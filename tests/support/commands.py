"""Running `rtcontrol` as users do."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import psutil

from rtcontrol.cli.main import main
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.step_log import StepLog

SMALL_LEARNER = ("--set=algo.hidden=[16,16]", "--set=algo.batch_size=16", "--set=algo.warmup=30")


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run_here(capsys, *words):
    names = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
    handlers = {name: signal.getsignal(name) for name in names}
    try:
        with mock.patch.object(RunFolder, "lock", autospec=True, side_effect=RunFolder.lock) as lock:
            main([str(word) for word in words])
    except SystemExit as exit:
        status = exit.code
    finally:
        for call in lock.call_args_list:  # as the end of a process would
            call.args[0].unlock()
        for name, handler in handlers.items():
            signal.signal(name, handler)
        if "torch" in sys.modules:  # a learner flushes denormals for its whole thread
            sys.modules["torch"].set_flush_denormal(False)
    return Result(status, *capsys.readouterr())


def wait_until(condition, what, seconds=60.0):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(processes):
    """The words after `python` that start torchrun, on loopback."""
    address = "--master-addr=127.0.0.1", f"--master-port={free_port()}"
    return "-m", "torch.distributed.run", f"--nproc-per-node={processes}", *address


def summary(run):
    path = Path(run) / "summary.json"
    return json.loads(path.read_text()) if path.exists() else {}


def logged(run):
    """Every step in a run's log, in order."""
    log = StepLog(Path(run) / "log", print)
    return np.concatenate([log.records(session) for session in log.sessions])


class Command:
    def __init__(self, folder, *words, prefix=(), launcher=(), **options):
        self._output = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*prefix, sys.executable, *launcher, "-m", "rtcontrol", *map(str, words)],
            cwd=folder,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            **options,
        )
        self._seen = {}

    @property
    def output(self):
        return Path(self._output.name).read_text()

    def wait_for(self, pattern, seconds=60.0):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, f"it ended without saying {pattern!r}:\n{self.output}"
            return match

        return wait_until(found, repr(pattern), seconds)

    def children(self):
        with contextlib.suppress(psutil.Error):
            if self.process.poll() is None:
                self._seen |= {child.pid: child for child in psutil.Process(self.process.pid).children()}
        return [child for child in self._seen.values() if _is_alive(child)]

    def child(self, role):
        def found():
            return [
                child
                for child in self.children()
                if child.cmdline()[-1:] and f"/{role}.json" in child.cmdline()[-1]
            ]

        return wait_until(found, f"the {role} process")[0]

    def send(self, number):
        self.children()
        self.process.send_signal(number)

    def finish(self, seconds=120.0):
        """Its exit status. It must leave no process behind, and print no traceback."""
        self.children()
        status = self.process.wait(seconds)
        wait_until(lambda: not self.children(), "its processes to end", 30)
        assert "Traceback" not in self.output, self.output
        return status

    def close(self):
        children = self.children()
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        self.process.kill()
        self.process.wait()
        for child in filter(_is_alive, children):
            child.kill()


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
