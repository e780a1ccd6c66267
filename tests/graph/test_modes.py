"""Switching modes through the real-time graph, on a robot in plain rclpy."""

import signal

import numpy as np
import onnx
import pytest
from onnx import helper
from sensor_msgs.msg import Imu, Joy
from std_msgs.msg import Float64MultiArray
from support.commands import wait_until
from support.modes import MIRRORED, MODES, WITH_GAINS
from support.robots import model, write_two_joints


def write_constant_policy(path, action):
    nodes = [helper.make_node("Gemm", ["obs", "weight", "bias"], ["actions"])]
    constants = {"weight": np.zeros((4, len(action))), "bias": action}
    onnx.save(model(nodes, {"obs": [1, 4]}, {"actions": [1, len(action)]}, constants), path)


def test_a_robot_is_switched_by_command_service_and_gamepad_once_it_is_off_its_back(start, standin, folder):
    (folder / "dance").mkdir()
    write_two_joints(folder / "dance", WITH_GAINS | MIRRORED | {"policy.file": "dance/policy.onnx"})
    write_constant_policy(folder / "dance" / "policy.onnx", [-0.25, 0.5])
    write_constant_policy(folder / "walk.onnx", [0.125, 0.25])
    write_constant_policy(folder / "creep.onnx", [0.0625, 0])
    changes = {
        "modes": MODES | {"dance": {"policy": "dance"}, "creep": {"policy": "creep.onnx"}},
        "sensors.imu": {"type": "Imu", "topic": "imu"},
        "safety.soft.tilt": 1.0,
    }
    robot_file = write_two_joints(folder, WITH_GAINS | changes)

    robot = standin()
    imu, joy, gains = Imu(), Joy(buttons=[0] * 6), []
    imu.orientation.x, imu.orientation.w = 1.0, 0.0
    imu_topic = robot.node.create_publisher(Imu, "imu", 1)
    joy_topic = robot.node.create_publisher(Joy, "joy", 1)
    robot.node.create_timer(0.02, lambda: (imu_topic.publish(imu), joy_topic.publish(joy)))
    robot.node.create_subscription(Float64MultiArray, "gains", lambda m: gains.append(list(m.data)), 10)
    where = "--namespace", robot.namespace

    def reaches(command, kp_and_kd):
        wait_until(lambda: robot.last_command == command and gains[-1:] == [kp_and_kd], f"{command}", 20)

    deploy = start("deploy", "walk.onnx", "--robot", robot_file, *where)
    wait_until(lambda: "the tilt is 3.14 rad" in robot.call("arm").message, "the refusal")
    assert "not armed" in robot.call("switch/stand").message and not robot.commands
    imu.orientation.x, imu.orientation.w = 0.01, 1.0
    wait_until(lambda: robot.call("arm").success, "arming")
    reaches([0.25, -0.5], [0, 0, 3, 3])

    assert "cannot be entered from 'passive'" in robot.call("switch/walk").message
    granted = start("switch", "stand", *where)
    assert granted.finish() == 0 and granted.output == "stand\n"
    reaches([0.5, -0.5], [80, 80, 4, 2])
    joy.buttons = [0, 0, 1, 0, 0, 1]
    reaches([0.25, 0.5], [10, 20, 1, 2])
    assert robot.call("switch/dance").success
    reaches([1, -0.5], [30, 40, 5, 6])
    assert robot.call("switch/creep").success
    reaches([0.125, 0], [10, 20, 1, 2])
    assert np.abs(np.diff([command for _, command in robot.commands], axis=0)).max() < 0.41
    wait_until(
        lambda: any(pair.value == "creep" for status in robot.diagnostics for pair in status.values),
        "the mode in the diagnostics",
    )
    joy.buttons = [0, 1, 0, 0, 1, 0]
    reaches([0.25, -0.5], [0, 0, 3, 3])
    deploy.send(signal.SIGINT)
    assert deploy.finish() == 0 and "mode: creep" in deploy.output


@pytest.mark.slow
def test_the_command_says_why_it_cannot_switch(start, standin, folder):
    write_constant_policy(folder / "walk.onnx", [0, 0])
    robot_file = write_two_joints(folder, WITH_GAINS | {"modes": MODES})
    robot, plain = standin(), standin()
    start("deploy", "walk.onnx", "--robot", robot_file, "--namespace", robot.namespace)
    start("deploy", "walk.onnx", "--robot", robot_file, "--set", "modes=null", "--namespace", plain.namespace)
    assert robot.call("disarm").success and plain.call("disarm").success
    cases = [
        ("stand", robot, 1, "the robot is not armed"),
        ("stnad", robot, 2, "stand"),
        ("get up", robot, 2, "cannot name a mode"),
        ("stand", plain, 2, "this run has no modes"),
    ]
    commands = [start("switch", name, "--namespace", where.namespace) for name, where, *_ in cases]
    for command, (*_, status, message) in zip(commands, cases, strict=True):
        assert command.finish() == status and message in command.output


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        ({"policy": "absent"}, "modes.other.policy: "),
        ({"policy": "~nobody_of_that_name/policy.onnx"}, "modes.other.policy: "),
        ({"policy": "wide.onnx"}, "wide.onnx does not fit the robot"),
        ({"policy": "pendulum"}, "modes.other.policy: it "),
        ({"policy": "walk.onnx", "then": "walk"}, "modes.other.then: this policy has no `motion`"),
    ],
)
def test_a_modes_policy_is_checked_before_anything_starts(rtcontrol, folder, mode, message):
    write_constant_policy(folder / "walk.onnx", [0, 0])
    write_constant_policy(folder / "wide.onnx", [0, 0, 0])
    robot_file = write_two_joints(folder, WITH_GAINS | {"modes": MODES | {"other": mode}})
    result = rtcontrol("deploy", "walk.onnx", "--robot", robot_file)
    assert result.status == 2 and message in result.err
