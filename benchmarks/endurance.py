"""Memory and missed deadlines over a long real-time run of `rtcontrol train`.

A bare timer runs beside it, at a real-time priority where that is permitted. What it misses, the machine itself
has lost, and no program could have met.
"""

import argparse
import contextlib
import time

import common

import psutil
from bare_timer import BareTimer
from support.commands import Command, summary

ROLES = ("policy", "logger", "watchdog", "monitor", "sim", "learner")
SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)
"""Of the run's steps, at which memory is read."""

Row = list[object]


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
            timer = BareTimer(rate_hz)
            memory = []
            for share in SHARES:
                while summary(run).get("steps", 0) < share * steps:
                    assert command.process.poll() is None, command.output
                    time.sleep(0.2)
                if share == SHARES[0]:
                    timer.start()
                sizes = (f"{process.memory_info().rss / 1e6:.1f}" for process in processes.values())
                memory.append([f"{rate_hz} Hz, {share * seconds:g} s", *sizes])
            _, timer_missed = timer.stop()
            assert command.finish(120 + seconds) == 0, command.output
            faults = [line for line in command.output.splitlines() if "stopped:" in line]
        result = summary(run)
    print(*faults, sep="\n")
    missed = result["missed_deadlines"]
    return [
        f"{rate_hz} Hz, {seconds:g} s",
        f"{result['received']:,} of {result['steps']:,}",
        f"{missed} ({missed / (steps + missed):.3%})",
        f"{timer_missed:.3%}",
        len(faults),
        result["updates_per_step"],
    ], memory


def main() -> None:
    priority = [f"realtime.priority={common.PRIORITY}"] if common.PRIORITY else []
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robot", default="pendulum")
    parser.add_argument("--rates", type=int, nargs="+", default=[200])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--set", action="append", default=priority, metavar="KEY=VALUE")
    options = common.options(parser, rates=[50], seconds=6)
    results = [measure(options.robot, rate, options.seconds, options.set) for rate in options.rates]
    header = ["Run", "Received", "Missed deadlines", "By a bare timer", "Faults", "Updates a step"]
    common.table("Training in real time", header, (timing for timing, _ in results))
    readings = (row for _, memory in results for row in memory)
    common.table("Resident memory, MB", ["After", *ROLES, "train"], readings)


if __name__ == "__main__":
    main()
