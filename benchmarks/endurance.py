"""Memory and missed deadlines over a long real-time run of `rtcontrol train`.

A bare timer runs beside it, at a real-time priority where that is permitted. What it misses, the machine itself
has lost, and no program could have met.
"""

import argparse
import contextlib
import os
import resource
import threading
import time

import common

import psutil
from support.commands import Command, summary

from rtcontrol.control.ticks import TimerTicks

ROLES = ("policy", "logger", "watchdog", "sim", "learner")
SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)
"""Of the run's steps, at which memory is read."""

Row = list[object]


class BareTimer(threading.Thread):
    def __init__(self, rate_hz: int) -> None:
        super().__init__(daemon=True)
        self.period, self.running, self.ticks, self.missed = 1 / rate_hz, True, 0, 0

    def run(self) -> None:
        with contextlib.suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
        ticks = TimerTicks(self.period)
        while self.running:
            self.ticks += ticks.poll(time.monotonic(), fresh=False)
            self.missed += ticks.take_missed()
            time.sleep(max(0.0, ticks.deadline() - time.monotonic()))


def measure(robot: str, rate_hz: int, seconds: float, changes: list[str]) -> tuple[Row, list[Row]]:
    """How it kept time, and each reading of the memory."""
    with common.scratch() as folder:
        run, steps = folder / "run", round(rate_hz * seconds)
        words = ["train", robot, "--out", run, "--steps", steps, f"--set=rate_hz={rate_hz}"]
        with contextlib.closing(
            Command(folder, *words, *(f"--set={change}" for change in changes))
        ) as command:
            processes = {role: command.child(role) for role in ROLES}
            processes["train"] = psutil.Process(command.process.pid)
            timer, memory = BareTimer(rate_hz), []
            for share in SHARES:
                while summary(run).get("steps", 0) < share * steps:
                    assert command.process.poll() is None, command.output
                    time.sleep(0.2)
                if not timer.is_alive():
                    timer.start()
                sizes = (f"{process.memory_info().rss / 1e6:.1f}" for process in processes.values())
                memory.append([f"{rate_hz} Hz, {share * seconds:g} s", *sizes])
            timer.running = False
            assert command.finish(120 + seconds) == 0, command.output
            faults = [line for line in command.output.splitlines() if "stopped:" in line]
        result = summary(run)
    print(*faults, sep="\n")
    missed = result["missed_deadlines"]
    return [
        f"{rate_hz} Hz, {seconds:g} s",
        f"{result['received']:,} of {result['steps']:,}",
        f"{missed} ({missed / (steps + missed):.3%})",
        f"{timer.missed / (timer.ticks + timer.missed):.3%}",
        len(faults),
        result["updates_per_step"],
    ], memory


def main() -> None:
    may_hurry = os.geteuid() == 0 or resource.getrlimit(resource.RLIMIT_RTPRIO)[0] >= 40
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robot", default="pendulum")
    parser.add_argument("--rates", type=int, nargs="+", default=[200])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument(
        "--set", action="append", default=["realtime.priority=40"] * may_hurry, metavar="KEY=VALUE"
    )
    options = common.options(parser, rates=[50], seconds=6)
    results = [measure(options.robot, rate, options.seconds, options.set) for rate in options.rates]
    header = ["Run", "Received", "Missed deadlines", "By a bare timer", "Faults", "Updates a step"]
    common.table("Training in real time", header, (timing for timing, _ in results))
    readings = (row for _, memory in results for row in memory)
    common.table("Resident memory, MB", ["After", *ROLES, "train"], readings)


if __name__ == "__main__":
    main()
