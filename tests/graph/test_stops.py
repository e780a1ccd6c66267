import signal
import threading
import time
from unittest import mock

import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool
from support.commands import wait_until
from support.robots import write_root_policy, write_two_joints
from support.stops import CAUSES

from rtcontrol.cli.display import Display

STOP = [0.125, -0.25]
ENDS_THE_RUN = {
    "kill -9 of the policy node": 1,
    "kill -9 of the watchdog": 1,
    "kill -9 of rtcontrol deploy": -9,
    "Ctrl-C": 0,
    "SIGTERM": 0,
}


def deploy(start, folder, robot, changes):
    robot_file, policy = write_two_joints(folder, changes), write_root_policy(folder)
    command = start("deploy", policy, "--robot", robot_file, "--namespace", robot.namespace, "--arm")
    wait_until(lambda: len(robot.commands) > 5, "commands")
    return command


def assert_stays_stopped(robot, stop):
    wait_until(lambda: robot.last_command == stop, "the stop command", 20)
    time.sleep(0.2)  # for a command that was already on its way
    count = len(robot.commands)
    robot.silent, robot.position["left"], robot.velocity["left"] = False, 0.25, 0.0
    robot.estop(False)
    time.sleep(0.7)
    assert all(values == stop for _, values in robot.commands[count - 1 :])


@pytest.mark.parametrize("cause", CAUSES)
def test_the_last_command_is_the_stop_and_stays_so(start, standin, folder, cause):
    robot = standin()
    command = deploy(start, folder, robot, {"safety.stop": STOP, "safety.slew": 0.5, "delay": 2})
    wait_until(lambda: robot.last_command[0] > 0.2, "the robot to move")
    CAUSES[cause](command, robot)()
    assert_stays_stopped(robot, STOP)
    if cause.startswith("SIGSTOP"):
        command.child("policy").send_signal(signal.SIGCONT)
        assert_stays_stopped(robot, STOP)
    if cause in ENDS_THE_RUN:
        assert command.finish() == ENDS_THE_RUN[cause]
    else:
        command.wait_for("stopped: ")
        status = robot.diagnostics[-1]
        assert status.level == status.ERROR and status.message.startswith("stopped: ")
    assert robot.last_command == STOP


def test_the_watchdog_holds_a_position_controlled_robot_where_it_last_was(start, standin, folder):
    robot = standin()
    command = deploy(start, folder, robot, {"action.interface": "position", "safety.blend_seconds": 0.5})
    assert robot.commands[0][1] == [0.25, -0.5]
    for step in range(31):  # no faster than a joint can go
        robot.position["right"] = -0.5 + step / 20
        time.sleep(0.04)
    wait_until(lambda: robot.last_command[1] == 2.0, "the policy to see the new pose")
    command.child("policy").kill()
    assert_stays_stopped(robot, [0.25, 1.0])


def test_the_policy_node_stops_the_robot_when_the_watchdog_hangs(start, standin, folder):
    robot = standin()
    command = deploy(start, folder, robot, {})
    watchdog = command.child("watchdog")
    watchdog.suspend()
    assert_stays_stopped(robot, [0, 0])
    assert robot.diagnostics[-1].message == "stopped: the watchdog died or hung"
    assert robot.call("clear").success and "watchdog is not running" in robot.call("arm").message
    watchdog.resume()


def test_an_estop_that_was_latched_before_the_start_is_heard(start, standin, folder):
    robot = standin()
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    robot.node.create_publisher(Bool, "estop", latched).publish(Bool(data=True))
    files = write_root_policy(folder), "--robot", write_two_joints(folder)
    start("deploy", *files, "--namespace", robot.namespace, "--arm").wait_for("stopped: e-stop")
    assert robot.commands == []


def test_a_stalled_terminal_holds_up_neither_the_run_nor_its_end():
    stalled, resumed, gave_up = (threading.Event() for _ in range(3))
    with (
        mock.patch(
            "rtcontrol.cli.display.warn", lambda text: (stalled.set(), resumed.wait(30) or gave_up.set())
        ),
        Display("robot", 50, None) as display,
    ):
        display.notify("first")
        assert stalled.wait(30)
        display.notify("second")
        display.report({"steps": 1})
        assert not gave_up.is_set()
        resumed.set()
