"""A 50 Hz robot in plain rclpy, driven by a local server that takes 100 to 400 ms for each chunk of one second."""

import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common

import numpy as np
from std_msgs.msg import Float64MultiArray
from support.commands import Command, free_port, summary, wait_until
from support.policy_server import StandInServer
from support.robots import two_joints, write_two_joints
from support.standin import StandIn

from rtcontrol.policies.opening import open_policy
from rtcontrol.policies.server.address import server_address

PERIOD = 0.02
CHUNK_TICKS = 50
RADIUS = 0.5
STALE_AFTER_MS = 100
AIM_MS = CHUNK_TICKS * PERIOD * 1000 + STALE_AFTER_MS
SETTLING_SECONDS = 3.0
POSITIONS = {
    "action.interface": "position",
    "action.low": -1,
    "action.high": 1,
    "safety.stale_after_ms": STALE_AFTER_MS,
    "safety.max_joint_speed": 1000,
    "safety.stop": [0, 0],  # which the circle never passes, so that a stop can be told from a hold
}
SIGNALS = {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP, "sending rubbish": signal.SIGUSR1}


class Follower(StandIn):
    """Its joints are at once where they are told to be."""

    def _on_command(self, message: Float64MultiArray) -> None:
        super()._on_command(message)
        self.position = dict(zip(("left", "right"), message.data, strict=True))


def serve(port: int) -> None:
    """Round a circle at 1 rad/s. As with a policy that samples, each chunk has a radius of its own."""
    random = np.random.default_rng(0)
    is_broken = threading.Event()
    signal.signal(signal.SIGUSR1, lambda number, frame: is_broken.set())

    def policy(request: dict[str, Any]) -> Any:
        time.sleep(random.uniform(0.1, 0.4))
        left, right = request["state"][:2]
        angles = np.arctan2(right, left) + PERIOD * np.arange(1, CHUNK_TICKS + 1)
        chunk = (RADIUS + random.uniform(-0.05, 0.05)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return random.bytes(400) if is_broken.is_set() else chunk

    StandInServer(policy, port)
    print("ready", flush=True)
    while True:
        time.sleep(0.01)  # signals are handled in this thread


@contextlib.contextmanager
def robot_and_server() -> Iterator[tuple[Follower, subprocess.Popen[bytes], str]]:
    port = free_port()
    with (
        contextlib.closing(Follower()) as robot,
        subprocess.Popen([sys.executable, __file__, f"--serve={port}"], stdout=subprocess.PIPE) as server,
    ):
        try:
            server.stdout.readline()
            yield robot, server, f"ws://127.0.0.1:{port}"
        finally:
            server.kill()


@contextlib.contextmanager
def deployed(robot: Follower, url: str, folder: Path, changes: dict[str, Any]) -> Iterator[Command]:
    where = "--robot", write_two_joints(folder, POSITIONS | changes), "--namespace", robot.namespace
    with contextlib.closing(Command(folder, "deploy", url, *where, "--arm", "--record=run")) as command:
        wait_until(lambda: robot.commands, "commands")
        yield command


def wait_for_each_chunk(robot: Follower, url: str, seconds: float) -> None:
    """The usual client: ask, wait, play the whole chunk, and ask again."""
    publisher = robot.node.create_publisher(Float64MultiArray, "commands", 10)
    with open_policy(server_address(url), two_joints(POSITIONS)) as policy:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            chunk = policy.predict(np.array([*robot.position.values(), 0, 0], np.float32))
            began = time.monotonic()
            for tick, action in enumerate(chunk, 1):
                publisher.publish(Float64MultiArray(data=action.tolist()))
                time.sleep(max(0.0, began + tick * PERIOD - time.monotonic()))


def smoothness(name: str, changes: dict[str, Any] | None, seconds: float) -> list[object]:
    with common.scratch() as folder, robot_and_server() as (robot, _, url):
        if changes is None:
            wait_for_each_chunk(robot, url, SETTLING_SECONDS + seconds)
            commands = list(robot.commands)
            missed = "-"
        else:
            with deployed(robot, url, folder, changes) as command:
                time.sleep(SETTLING_SECONDS + seconds)
                commands = list(robot.commands)
                assert "stopped:" not in command.output, command.output
            missed = summary(folder / "run")["missed_deadlines"]
    settled = [command for command in commands if command[0] > commands[0][0] + SETTLING_SECONDS]
    times = np.array([moment for moment, _ in settled])
    points = np.array([values for _, values in settled])
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    jump = np.abs(np.diff(np.linalg.norm(points, axis=1))).max()
    share = len(steps) * PERIOD / (times[-1] - times[0])
    gap_ms = np.diff(times).max() * 1000
    held = (steps == 0).sum()
    return [name, f"{share:.1%}", missed, held, f"{gap_ms:.0f} ms", f"{steps.max():.4f}", f"{jump:.4f}"]


def time_to_stop(cause: str, phase: float) -> float:
    with (
        common.scratch() as folder,
        robot_and_server() as (robot, server, url),
        deployed(robot, url, folder, {}) as command,
    ):
        time.sleep(1 + phase)
        assert "stopped:" not in command.output, command.output
        began = time.monotonic()
        server.send_signal(SIGNALS[cause])
        command.wait_for("stopped: the (server|policy is late)")
        wait_until(lambda: robot.last_command == [0, 0], "the stop command")
        return (next(moment for moment, values in robot.commands if values == [0, 0]) - began) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--causes", nargs="*", choices=SIGNALS, default=list(SIGNALS))
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    options = common.options(parser, seconds=1, trials=1, causes=["frozen"])
    if options.serve:
        serve(options.serve)

    clients = {
        "rtcontrol": {},
        "rtcontrol, without blending": {"policy.blend_seconds": 0},
        "Waiting for each chunk": None,
    }
    common.table(
        f"Commands over {options.seconds:g} s. A step along the circle is {RADIUS * PERIOD:g}, and more after a missed "
        "deadline. The radius changes only at a chunk's edge",
        [
            "Client",
            "Ticks with a command",
            "Missed deadlines",
            "Ticks held",
            "Longest gap",
            "Largest step",
            "Largest change of radius",
        ],
        (smoothness(name, changes, options.seconds) for name, changes in clients.items()),
    )

    def row(cause: str) -> list[str]:
        times = [time_to_stop(cause, 0.5 * trial / options.trials) for trial in range(options.trials)]
        within = f"{sum(each <= AIM_MS for each in times)} of {len(times)}"
        return [cause, f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms", within]

    common.table(
        "Time to stop",
        ["The server is", "Median", "Slowest", f"Within {AIM_MS:g} ms"],
        map(row, options.causes),
    )
    print(f"\nThe load average was {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
