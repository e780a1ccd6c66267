"""Starting and ending the processes of a run."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from rtcontrol.launcher.graph import MODULES
from rtcontrol.process import PARENT_VARIABLE


class Child:
    def __init__(
        self, role: str, name: str, config: dict[str, Any], folder: Path, environment: dict[str, str]
    ) -> None:
        self.role = role
        self.name = name
        self._config_file = folder / f"{name}.json"
        self._config_file.write_text(json.dumps(config))
        self._environment = environment | {PARENT_VARIABLE: str(os.getpid())}
        self.start()

    def start(self) -> None:
        self.status: dict[str, Any] = {}
        self.error: str | None = None
        self._kill_at: float | None = None
        # In a session of its own Ctrl-C does not reach it, so that processes end in order: the robot first.
        self._process = subprocess.Popen(
            [sys.executable, "-m", MODULES[self.role], str(self._config_file)],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    @property
    def asked_to_end(self) -> bool:
        return self._kill_at is not None

    def end(self, patience: float) -> None:
        """Ask it to end. Called again after the shortest `patience` that it was given, this kills it."""
        if self.exit_status is not None:
            return
        if self._kill_at is None:
            self._kill_at = time.monotonic() + patience
            self._process.terminate()
        elif time.monotonic() > self._kill_at:
            self._process.kill()
        else:
            self._kill_at = min(self._kill_at, time.monotonic() + patience)

    def last_words(self) -> str:
        status = self.exit_status or 0
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        return self.error or f"the {self.name} process {how}"
