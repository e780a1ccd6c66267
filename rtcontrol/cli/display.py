"""Progress and notices: one line that is redrawn on a terminal, and plain lines elsewhere."""

import contextlib
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import Full, Queue
from threading import Thread
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from rtcontrol.errors import UserError, printable
from rtcontrol.runs.folder import RunFolder

_PLAIN_SECONDS = 5.0
_REPEAT_SECONDS = 10.0
_MOST_WAITING = 1000


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not cut an orderly ending short
        print(printable(text), flush=True)


def warn(text: str) -> None:
    with contextlib.suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


def command(*words: object) -> str:
    """A command to paste. After `make train`, `rtcontrol` is in .venv and not on the PATH."""
    installed = Path(sys.executable).with_name("rtcontrol")
    program = "rtcontrol" if shutil.which("rtcontrol") or not installed.exists() else str(installed)
    return shlex.join([program, *map(str, words)])


def name_the_policy(run: RunFolder) -> None:
    if run.policy_file.exists():
        say(f"policy: {run.policy_file}\ntry it: {command('eval', run.path)}")


class Display:
    """It prints on a thread of its own: a reader that has stalled must not keep a run from stopping its robot."""

    def __init__(self, total_steps: int | None = None) -> None:
        self._total = total_steps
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

    def report(self, run: RunFolder | None, summary: dict[str, Any]) -> None:
        """Show the summary, and keep the run's summary.json current."""
        if run:
            run.write_summary(summary)
        self._line = printable(self._describe(summary))
        if self._live:
            self._later(partial(self._live.update, Text(self._line), refresh=True))
        elif time.monotonic() >= self._next_plain:
            self._next_plain, self._printed = time.monotonic() + _PLAIN_SECONDS, self._line
            self._later(partial(say, self._line))

    def _later(self, job: Callable[[], object]) -> None:
        with contextlib.suppress(Full):
            self._jobs.put_nowait(job)

    def _print(self) -> None:
        while job := self._jobs.get():
            with contextlib.suppress(OSError):
                job()

    def _describe(self, summary: dict[str, Any]) -> str:
        if "steps" in summary:
            parts = [f"steps {summary['steps']:,}" + (f"/{self._total:,}" if self._total else "")]
        else:
            parts = [f"received {summary['received']:,}"]
            parts.append(
                f"robots {summary['robots']}" if "robots" in summary else f"updates {summary['updates']:,}"
            )
        if "episodes" in summary:
            parts.append(f"episodes {summary['episodes']:,}")
        if "taken_over" in summary:
            parts.append(f"taken over {summary['taken_over']:.0%}")
        if summary.get("recent_return") is not None:
            parts.append(f"return {summary['recent_return']:.1f}")
        if "level" in summary:
            parts.append(f"level {summary['level']}")
        if "updates_per_second" in summary:
            parts.append(
                f"updates/s {summary['updates_per_second']:.0f} ({summary['updates_per_step']:.2f} a step)"
            )
        if summary.get("dropped_steps"):
            parts.append(f"too old to learn {summary['dropped_steps']:,}")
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
