"""The command's side of the monitor, the process that shows a run to ROS's tools (ros/monitor_node.py)."""

import math
import shutil
import time
from pathlib import Path
from typing import Any

from rtcontrol.launcher.children import Child
from rtcontrol.launcher.graph import NodeConfig
from rtcontrol.link.reports import Reporter
from rtcontrol.notices import level_of
from rtcontrol.settings import Settings

_PATIENCE_SECONDS = 3.0
_REPEAT_SECONDS = 10.0


class Line(Settings):
    level: int
    text: str


class MonitorConfig(Settings):
    robots: list[NodeConfig]
    has_policy: bool
    """False for `rtcontrol sim`, whose simulator then has the parameters."""
    parameters: dict[str, Any]
    """Laid over the robot file's keys."""
    least_level: int
    earlier_lines: list[Line]
    started_at: float = 0.0
    """When the run began, by time.monotonic()."""


class Monitor:
    """A run needs nothing from it, so its death ends nothing."""

    def __init__(self, config: MonitorConfig, folder: Path, environment: dict[str, str]) -> None:
        """`folder` is its own, and goes when it does."""
        self._config = config
        self._folder = folder
        folder.mkdir(exist_ok=True)
        self._environment = environment
        self._messages = Reporter(folder, "")  # they wait here until it has started
        self._child: Child | None = None
        self._is_gone = False
        self._last_message = 0, ""
        self._last_sent_at = -math.inf
        for line in config.earlier_lines:
            self._send(0, line.level, line.text)

    def start(self) -> None:
        config = self._config.model_dump() | {"started_at": time.monotonic()}
        self._child = Child("monitor", "monitor", config, self._folder, self._environment)

    def log(self, text: str, robot: int = 0) -> None:
        now = time.monotonic()
        if (robot, text) != self._last_message or now - self._last_sent_at > _REPEAT_SECONDS:
            self._last_message = robot, text
            self._last_sent_at = now
            self._send(robot, level_of(text), text)

    def news_of_its_death(self) -> str | None:
        """Once."""
        if self._is_gone or self._child is None or self._child.exit_status is None:
            return None
        self._is_gone = True
        return f"{self._child.last_words()}: the run goes on without parameters, lifecycle, plots and /rosout"

    def close(self) -> None:
        """It ends once it has published all earlier messages."""
        self._messages.send("end", None)
        while self._child and self._child.exit_status is None:
            self._child.end(_PATIENCE_SECONDS)
            time.sleep(0.01)
        self._messages.close(linger_ms=0)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _send(self, robot: int, level: int, text: str) -> None:
        if level >= self._config.least_level:
            self._messages.send("log", [robot, level, time.time_ns(), text])
