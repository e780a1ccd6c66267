"""From each cause of a stop until a robot in plain rclpy has the stop command, at 50 Hz."""

import argparse
import contextlib
import os
import random
import signal
import statistics
import time
from pathlib import Path

import common

from support.commands import Command, wait_until
from support.robots import write_root_policy, write_two_joints
from support.standin import StandIn
from support.stops import CAUSES

STALE_AFTER_MS, STOP = 100, [0.0, 0.0]
AIM_MS = STALE_AFTER_MS + 2 * 20


def time_to_stop(cause: str, command: Command, robot: StandIn) -> float:
    count = len(robot.commands)
    wait_until(lambda: len(robot.commands) > count + 5 and robot.last_command != STOP, "commands")
    act = CAUSES[cause](command, robot)
    time.sleep(random.uniform(0, 0.1))
    began = time.monotonic()
    act()
    time.sleep(0.4)
    wait_until(lambda: robot.last_command == STOP, "the stop command")
    last_move = max(index for index, (_, values) in enumerate(robot.commands) if values != STOP)
    return (robot.commands[last_move + 1][0] - began) * 1000


def recover(command: Command, robot: StandIn) -> None:
    command.child("policy").send_signal(signal.SIGCONT)
    robot.silent, robot.position["left"], robot.velocity["left"] = False, 0.25, 0.0
    robot.estop(False)
    wait_until(lambda: robot.call("clear").success and robot.call("arm").success, "arming")


def trials(cause: str, count: int, folder: Path) -> list[float]:
    files = (
        write_root_policy(folder),
        "--robot",
        write_two_joints(folder, {"safety.stale_after_ms": STALE_AFTER_MS}),
    )
    ends_the_run = cause.startswith(("kill", "Ctrl-C", "SIGTERM"))
    times = []
    while len(times) < count:
        # A domain of its own for each run: killed nodes linger in discovery, and slow the next ones' start.
        os.environ["ROS_DOMAIN_ID"] = str(20 + (int(os.environ["ROS_DOMAIN_ID"]) - 19) % 80)
        with (
            contextlib.closing(StandIn()) as robot,
            contextlib.closing(
                Command(folder, "deploy", *files, "--namespace", robot.namespace, "--arm")
            ) as command,
        ):
            times.append(time_to_stop(cause, command, robot))
            while not ends_the_run and len(times) < count:
                recover(command, robot)
                times.append(time_to_stop(cause, command, robot))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--causes", nargs="+", choices=CAUSES, default=list(CAUSES))
    options = common.options(parser, trials=1, causes=["an e-stop"])
    count = options.trials

    def row(cause: str) -> list[str]:
        with common.scratch() as folder:
            times = trials(cause, count, folder)
        within = sum(each <= AIM_MS for each in times)
        return [cause, f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms", f"{within} of {count}"]

    common.table(
        "Time to stop", ["Cause", "Median", "Slowest", f"Within {AIM_MS} ms"], map(row, options.causes)
    )


if __name__ == "__main__":
    main()
