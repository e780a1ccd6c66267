"""Missed deadlines of `rtcontrol deploy` at a high rate and a real-time priority, beside a bare timer.

The node ticks on its timer, so a miss is its own and not a late sensor's. The bare timer runs at the same moments and
at a higher priority: what it misses, the machine itself has lost.
"""

import argparse
import contextlib
import time

import common

from bare_timer import BareTimer
from support.commands import Command, summary, wait_until
from support.robots import write_root_policy, write_two_joints
from support.standin import StandIn


def measure(rate_hz: int, seconds: float) -> list[object]:
    changes = {
        "rate_hz": rate_hz,
        "tick": "timer",
        "sensors.joints.rate_hz": 100,
        "safety.max_missed_deadlines": 10**6,
        "realtime.priority": common.PRIORITY,
    }
    timer = BareTimer(rate_hz)
    with common.scratch() as folder, contextlib.closing(StandIn(rate_hz=100)) as robot:
        files = write_root_policy(folder), "--robot", write_two_joints(folder, changes), "--record=run"
        with contextlib.closing(
            Command(folder, "deploy", *files, "--namespace", robot.namespace, "--arm")
        ) as command:
            wait_until(lambda: summary(folder / "run").get("steps"), "steps")
            before = summary(folder / "run")
            timer.start()
            time.sleep(seconds)
            timer_missed, timer_share = timer.stop()
            after = summary(folder / "run")
            assert "stopped" not in command.output, command.output
    missed, steps = (after[key] - before[key] for key in ("missed_deadlines", "steps"))
    return [
        f"{rate_hz} Hz, {seconds:g} s",
        f"{missed} ({missed / (steps + missed):.3%})",
        f"{timer_missed} ({timer_share:.3%})",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rates", type=int, nargs="+", default=[1000])
    parser.add_argument("--seconds", type=float, default=60)
    options = common.options(parser, rates=[100], seconds=3)
    rows = (measure(rate, options.seconds) for rate in options.rates)
    common.table("Deploying at a high rate", ["Run", "Missed deadlines", "By a bare timer"], rows)


if __name__ == "__main__":
    main()
