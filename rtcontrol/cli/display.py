"""Progress and notices: a panel that is redrawn on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import time
from collections.abc import Callable
from functools import partial
from queue import Full, Queue
from threading import Thread
from typing import Any

from rich.console import Console
from rich.live import Live

from rtcontrol.cli.live_view import LiveView, plain_line
from rtcontrol.cli.printing import say, warn
from rtcontrol.errors import RunError, UserError, printable
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.timeline import Timeline

_PLAIN_SECONDS = 5.0
_REPEAT_SECONDS = 10.0
_MOST_WAITING = 1000


class Display:
    """It prints on a thread of its own: a reader that has stalled must not keep a run from stopping its robot."""

    def __init__(
        self,
        title: str,
        rate_hz: float,
        run: RunFolder | None,
        total_steps: int | None = None,
        total_updates: int | None = None,
    ) -> None:
        self._total = total_steps
        self._view = LiveView(title, rate_hz, total_steps, total_updates)
        self._run = run
        self._timeline = Timeline(run.timeline_file) if run else None
        self._summary: dict[str, Any] = {}
        self._live = Live(console=Console(), auto_refresh=False) if sys.stdout.isatty() else None
        self._next_plain = time.monotonic() + _PLAIN_SECONDS
        self._line = self._printed = ""
        self._told_at: dict[str, float] = {}
        self._jobs: Queue[Callable[[], object] | None] = Queue(_MOST_WAITING)
        self._printer = Thread(target=self._print, daemon=True)

    def __enter__(self) -> "Display":
        if self._live:
            self._live.start()
        self._printer.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._timeline and self._summary and not isinstance(error[1], UserError):
            self._timeline.note(self._summary, [], is_last=True)
            if isinstance(error[1], RunError):
                self._timeline.note_failure(str(error[1]))
        self._jobs.put(None)
        self._printer.join()
        if self._live:
            with contextlib.suppress(OSError):
                self._live.stop()
        elif self._line != self._printed and not isinstance(error[1], UserError):
            say(self._line)

    def notify(self, text: str) -> None:
        now = time.monotonic()
        self._told_at = {said: at for said, at in self._told_at.items() if now - at < _REPEAT_SECONDS}
        if text not in self._told_at:
            self._told_at[text] = now
            self._later(partial(warn, text))

    def report(self, summary: dict[str, Any]) -> None:
        """Show the summary, and keep the run's summary.json and timeline current."""
        self._summary = summary = dict(summary)
        stops = summary.pop("stops", [])
        if self._run and self._timeline:
            self._run.write_summary(summary)
            self._timeline.note(summary, stops)
        self._line = printable(plain_line(summary, self._total))
        if self._live:
            self._later(partial(self._view.update, summary))
            self._later(partial(self._live.update, self._view, refresh=True))
        elif time.monotonic() >= self._next_plain:
            self._next_plain = time.monotonic() + _PLAIN_SECONDS
            self._printed = self._line
            self._later(partial(say, self._line))

    def _later(self, job: Callable[[], object]) -> None:
        with contextlib.suppress(Full):
            self._jobs.put_nowait(job)

    def _print(self) -> None:
        while job := self._jobs.get():
            with contextlib.suppress(OSError):
                job()
