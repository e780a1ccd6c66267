"""Memory and missed deadlines over a long real-time run of `rtcontrol train`.

A bare timer runs beside it, at a real-time priority where that is permitted. What it misses, the machine itself
has lost, and no program could have met.
"""

import argparse
import contextlib
import os
import threading
import time

import common

from support.commands import Command, summary, wait_until

from rtcontrol.control.ticks import TimerTicks

ROLES = ("policy", "logger", "watchdog", "sim")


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


def measure(robot: str, rate_hz: int, seconds: float, changes: list[str]) -> list[object]:
    with common.scratch() as folder:
        run, steps = folder / "run", round(rate_hz * seconds)
        words = ["train", robot, "--out", run, "--steps", steps, f"--set=rate_hz={rate_hz}"]
        with contextlib.closing(
            Command(folder, *words, *(f"--set={change}" for change in changes))
        ) as command:
            memory: dict[str, list[float]] = {role: [] for role in ROLES}
            wait_until(lambda: summary(run).get("steps", 0) > steps / 20, "the run to settle", seconds + 60)
            processes = {role: command.child(role) for role in ROLES}
            timer = BareTimer(rate_hz)
            timer.start()
            while summary(run)["steps"] < steps - 3 * rate_hz and command.process.poll() is None:
                for role, process in processes.items():
                    memory[role].append(process.memory_info().rss / 1e6)
                time.sleep(1)
            timer.running = False
            assert command.finish() == 0, command.output
            faults = command.output.count("stopped:")
        result = summary(run)
    missed = result["missed_deadlines"]
    return [
        f"{rate_hz} Hz, {seconds:g} s",
        f"{result['received']:,} of {result['steps']:,}",
        f"{missed} ({missed / (steps + missed):.3%})",
        f"{timer.missed / (timer.ticks + timer.missed):.3%}",
        faults,
        result["updates_per_step"],
        *(f"{sizes[0]:.1f} → {sizes[-1]:.1f}" for sizes in memory.values()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robot", default="pendulum")
    parser.add_argument("--rates", type=int, nargs="+", default=[200])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    header = [
        "Run",
        "Received",
        "Missed deadlines",
        "By a bare timer",
        "Faults",
        "Updates a step",
        *(f"{role}, MB" for role in ROLES),
    ]
    common.table(
        "Training in real time",
        header,
        (measure(options.robot, rate, options.seconds, options.set) for rate in options.rates),
    )


if __name__ == "__main__":
    main()
