"""Switching modes through the real-time graph, on a robot in plain rclpy."""

import signal

import numpy as np
import onnx
from onnx import helper
from sensor_msgs.msg import Imu, Joy
from std_msgs.msg import Float64MultiArray
from support.commands import wait_until
from support.modes import MODES, WITH_GAINS
from support.robots import model, write_two_joints


def write_constant_policy(path, action):
    nodes = [helper.make_node("Gemm", ["obs", "weight", "bias"], ["actions"])]
    constants = {"weight": np.zeros((4, 2)), "bias": action}
    onnx.save(model(nodes, {"obs": [1, 4]}, {"actions": [1, 2]}, constants), path)


def test_a_robot_is_switched_by_command_service_and_gamepad_once_it_is_off_its_back(start, standin, folder):
    write_constant_policy(folder / "walk.onnx", [0.125, 0.25])
    write_constant_policy(folder / "creep.onnx", [0.0625, 0])
    changes = {
        "modes": MODES | {"creep": {"policy": "creep.onnx"}},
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

    refused = start("switch", "walk", *where)
    assert refused.finish() == 1 and "cannot be entered from 'passive'" in refused.output
    granted = start("switch", "stand", *where)
    assert granted.finish() == 0 and granted.output == "stand\n"
    reaches([0.5, -0.5], [80, 80, 4, 2])
    joy.buttons = [0, 0, 1, 0, 0, 1]
    reaches([0.25, 0.5], [10, 20, 1, 2])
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
