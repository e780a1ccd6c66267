"""Gains and streams, as a driver that subscribes best-effort hears them."""

import itertools
import signal
import time

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Float64MultiArray
from support.commands import wait_until
from support.drivers import Joints
from support.robots import write_linear_policy, write_two_joints

ARM = {
    "rate_hz": 20,
    "action.interface": "position",
    "action.scale": 1,
    "safety.stale_after_ms": 1000,
    "safety.max_missed_deadlines": 500,
}
GAINS = {"kp": {"right": 4, "left": 2}, "kd": {"right": 0.4, "left": 0.2}}


@pytest.fixture
def deploy(start, folder):
    def deploy(robot, changes):
        files = write_linear_policy(folder, [1, -1]), "--robot", write_two_joints(folder, ARM | changes)
        return start("deploy", *files, "--namespace", robot.namespace, "--arm")

    return deploy


def test_a_stream_arrives_in_small_steps_and_its_stop_is_none(deploy):
    with Joints("position") as robot:
        command = deploy(robot, {"action.stream_hz": 200, "safety.slew": 1})
        wait_until(lambda: robot.kept[0] > 0.5, "the arm to be half way")
        command.send(signal.SIGTERM)
        assert command.finish() == 0
    steps = np.diff([left for left, _ in robot.commands])
    assert np.median(steps[steps > 0]) == pytest.approx(1 / 200)
    assert steps.min() >= 0


@pytest.mark.slow
def test_the_watchdog_takes_the_stiffness_away(deploy):
    robot = Joints("position")
    gains = []
    robot.node.create_subscription(
        Float64MultiArray, "gains", lambda message: gains.append(list(message.data)), qos_profile_sensor_data
    )
    with robot:
        changes = {"action.gains": GAINS | {"topic": "gains"}, "safety.stop": "damp", "safety.damping": 3}
        command = deploy(robot, changes)
        wait_until(lambda: len(gains) > 5, "gains")
        command.child("policy").kill()
        assert command.finish() == 1
    assert [values for values, _ in itertools.groupby(gains)] == [[2, 4, 0.2, 0.4], [0, 0, 3, 3]]


class Wheels(Joints):
    """From the first command on they turn at 1 rad/s, whatever effort they are sent."""

    def _move(self):
        self.kept = [float(bool(self.commands))] * 2
        super()._move()


@pytest.mark.parametrize("ending", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_efforts_answer_each_reading_damp_after_the_end_and_finish_at_zero(deploy, ending):
    with Wheels("effort") as robot:
        gains = GAINS | {"as_effort": True, "max_effort": 1.5}
        command = deploy(robot, {"rate_hz": 5, "sensors.joints.rate_hz": 50, "action.gains": gains})
        wait_until(lambda: robot.commands, "efforts")
        time.sleep(1)
        assert len(robot.commands) > 15  # three times the ticks
        assert robot.commands[-1][1] == -1.5
        command.child("policy").send_signal(ending)
        command.finish()
    assert robot.commands.count([-0.2, -0.4]) > 20
    assert robot.commands[-10:] == [[0, 0]] * 10
