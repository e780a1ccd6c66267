"""One run for each kind of fault, against a driver that subscribes best-effort and keeps its last command."""

import json
import signal
import time

import numpy as np
import pytest
from sensor_msgs.msg import Imu, JointState, Joy
from std_msgs.msg import Float64MultiArray
from support.commands import SMALL_LEARNER, summary, wait_until
from support.drivers import Driver, Joints
from support.robots import write_linear_policy, write_two_joints

slow = pytest.mark.slow
PATIENT = {"rate_hz": 20, "safety.stale_after_ms": 1500, "safety.max_missed_deadlines": 500}
WHEELS = PATIENT | {"action.interface": "velocity", "action.scale": 1}
ARM = PATIENT | {
    "action.interface": "position",
    "action.low": -6.5,
    "action.high": 6.5,
    "action.scale": 1,
    "safety.blend_seconds": 1,
}


@pytest.fixture
def deploy(start, folder):
    def deploy(robot, changes, bias, *words, weight=None, moves=True):
        files = write_linear_policy(folder, bias, weight), "--robot", write_two_joints(folder, changes)
        command = start("deploy", *files, "--namespace", robot.namespace, "--arm", *words)
        wait_until(lambda: len(robot.commands) > 5 or not moves, "commands")
        return command

    return deploy


@pytest.fixture
def train(start, folder):
    def train(robot, changes):
        words = "--no-sim", "--arm", "--algo=sac", "--namespace", robot.namespace, *SMALL_LEARNER
        return start("train", write_two_joints(folder, changes), *words, "--out=run")

    return train


@pytest.fixture
def doctor(start):
    def doctor(robot):
        command = start("doctor", "robot.yaml", "--json", "--namespace", robot.namespace)
        command.finish()
        report = json.loads(next(line for line in command.output.splitlines() if line.startswith("{")))
        return [f"{one['level']}: {one['message']}" for one in report["findings"] if one["level"] != "ok"]

    return doctor


def test_a_stop_that_is_lost_is_made_good_after_pause_disarm_and_sigterm(deploy):
    with Joints("velocity") as robot:
        command = deploy(robot, WHEELS, [1, 1])
        for service in "pause", "disarm":
            robot.lose_commands(0.6)  # the call itself comes after 0.2 s
            assert robot.call(service).success
            wait_until(lambda: robot.kept == [0, 0], f"the stop after {service}", 5)
            assert robot.call("arm").success
            wait_until(lambda: robot.kept == [1, 1], "the wheels to turn")
        robot.lose_commands(0.5)
        command.send(signal.SIGTERM)
        assert (command.finish(), robot.kept) == (0, [0, 0])


@slow
def test_a_stop_that_is_lost_is_made_good_at_a_soft_limit_in_training(train):
    changes = WHEELS | {"safety.soft.position": {"left": [-50, 50]}}
    with Joints("velocity") as robot:
        train(robot, changes)
        wait_until(lambda: any(robot.kept), "the wheels to turn")
        robot.lose_commands(0.5)
        robot.soon(lambda: robot.position.__setitem__(0, 60.0))
        wait_until(lambda: robot.kept == [0, 0], "the stop", 5)


@slow
def test_the_watchdog_holds_a_pose_for_a_second_and_a_node_that_wakes_does_not_send_it_again(deploy):
    with Joints("position") as robot:
        command = deploy(robot, ARM, [0.5, 0.5])
        node = command.child("policy")
        node.suspend()
        command.wait_for("the watchdog stopped the robot")
        held = len(robot.commands)
        time.sleep(1.5)
        count = len(robot.commands)
        node.resume()
        command.wait_for("the policy node hung")
        time.sleep(0.5)
        assert len(robot.commands) == count > held + 3


def test_a_second_publisher_of_zeros_makes_no_command_jump(deploy):
    with Joints("position", (0.3, -1.6)) as robot, Driver("zeros", robot.namespace) as other:
        publisher = other.node.create_publisher(JointState, "joint_states", 10)
        command = deploy(robot, ARM | {"tick": "timer"}, [0.3, -1.6])
        robot.after_each = lambda: publisher.publish(JointState(name=["left", "right"], position=[0.0, 0.0]))
        command.wait_for(r"stopped: joints.position\[right\] jumped")
        command.send(signal.SIGTERM)
        assert command.finish() == 0 and robot.largest_step() < 0.01
        robot.after_each = None


@slow
def test_doctor_names_publishers_that_disagree_and_a_trigger(doctor, folder):
    write_two_joints(folder, ARM | {"operator.joy": {"button": 0, "axes": {"left": 1, "right": 0}}})
    with Joints("position", (0.3, -1.6)) as robot, Driver("zeros", robot.namespace) as other:
        other.stream(JointState, "joint_states", 10, lambda: JointState(name=["right"], position=[0.0]))
        other.stream(Joy, "joy", 20, lambda: Joy(axes=[0.0, -1.0], buttons=[0]))
        complaints = "\n".join(doctor(robot))
    names = f"{robot.namespace}/joint_driver and {robot.namespace}/zeros"
    assert f"error: sensor 'joints': {names} publish" in complaints and "about 'right'" in complaints
    assert "axis 1, which drives 'left', rests at -1" in complaints and "axis 0" not in complaints


@slow
def test_an_angle_that_wraps_is_held_on_its_own_turn(deploy):
    with Joints("position", (-2.9, 0.2), wraps=True) as robot:
        command = deploy(robot, ARM, [-3.4, 0.2])
        wait_until(lambda: robot.position[0] < -3.39, "the arm to pass -π")
        command.send(signal.SIGTERM)
        assert command.finish() == 0 and robot.largest_step() < 0.2
        assert robot.kept[0] == pytest.approx(-3.4, abs=0.1)


@slow
def test_a_leader_arm_in_another_pose_is_blended_to(deploy):
    with Joints("position", (0.3, -1.0)) as robot:
        deploy(robot, ARM | {"operator": {"override_topic": "leader", "stale_after_ms": 1500}}, [0.3, -1.0])
        robot.soon(
            lambda: robot.stream(Float64MultiArray, "leader", 20, lambda: Float64MultiArray(data=[0.3, 1.2]))
        )
        wait_until(lambda: robot.kept[1] > 1.19, "the follower to arrive")
        assert robot.largest_step() < 0.35


@slow
def test_a_trigger_at_rest_moves_nothing(deploy):
    operator = {"joy": {"button": 0, "axes": {"left": 1}}, "stale_after_ms": 1500}
    with Joints("velocity") as robot:
        command = deploy(robot, WHEELS | {"operator": operator}, [0.2, 0.2])
        robot.soon(lambda: robot.stream(Joy, "joy", 20, lambda: Joy(axes=[0.0, -1.0], buttons=[1])))
        command.wait_for("axis 1 moves nothing")
        wait_until(lambda: robot.kept == [0, 0], "the person's command")
        assert min(left for left, _ in robot.commands) == 0


@slow
def test_a_hard_limit_holds_while_a_prompt_waits(train):
    changes = WHEELS | {"safety.hard.position": {"right": [-0.6, 2]}, "reset.prompt": "Roll it back."}
    with Joints("velocity") as robot:
        command = train(robot, changes)
        command.wait_for("Roll it back")
        robot.soon(lambda: robot.position.__setitem__(1, -1.5))
        command.wait_for(r"stopped: joints.position\[right\] is -1.5")


def test_a_frozen_sensor_stops_a_run_which_says_what_it_waits_for_and_ends_with_1(deploy):
    with Joints("velocity") as robot:
        command = deploy(robot, WHEELS, [2, 2], "--steps=100000", "--record=run")
        assert "mark_success" in (offered := str(robot.node.get_service_names_and_types()))
        assert "mark_cut" not in offered
        robot.is_frozen = True
        command.wait_for("stopped: sensor 'joints' .* is stuck")
        command.wait_for("waiting for `rtcontrol clear --namespace")
        command.send(signal.SIGINT)
        assert (command.finish(), robot.kept) == (1, [0, 0])


@slow
def test_an_orientation_that_was_never_filled_in_is_refused(deploy, doctor):
    message = Imu()
    message.orientation.w, message.linear_acceleration.y, message.linear_acceleration.z = 1.0, 8.25, 5.3
    changes = WHEELS | {"sensors.body": {"topic": "imu", "type": "Imu"}, "safety.hard.tilt": 0.6}
    with Joints("velocity") as robot:
        robot.soon(lambda: robot.stream(Imu, "imu", 50, lambda: message))
        command = deploy(robot, changes, [1, 1], moves=False)
        command.wait_for("not armed: the orientation of sensor 'body' .* was never filled in")
        assert any(line.startswith("error: the orientation") for line in doctor(robot))
        assert robot.commands == []


@slow
def test_a_policy_that_feeds_on_its_output_is_stopped(deploy):
    changes = ARM | {"observation": [{"from": "previous_action"}], "action.low": -1.9, "action.high": 1.9}
    with Joints("position") as robot:
        command = deploy(robot, changes, [0.01, 0], weight=np.diag([-1.5, 0.3]))
        command.wait_for("stopped: the policy thrashes: it swung 'left'")
        assert (np.abs(np.diff(robot.commands, axis=0)) > 3).sum() <= 6


@slow
def test_a_task_that_edits_its_command_cannot_pass_the_slew_limit(deploy, folder):
    (folder / "task.py").write_text(
        "import rtcontrol\nclass Meddler(rtcontrol.Task):\n"
        "    def terminated(self, before, command, after):\n        command *= 10\n"
    )
    with Joints("velocity") as robot:
        deploy(robot, WHEELS | {"task": "task.py:Meddler", "safety.slew": 1}, [2, 2])
        wait_until(lambda: robot.kept[0] > 1, "the wheels to gather speed")
        assert robot.largest_step() <= 3 * 0.05 + 1e-9  # two commands in a row may be lost


@slow
def test_a_task_that_hangs_is_told_of_and_ends_the_run(deploy, folder):
    (folder / "task.py").write_text(
        "import os, time, rtcontrol\nclass Hangs(rtcontrol.Task):\n"
        "    def terminated(self, before, command, after):\n"
        "        while os.path.exists('hang'):\n            time.sleep(1)\n"
    )
    with Joints("velocity") as robot:
        command = deploy(robot, WHEELS | {"task": "task.py:Hangs"}, [1, 1], "--record=run")
        (folder / "hang").touch()
        wait_until(lambda: summary("run").get("state") == "stopped", "the summary to say so", 9)
        assert (command.finish(40), robot.kept) == (1, [0, 0])
    assert "has hung for over 10 s" in command.output
    assert "stopped: the watchdog stopped the robot" in (folder / "run" / "timeline.jsonl").read_text()


@slow
def test_a_fault_of_its_own_simulator_ends_a_deployment_that_has_steps_to_make(start):
    command = start("deploy", "pendulum", "--sim", "--steps=100000", "--set=safety.hard.speed=1")
    assert command.finish(60) == 1 and "cut short by a fault: " in command.output


@slow
def test_a_second_ctrl_c_ends_a_run_whose_learner_is_frozen(start):
    command = start("train", "pendulum", "--out=run", *SMALL_LEARNER)
    wait_until(lambda: summary("run").get("steps"), "steps")
    command.child("learner").suspend()
    for _ in range(2):
        command.send(signal.SIGINT)
        time.sleep(0.5)
    assert command.finish(30) == 0 and "go on with" in command.output
