"""A run's history, as lines of JSON: samples of its summary, and each stop with its reason."""

import contextlib
import json
import math
import time
from pathlib import Path
from typing import Any

from rtcontrol.errors import UserError

FORMAT = 1
_SAMPLED = ("steps", "received", "updates", "backlog", "missed_deadlines", "metrics")
_SAMPLES_AN_E_FOLD = 300
"""The gap between samples grows with the run, so that the file hardly does."""


class Timeline:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._began = time.monotonic()
        self._next_sample = -math.inf
        self._known_stops: list[dict[str, Any]] = []
        self._is_first = True

    def note(self, summary: dict[str, Any], stops: list[dict[str, Any]], is_last: bool = False) -> None:
        """`stops` are the latest few, each with its `session`, `step` and `reason`."""
        lines = [{"stop": stop} for stop in stops if stop not in self._known_stops]
        self._known_stops = stops or self._known_stops
        now = time.monotonic()
        if is_last or now >= self._next_sample:
            self._next_sample = now + max(0.4, (now - self._began) / _SAMPLES_AN_E_FOLD)
            lines.append({key: summary[key] for key in _SAMPLED if key in summary})
        self._append(lines)

    def note_failure(self, reason: str) -> None:
        self._append([{"stop": {"reason": f"the run failed: {reason}"}}])

    def _append(self, lines: list[dict[str, Any]]) -> None:
        if lines:
            # The first write starts a new line, in case a kill has cut the last.
            text = "\n" * self._is_first + "".join(
                json.dumps({"format": FORMAT, "time": round(time.time(), 3)} | line) + "\n" for line in lines
            )
            with (
                contextlib.suppress(OSError),
                self._path.open("a", encoding="utf-8") as file,
            ):  # others report a full disk
                file.write(text)
                self._is_first = False


def read_timeline(path: Path) -> list[dict[str, Any]]:
    """Without the lines that are cut."""
    lines = []
    with contextlib.suppress(FileNotFoundError), path.open(encoding="utf-8-sig", errors="replace") as file:
        for text in file:
            with contextlib.suppress(ValueError):
                lines.append(json.loads(text))
    lines = [line for line in lines if isinstance(line, dict)]
    if newer := {str(line.get("format")) for line in lines} - {str(FORMAT)}:
        raise UserError(f"{path} has timeline format {newer.pop()}, not {FORMAT}: upgrade rtcontrol")
    return lines
