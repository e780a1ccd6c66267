"""Sensor to command at `delay: 0`, as a robot sees it, beside a bare echo node and Stable-Baselines3.

This process is the robot. It publishes a JointState, and times the command that answers it. The contenders take
turns, each started afresh for each trial. Ours has safety, the watchdog and recording on.
"""

import argparse
import contextlib
import importlib.util
import itertools
import math
import subprocess
import sys
import time
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from support.commands import Command, free_port

from rtcontrol.process import give_way
from rtcontrol.ros import node as ros
from rtcontrol.ros.realtime import wake_promptly

ECHO, OURS, SB3 = "bare echo", "rtcontrol", "rclpy.spin with Stable-Baselines3"
SPINNING = "rtcontrol, realtime.spin"
TRIALS = itertools.count()


class Robot:
    def __init__(self, node: Any, rate_hz: int) -> None:
        self._period, self._answered_at = 1 / rate_hz, math.inf
        self._publisher = node.create_publisher(JointState, "joint_states", ros.NEWEST_ONLY)
        self._spinner = ros.Spinner(node)
        self._spinner.subscribe(Float64MultiArray, "commands", ros.RELIABLE, self._on_command)
        self._state = JointState(name=["hinge"], velocity=[0.0])
        self._due = time.monotonic()

    def _on_command(self, message: Float64MultiArray) -> None:
        self._answered_at = min(self._answered_at, time.monotonic())

    def round_trip(self) -> float:
        """In seconds. Infinite if no command came within the period."""
        self._state.position = array("d", [math.sin(self._due)])
        sent_at, self._answered_at = time.monotonic(), math.inf
        self._publisher.publish(self._state)
        self._due = max(self._due + self._period, sent_at + self._period / 2)
        while (left := self._due - time.monotonic()) > 0:
            self._spinner.wait(left)
            self._spinner.take_messages()
        return self._answered_at - sent_at

    def measure(self, seconds: float) -> list[float]:
        give_up_at = time.monotonic() + 60
        while self.round_trip() == math.inf:
            assert time.monotonic() < give_up_at, "no command came"
        settling = round(1.5 / self._period)
        return [self.round_trip() for _ in range(settling + round(seconds / self._period))][settling:]


@contextlib.contextmanager
def contender(
    name: str, namespace: str, folder: Path, robot: list[str], learner: str | None
) -> Iterator[None]:
    if name in (ECHO, SB3):
        script = Path(__file__).with_name("peer_node.py")
        # In a session of its own, as our nodes are: Linux shares the processor out by session.
        with subprocess.Popen(
            [sys.executable, script, "echo" if name == ECHO else "sb3", namespace], start_new_session=True
        ) as peer:
            try:
                yield
            finally:
                peer.terminate()
        return
    run = folder / namespace.strip("/")
    if learner:
        words = ["train", "pendulum", "--no-sim", "--learner", learner, "--out", run, "--steps", 10**6]
    else:
        words = ["deploy", folder / "policy", "--record", run]
    words += ["--set=realtime.spin=true"] * (name == SPINNING)
    with contextlib.closing(Command(folder, *words, *robot, "--arm", "--namespace", namespace)) as command:
        yield
        assert "stopped" not in command.output, command.output


def compare(rate_hz: int, busy: bool, options: argparse.Namespace) -> Iterator[list[object]]:
    names = [ECHO, OURS, SPINNING] + [SB3] * bool(importlib.util.find_spec("stable_baselines3") and not busy)
    robot = ["--delay=0", f"--set=rate_hz={rate_hz}", "--set=episode_seconds=null", "--set=safety.slew=1000"]
    robot += [
        "--set=safety.hard.speed=50",
        "--set=realtime.push_seconds=0.1",
        "--set=observe_last_command=false",
    ]
    samples: dict[str, list[float]] = defaultdict(list)
    with common.scratch() as folder, contextlib.ExitStack() as stack:
        address = f"127.0.0.1:{free_port()}" if busy else None
        if address:
            # With no ceiling on its updates, it is as busy while the echo node has its turn.
            words = [
                "learn",
                "pendulum",
                "--bind",
                address,
                "--set=algo.warmup=0",
                "--set=algo.updates_per_step=1e6",
            ]
            learner = Command(folder, *words, *robot, preexec_fn=give_way, start_new_session=True)
            stack.enter_context(contextlib.closing(learner)).wait_for("listening")
            names.reverse()  # it needs our steps before it can be busy
        else:
            assert Command(folder, "train", "--lockstep", "--steps=1", "--out=policy", *robot).finish() == 0
        for name in names * options.trials:
            namespace = f"/trial_{next(TRIALS)}"
            with (
                ros.open_node("robot", namespace) as node,
                contender(name, namespace, folder, robot, address),
            ):
                samples[name] += Robot(node, rate_hz).measure(options.seconds)
    # A command that took longer than the period counts as one period.
    figures = {
        name: np.percentile(np.minimum(times, 1 / rate_hz), [50, 99]) * 1e3 for name, times in samples.items()
    }
    for name in sorted(names, key=[ECHO, OURS, SPINNING, SB3].index):
        cells = [
            f"{value:.2f} ms ({value / floor:.2f}×)"
            for value, floor in zip(figures[name], figures[ECHO], strict=True)
        ]
        late = f"{np.isinf(samples[name]).sum()} of {len(samples[name])}"
        yield [f"{rate_hz} Hz" + ", learner busy" * busy, name, *cells, late]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rates", type=int, nargs="+", default=[50, 200])
    parser.add_argument("--loads", choices=["idle", "busy"], nargs="+", default=["idle", "busy"])
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5)
    options = common.options(parser, rates=[50], loads=["idle"], trials=1, seconds=0.5)
    wake_promptly()  # as a robot's driver would
    rows = (
        row
        for load in options.loads
        for rate in options.rates
        for row in compare(rate, load == "busy", options)
    )
    common.table("Sensor to command", ["Load", "Node", "Median", "p99", "Unanswered in time"], rows)


if __name__ == "__main__":
    main()
