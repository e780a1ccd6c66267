"""Progress and notices: one line that is redrawn on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import time
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from rtcontrol.errors import UserError, printable
from rtcontrol.runs.folder import RunFolder

_PLAIN_SECONDS = 5.0
_REPEAT_SECONDS = 10.0


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not cut an orderly ending short
        print(printable(text), flush=True)


def warn(text: str) -> None:
    with contextlib.suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


class Display:
    def __init__(self, total_steps: int | None = None) -> None:
        self._total = total_steps
        self._live = Live(console=Console(), auto_refresh=False) if sys.stdout.isatty() else None
        self._next_plain = time.monotonic() + _PLAIN_SECONDS
        self._line = ""
        self._told_at: dict[str, float] = {}

    def __enter__(self) -> "Display":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            with contextlib.suppress(OSError):
                self._live.stop()
        elif self._line and not isinstance(error[1], UserError):
            say(self._line)

    def notify(self, text: str) -> None:
        now = time.monotonic()
        self._told_at = {said: at for said, at in self._told_at.items() if now - at < _REPEAT_SECONDS}
        if text not in self._told_at:
            self._told_at[text] = now
            warn(text)

    def report(self, run: RunFolder | None, summary: dict[str, Any]) -> None:
        """Show the summary, and keep the run's summary.json current."""
        if run:
            run.write_summary(summary)
        self._line = printable(self._describe(summary))
        if self._live:
            with contextlib.suppress(OSError):
                self._live.update(Text(self._line), refresh=True)
        elif time.monotonic() >= self._next_plain:
            self._next_plain = time.monotonic() + _PLAIN_SECONDS
            say(self._line)

    def _describe(self, summary: dict[str, Any]) -> str:
        if "steps" in summary:
            parts = [f"steps {summary['steps']:,}" + (f"/{self._total:,}" if self._total else "")]
        else:
            parts = [f"received {summary['received']:,}", f"robots {summary['robots']}"]
        if summary.get("recent_return") is not None:
            parts.append(f"return {summary['recent_return']:.1f}")
        if "updates_per_second" in summary:
            parts.append(
                f"updates/s {summary['updates_per_second']:.0f} ({summary['updates_per_step']:.2f} a step)"
            )
        if "missed_deadlines" in summary:
            parts.append(f"missed deadlines {summary['missed_deadlines']:,}")
        at_rest = summary.get("state") != "running"
        if "backlog" in summary and (
            not summary["connected"] or summary["backlog"] > (0 if at_rest else 500)
        ):
            parts.append(f"backlog {summary['backlog']:,}" + ("" if summary["connected"] else ", no learner"))
        if "state" in summary and at_rest:
            parts.append(summary["state"] + (f": {summary['reason']}" if summary["reason"] else ""))
        return " | ".join(parts)
