"""How long commands take to answer."""

import contextlib
import statistics
import time
from pathlib import Path

import common

from support.commands import Command, wait_until
from support.robots import write_root_policy, write_two_joints
from support.standin import StandIn


def help_text(folder: Path) -> float:
    began = time.monotonic()
    assert Command(folder, "--help").process.wait() == 0
    return time.monotonic() - began


def deploy(folder: Path) -> float:
    files = write_root_policy(folder), "--robot", write_two_joints(folder)
    with contextlib.closing(StandIn()) as robot:
        began = time.monotonic()
        with contextlib.closing(Command(folder, "deploy", *files, "--namespace", robot.namespace, "--arm")):
            return wait_until(lambda: robot.commands, "a command")[0][0] - began


if __name__ == "__main__":
    count = 1 if common.options().quick else 5
    measures = {"`rtcontrol --help`": help_text, "`rtcontrol deploy --arm`, to its first command": deploy}
    with common.scratch() as scratch:
        rows = (
            (name, f"{statistics.median(run(scratch) for _ in range(count)):.2f} s")
            for name, run in measures.items()
        )
        common.table(f"Start-up, median of {count}", ["Command", "Time"], rows)
