import math
import signal

import numpy as np
import pytest
from std_msgs.msg import Float64MultiArray
from support.commands import logged, summary, wait_until
from support.robots import write_root_policy, write_two_joints

from rtcontrol.catalog import find_policy
from rtcontrol.policies.policy_file import load_policy

EXPECTED = pytest.approx([2 * math.sqrt(0.625), 1.0])


@pytest.fixture
def deploy(start, folder):
    def deploy(robot, *words, changes=None):
        robot_file, policy = write_two_joints(folder, changes), write_root_policy(folder)
        return start("deploy", policy, "--robot", robot_file, "--namespace", robot.namespace, *words)

    return deploy


@pytest.mark.parametrize(
    ("messages", "rate_hz", "tick"),
    [
        ([("right", "wheel", "left")], 200, "sensor"),
        pytest.param([("right", "wheel"), ("left",)], 50, "sensor", marks=pytest.mark.slow),
        pytest.param([("left", "right")], 30, "timer", marks=pytest.mark.slow),
    ],
    ids=["shuffled, extra and fast", "split", "on a timer"],
)
def test_joints_are_found_by_name(deploy, standin, messages, rate_hz, tick):
    robot = standin(messages=messages, rate_hz=rate_hz)
    assert deploy(robot, "--arm", "--steps", 30, changes={"tick": tick}).finish() == 0
    wait_until(lambda: robot.last_command == [0, 0], "the stop command")
    assert [values for _, values in robot.commands if values != [0, 0]] == [EXPECTED] * 30


def test_a_missing_joint_is_named_and_the_robot_does_not_arm(deploy, standin):
    robot = standin(messages=[("left", "wheel")])
    deploy(robot, "--arm").wait_for("not armed: .* lacks the joints right")
    answer = robot.call("arm")
    assert (answer.success, "right" in answer.message, robot.commands) == (False, True, [])


def test_the_operators_commands(deploy, standin, start):
    robot = standin()
    deploy(robot)

    def operate(name, status=0):
        command = start(name, "--namespace", robot.namespace)
        assert command.finish() == status, command.output
        return command.output

    wait_until(lambda: robot.diagnostics, "diagnostics")
    assert (robot.diagnostics[-1].message, robot.commands) == ("disarmed", [])
    wait_until(lambda: robot.call("arm").success, "arming")
    wait_until(lambda: robot.last_command == EXPECTED, "commands")
    assert "stopped" in operate("stop")
    wait_until(lambda: robot.last_command == [0, 0], "the stop command")
    assert "rtcontrol clear" in operate("arm", status=1)
    assert "disarmed" in operate("clear")
    assert "running" in operate("arm")
    wait_until(lambda: robot.last_command == EXPECTED, "commands")
    assert "disarmed" in operate("disarm")
    wait_until(lambda: robot.last_command == [0, 0], "the stop command")

    robot.estop(True)
    wait_until(lambda: robot.diagnostics[-1].message == "stopped: e-stop", "the e-stop")
    assert "still pressed" in robot.call("clear").message
    lost = start("stop")
    assert lost.finish() == 2 and robot.namespace in lost.output


@pytest.mark.parametrize("allowed", [False, True])
def test_a_stranger_on_the_command_topic(deploy, standin, allowed):
    robot = standin()
    stranger = robot.node.create_publisher(Float64MultiArray, "commands", 1)
    command = deploy(robot, "--arm", changes={"safety.allow_other_publishers": allowed})
    if not allowed:
        command.wait_for(f"not armed: {robot.namespace}/standin also publishes")
        assert robot.commands == []
        robot.node.destroy_publisher(stranger)
    wait_until(lambda: robot.last_command == EXPECTED, "commands")


def test_a_stranger_that_discovery_finds_just_after_arming_stops_the_robot(deploy, standin):
    robot = standin()
    command = deploy(robot, "--arm")
    wait_until(lambda: robot.commands, "commands")
    robot.node.create_publisher(Float64MultiArray, "commands", 1)
    command.wait_for("stopped: .* also publishes")
    wait_until(lambda: robot.last_command == [0, 0], "the stop command")


def test_shadow_logs_and_publishes_nothing(deploy, standin):
    robot = standin()
    command = deploy(robot, "--shadow", "--record", "run")
    wait_until(lambda: summary("run").get("steps", 0) > 10, "steps")
    assert robot.node.count_publishers(f"{robot.namespace}/commands") == 0
    assert f"{robot.namespace}/stop" not in dict(
        robot.node.get_service_names_and_types()
    )  # it is the real node's
    command.send(signal.SIGINT)
    assert command.finish() == 0
    steps = logged("run")
    assert (robot.commands, steps["learnable"].any(), steps["command"][-1].tolist()) == ([], False, EXPECTED)


@pytest.mark.slow
def test_a_recorded_run_replays_to_the_same_actions(start):
    assert (
        start(
            "deploy",
            "pendulum",
            "--sim",
            "--steps",
            150,
            "--record",
            "run",
            "--set",
            "safety.stale_after_ms=1000",
        ).finish()
        == 0
    )
    steps, policy = logged("run"), load_policy(*find_policy("run", None, {}, print))
    assert len(steps) == 150 and np.ptp(steps["action"]) > 1
    assert [policy.act(x).tolist() for x in steps["observation"]] == steps["action"].tolist()


@pytest.mark.slow
def test_playgrounds_go1_policy_walks_for_30_seconds_in_real_time(start, go1):
    words = (
        "--robot",
        "go1",
        "--set",
        f"sim.scene={go1}/scene.xml",
        "--sim",
        "--steps",
        1500,
        "--record",
        "run",
    )
    assert start("deploy", go1 / "policy.onnx", *words).finish() == 0
    steps = logged("run")
    print(f"{steps['reward'].mean():.3f} m/s")
    assert not steps["episode"].any() and steps["reward"].mean() >= 0.9
