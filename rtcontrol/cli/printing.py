"""Lines for the user."""

import contextlib
import shlex
import shutil
import sys
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from rtcontrol.errors import printable
from rtcontrol.notices import Level, Notice, level_of

if TYPE_CHECKING:
    from rtcontrol.runs.folder import RunFolder


@dataclass
class Screen:
    least_level: Level = Level.INFO
    lines: deque[Notice] = field(default_factory=lambda: deque(maxlen=100))
    """The latest, shown or not. Those from before a run's nodes start go to /rosout too."""

    def reset(self) -> None:
        self.least_level = Level.INFO
        self.lines.clear()

    def show(self, line: Notice, stream: TextIO) -> None:
        self.lines.append(line)
        if line.level >= self.least_level:
            with contextlib.suppress(OSError):  # a closed terminal must not cut an orderly ending short
                # One write for the line and its end, since threads share the stream.
                print(f"{printable(line)}\n", end="", file=stream, flush=True)


SCREEN = Screen()


def say(text: str) -> None:
    SCREEN.show(Notice(text, Level.INFO), sys.stdout)


def warn(text: str) -> None:
    SCREEN.show(Notice(text, level_of(text)), sys.stderr)


def command(*words: object) -> str:
    """A command to paste. After `make train`, `rtcontrol` is in .venv and not on the PATH."""
    installed = Path(sys.executable).with_name("rtcontrol")
    program = "rtcontrol" if shutil.which("rtcontrol") or not installed.exists() else str(installed)
    return shlex.join([program, *map(str, words)])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def name_the_policy(run: "RunFolder") -> None:
    if run.policy_file.exists():
        say(f"policy: {run.policy_file}\ntry it: {command('eval', run.path)}")
        say(f"see how it went: {command('report', run.path)}")
