"""A run's history, as lines of JSON: samples of its summary, and each stop with its reason."""

import contextlib
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtcontrol.errors import UserError

FORMAT = 2
"""Format 1 has a stop's session as a number, too large for most JSON readers to hold exactly."""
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
        lines: list[dict[str, Any]] = [
            {"stop": stop | {"session": f"{stop['session']:016x}"}}
            for stop in stops
            if stop not in self._known_stops
        ]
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


def read_timeline(path: Path, notify: Callable[[str], None] = lambda text: None) -> list[dict[str, Any]]:
    """Without the lines that are cut or damaged. Sessions come back as numbers."""
    lines = []
    with contextlib.suppress(FileNotFoundError), path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in enumerate(file, 1):
            try:
                if text.strip():
                    lines.append(_parse(text, path))
            except (ValueError, LookupError, TypeError):
                notify(f"line {number:,} of {path} is cut or damaged, and is left out")
    return lines


def _parse(text: str, path: Path) -> dict[str, Any]:
    line = dict(json.loads(text))
    if line["format"] > FORMAT:
        raise UserError(f"{path} has timeline format {line['format']}, not {FORMAT}: upgrade rtcontrol")
    line["time"] = float(line["time"])
    if "stop" in line:
        stop = line["stop"]
        stop["reason"] = str(stop["reason"])
        if "session" in stop or "number" in stop:
            session = stop["session"]
            stop["session"] = int(session, 16) if isinstance(session, str) else int(session)
    return line
