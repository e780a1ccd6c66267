"""Another controller's commands become the actions of a robot that smooths them, live and from a run's own bag."""

import math

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from support.commands import logged
from support.datasets import read
from support.robots import write_two_joints

from rtcontrol.catalog import find_robot

pytestmark = pytest.mark.slow


def test_listening_undoes_the_smoothing(start, standin, folder):
    robot = standin(rate_hz=10)
    commands = robot.node.create_publisher(Float64MultiArray, "commands", 1)

    def answer(message):
        commands.publish(Float64MultiArray(data=[math.sin(message.position[0]), 0.0]))
        robot.position["left"] = message.position[0] + 0.1

    robot.node.create_subscription(JointState, "joint_states", answer, qos_profile_sensor_data)
    file = write_two_joints(folder, {"rate_hz": 10, "action.smoothing_seconds": 0.1})
    command = start("record", file, "--listen", "--namespace", robot.namespace, "--steps", 20, "--out", "run")
    assert command.finish() == 0
    steps = logged("run")[logged("run")["learnable"]]
    last_command = 2 * steps["observation"][:, 4]
    smoothed = last_command + (1 - math.exp(-1)) * (2 * steps["action"][:, 0] - last_command)
    assert len(steps) > 10
    np.testing.assert_allclose(smoothed, steps["command"][:, 0], atol=1e-5)


def test_a_runs_bag_gives_the_steps_of_its_log(start):
    words = ("--sim", "--steps", 200, "--record", "run", "--set=bag.record=true")
    assert start("deploy", "pendulum", *words).finish() == 0
    description = find_robot("pendulum", {})
    by_reading = {step["observation"][:3].tobytes(): step for step in logged("run")}
    same = [
        all(np.allclose(step[field], twin[field], atol=1e-5) for field in ("observation", "action", "reward"))
        for step in read("run/bags", description)
        if step["learnable"] and (twin := by_reading.get(step["observation"][:3].tobytes())) is not None
    ]
    assert len(same) > 50 and np.mean(same) > 0.8  # a late command is heard in the next step
