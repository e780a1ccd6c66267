"""A scripted operator, and another controller, through the real-time graph."""

import signal
import subprocess
import time

import numpy as np
import pytest
import torch
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Float64MultiArray
from support.commands import SMALL_LEARNER, logged, summary, wait_until
from support.robots import write_two_joints

from rtcontrol.catalog import robot_of_run
from rtcontrol.control.step import Outcome
from rtcontrol.learn.learner import Learner
from rtcontrol.runs.folder import RunFolder

pytestmark = pytest.mark.slow

OPERATOR = {
    "joy": {"button": 0, "axes": {"left": 0, "right": 1}},
    "override_topic": "override",
    "stale_after_ms": 500,
}


def joystick(robot):
    """Its stick is pushed while its button is held, and rests otherwise."""
    message = Joy(axes=[0.75, -0.25], buttons=[0])
    at_rest = Joy(axes=[0.0, 0.0], buttons=[0])
    publisher = robot.node.create_publisher(Joy, "joy", 1)
    timer = robot.node.create_timer(
        0.05, lambda: publisher.publish(message if message.buttons[0] else at_rest)
    )
    return message, timer


def wait_for_more_steps(count):
    until = summary("run").get("steps", 0) + count
    wait_until(lambda: summary("run").get("steps", 0) >= until, "steps")


@pytest.mark.parametrize("delay", [0, 1])
def test_an_operator_takes_over_and_hands_back(start, standin, folder, delay):
    robot = standin()
    (joy, joy_timer), override = (
        joystick(robot),
        robot.node.create_publisher(Float64MultiArray, "override", 1),
    )
    words = (
        "--no-sim",
        "--arm",
        "--namespace",
        robot.namespace,
        "--out",
        "run",
        "--delay",
        delay,
        *SMALL_LEARNER,
    )
    command = start("train", write_two_joints(folder, {"operator": OPERATOR}), *words)
    for held in (0, 1, 0):
        joy.buttons = [held]
        wait_for_more_steps(60)
    timer = robot.node.create_timer(0.02, lambda: override.publish(Float64MultiArray(data=[-1.0, 1.0])))
    wait_until(lambda: robot.last_command == [-1, 1], "the override")
    timer.cancel()
    wait_for_more_steps(100)
    joy_timer.cancel()
    command.wait_for(r"stopped: the joystick \(topic joy\) has been silent")
    wait_until(lambda: robot.last_command == [0, 0], "the stop")
    command.send(signal.SIGINT)
    assert command.finish() == 1 and "taken over" in command.output  # the fault was never cleared

    steps = logged("run")
    actions, by_person = steps["action"], steps["by_person"]
    assert {*map(tuple, actions[by_person].tolist())} == {(0.75, -0.25), (-0.5, 0.5)}
    assert steps["command"][delay:].tolist() == (2 * actions[: len(steps) - delay]).tolist()
    takes, hands_back = (np.flatnonzero(np.diff(by_person.astype(int)) == change) for change in (1, -1))
    assert len(takes) == len(hands_back) == 2
    assert np.abs(actions[hands_back + 1] - actions[hands_back]).max() <= 2 / 25
    assert summary("run")["taken_over"] == pytest.approx(by_person.mean(), abs=0.01)

    run = RunFolder(folder / "run")
    algorithm = Learner(run, robot_of_run(run, {}), "cpu", print).trainer.algorithm
    learnable = steps[steps["learnable"]]
    for memory, expected in (
        (algorithm.memory, learnable),
        (algorithm.demonstrations, learnable[learnable["by_person"]]),
    ):
        batch = memory.gather(torch.arange(len(memory)), 1)
        assert batch.action.tolist() == expected["action"].tolist()
        assert batch.next_observation.tolist() == expected["next_observation"].tolist()


def test_a_person_is_recorded_and_marks_episodes_by_key_and_by_service(rtcontrol, start, standin, folder):
    robot = standin()
    joy, _ = joystick(robot)
    robot_file = write_two_joints(folder, {"operator": OPERATOR, "delay": 1, "reset.pause_seconds": 0})
    words = ("--arm", "--namespace", robot.namespace, "--episodes", 2, "--out", "run")
    command = start("record", robot_file, *words, stdin=subprocess.PIPE)
    command.wait_for("armed")
    time.sleep(0.5)  # for the stick to be seen at rest
    assert robot.commands == []
    joy.buttons = [1]
    for number, key in enumerate("sd", 1):
        wait_for_more_steps(20)
        command.process.stdin.write(key.encode())
        command.process.stdin.flush()
        command.wait_for(f"episode {number} is over")
    wait_for_more_steps(20)
    assert start("mark", "failure", "--namespace", robot.namespace).finish() == 0
    assert command.finish() == 0 and robot.last_command == [0, 0]
    steps = logged("run")
    assert steps["outcome"][steps["outcome"] > 0].tolist() == [1, 3, 2] and steps["by_person"].all()
    assert steps["command"][:2].tolist() == [[0, 0], [1.5, -0.5]] and steps["reward"].sum() == 1
    assert (
        rtcontrol(
            "learn", robot_file, "--offline", "run", "--updates", 5, "--out", "new", *SMALL_LEARNER
        ).status
        == 0
    )
    assert summary("new")["received"] == (steps["episode"] != 1).sum()


def test_another_controller_is_recorded_at_delay_0_and_nothing_is_sent(start, standin, folder):
    robot = standin(rate_hz=10)
    commands = robot.node.create_publisher(Float64MultiArray, "commands", 1)

    def answer(message):
        commands.publish(Float64MultiArray(data=[-message.position[0], 0.0]))
        robot.position["left"] = (message.position[0] + 0.125) % 2

    robot.node.create_subscription(JointState, "joint_states", answer, qos_profile_sensor_data)
    words = ("--listen", "--namespace", robot.namespace, "--steps", 20, "--out", "run")
    command = start("record", write_two_joints(folder, {"delay": 1, "rate_hz": 10}), *words)
    assert command.finish() == 0 and "--delay=0" in command.output
    steps = logged("run")[logged("run")["learnable"]]
    assert len(steps) > 10 and (2 * steps["action"][:, 0]).tolist() == (-steps["observation"][:, 0]).tolist()
    assert steps["observation"].shape[1] == 4 and all(values[1] == 0 for _, values in robot.commands)
    assert robot.node.count_publishers("commands") == 1

    words = ("--listen", "--namespace", robot.namespace, "--episodes", 1, "--out", "marked")
    command = start("record", write_two_joints(folder, {"rate_hz": 10}), *words)
    mark = "mark", "success", "--shadow", "--namespace", robot.namespace
    assert any(start(*mark).finish() == 0 for _ in range(10))  # refused until the episode has begun
    assert command.finish() == 0 and logged("marked")["outcome"][-1] == Outcome.SUCCESS


def test_diffusion_ql_trains_and_deploys_in_real_time(start):
    words = ("--algo", "diffusion-ql", "--steps", 150, "--out", "run", *SMALL_LEARNER)
    assert start("train", *words).finish() == 0 and summary("run")["updates"] > 0
    assert start("deploy", "run", "--sim", "--steps", 20).finish() == 0
