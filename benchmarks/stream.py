"""A 20 Hz policy with and without `action.stream_hz`: how evenly commands leave, their largest step, and the cost.

The policy follows a sine of 1 rad at 0.4 Hz. Intervals are between the middleware's stamps of sending, so they leave
out how promptly the listener wakes.
"""

import argparse
import contextlib
import math
import time
from typing import Any

import common

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from support.commands import Command, wait_until
from support.drivers import Driver
from support.robots import write_linear_policy, write_two_joints

RADIANS_A_SECOND = 0.4 * math.tau
ARM = {
    "rate_hz": 20,
    "tick": "timer",
    "sensors.joints.rate_hz": 100,
    "action.interface": "position",
    "action.scale": 1,
    "safety.blend_seconds": 1,
}


class SwingingArm(Driver):
    def __init__(self) -> None:
        super().__init__("arm")
        self.commands: list[tuple[float, float]] = []
        """When each was sent, and its first value."""
        every_one = QoSProfile(depth=1000, reliability=ReliabilityPolicy.RELIABLE)
        self.node.create_subscription(Float64MultiArray, "commands", self._on_command, every_one)
        self.stream(JointState, "joint_states", 100, self._state)

    def _on_command(self, message: Float64MultiArray, info: dict[str, Any]) -> None:
        self.commands.append((info["source_timestamp"] / 1e9, message.data[0]))

    def _state(self) -> JointState:
        phase = RADIANS_A_SECOND * time.monotonic()
        return JointState(
            name=["left", "right"],
            position=[math.sin(phase)] * 2,
            velocity=[RADIANS_A_SECOND * math.cos(phase)] * 2,
        )


def measure(stream_hz: int | None, priority: int | None, seconds: float) -> list[object]:
    changes = ARM | {"action.stream_hz": stream_hz, "realtime.priority": priority}
    with common.scratch() as folder, SwingingArm() as robot:
        policy = write_linear_policy(folder, [0, 0], np.eye(4, 2))
        words = policy, "--robot", write_two_joints(folder, changes), "--namespace", robot.namespace, "--arm"
        with contextlib.closing(Command(folder, "deploy", *words)) as command:
            wait_until(lambda: robot.commands, "commands")
            time.sleep(1.5)  # it blends in
            node = command.child("policy")
            first = len(robot.commands)
            busy_before = sum(node.cpu_times()[:2])
            time.sleep(seconds)
            busy = sum(node.cpu_times()[:2]) - busy_before
            times, values = np.array(robot.commands[first:]).T
            assert "stopped" not in command.output, command.output
    intervals = np.percentile(np.diff(times) * 1000, [1, 50, 99, 100])
    return [
        f"{stream_hz} Hz" if stream_hz else "none",
        priority or "none",
        *(f"{interval:.2f} ms" for interval in intervals),
        f"{np.abs(np.diff(values)).max():.4f} rad",
        f"{busy / seconds:.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    options = common.options(parser, seconds=1)
    runs = [(None, None), (500, None), *[(500, common.PRIORITY)] * bool(common.PRIORITY)]
    header = ["Stream", "Priority", "Interval: p1", "Median", "p99", "Longest", "Largest step", "Of a core"]
    common.table("A 20 Hz policy", header, (measure(*run, options.seconds) for run in runs))


if __name__ == "__main__":
    main()
