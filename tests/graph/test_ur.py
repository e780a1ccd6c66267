"""A ros2_control robot, against a stand-in that is as strict as a UR."""

import importlib
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger
from support import interfaces
from support.commands import SMALL_LEARNER, logged, wait_until
from support.drivers import Driver
from support.robots import constant_policy, write_two_joints

from rtcontrol.catalog import find_robot

slow = pytest.mark.slow
PATIENT = "--set=safety.stale_after_ms=2000", "--set=safety.max_missed_deadlines=1000"
TRAJECTORY = "scaled_joint_trajectory_controller"
FORWARD = "forward_position_controller"
GRIPPER = "robotiq_gripper_controller"
THERE_AND_BACK = [([FORWARD], [TRAJECTORY]), ([TRAJECTORY], [FORWARD])]
SHUT = [1, 0, 0, 0, 0, 0, 0, 1]
"""It turns the base, and shuts the gripper."""


@pytest.fixture
def ur(monkeypatch):
    """The stand-in's module."""
    interfaces.install(monkeypatch, "jazzy/control_msgs", "jazzy/controller_manager_msgs")
    return importlib.import_module("support.ur")


@pytest.fixture
def robot_file(ur, folder):
    def write(arm=(), gripper=(), **more):
        start = np.array(ur.START)
        parts = {
            "arm": {
                "topic": f"{FORWARD}/commands",
                "controller": FORWARD,
                "joints": ur.JOINTS,
                "low": (start - 0.5).tolist(),
                "high": (start + 0.5).tolist(),
                "stream_hz": 200,
                "safety": {"slew": 1.5},
            }
            | dict(arm),
            "gripper": {
                "topic": f"{GRIPPER}/gripper_cmd",
                "type": "GripperCommand",
                "joints": [ur.FINGER],
                "choices": {"open": 0, "shut": 0.8},
                "max_effort": 20,
            }
            | dict(gripper),
        }
        values = {
            "name": "ur",
            "rate_hz": 20,
            "sensors": {"joints": {"topic": "joint_states", "type": "JointState"}},
            "observation": [{"from": "joints.position"}],
            "actions": {name: part | {"interface": "position"} for name, part in parts.items()},
            "safety": {"blend_seconds": 0},
        }
        (folder / "ur.yaml").write_text(yaml.safe_dump(values | more))
        return folder / "ur.yaml"

    return write


@pytest.fixture
def deploy(start, folder):
    def deploy(namespace, path, *words, **options):
        policy = constant_policy(folder, path, SHUT)
        return start("deploy", policy, "--robot", path, "--namespace", namespace, *PATIENT, *words, **options)

    return deploy


@pytest.fixture
def doctor(start):
    def doctor(robot, path, **options):
        command = start("doctor", path, "--json", "--namespace", robot.namespace, *PATIENT, **options)
        status = command.finish()
        report = json.loads(next(line for line in command.output.splitlines() if line.startswith("{")))
        assert status == (not report["safe"])
        return [
            f"{one['level']} {one['check']}: {one['message']}: {one['fix']}" for one in report["findings"]
        ]

    return doctor


def has(findings, *words):
    return any(all(word in finding for word in words) for finding in findings)


def switches(robot):
    return [switch[1:] for switch in robot.switches]


def arm(robot):
    wait_until(lambda: robot.call("arm").success, "arming")


def with_packages(*packages):
    """An environment in which only these of the built packages are installed."""
    folders = [one for one in os.environ["PYTHONPATH"].split(os.pathsep) if str(interfaces.CACHE) not in one]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([*map(str, map(interfaces.built, packages)), *folders])
    }


def test_arming_switches_a_stop_keeps_the_grip_and_a_protective_stop_is_a_fault(ur, robot_file, deploy):
    with ur.UR() as robot:
        robot.object_at = 0.3
        command = deploy(robot.namespace, robot_file(), "--set=safety.max_following_error=0.45")
        arm(robot)
        wait_until(lambda: robot.position[0] > 0.45 and robot.finger == 0.3, "the arm and the gripper")
        assert robot.active() == {FORWARD}
        assert robot.call("disarm").success
        wait_until(lambda: robot.active() == {TRAJECTORY}, "the switch back")
        assert switches(robot) == THERE_AND_BACK
        assert all(was_heard for _, _, was_heard in robot.commands)
        assert robot.goals == [(0.8, 20)]

        arm(robot)
        wait_until(lambda: len(robot.goals) == 2, "the second episode")
        robot.soon(robot.protective_stop)
        command.wait_for(f"stopped: the controller /\\w+/{FORWARD} is inactive")
        time.sleep(1.5)
        assert robot.active() == set()
        robot.soon(robot.play)
        wait_until(lambda: robot.active() == {TRAJECTORY}, "the switch back")
        assert "run `rtcontrol clear` first" in robot.call("arm").message
        command.send(signal.SIGINT)
        command.finish()
    assert robot.goals == [(0.8, 20)] * 2
    assert (robot.dropped_steps, robot.rejections) == (0, [])


@slow
@pytest.mark.parametrize("controller", [TRAJECTORY, FORWARD])
def test_from_the_graph_to_training_with_no_edit(ur, start, doctor, controller):
    with ur.UR() as robot:
        where = "--namespace", robot.namespace
        asked = [f"--controller={FORWARD}"] * (controller == FORWARD)
        assert start("init", "mine", "--from-graph", *asked, *where).finish() == 0
        written = find_robot("mine", {}).robot
        part = written.actions["arm"]
        assert part.topic.startswith(f"{controller}/") and part.joints == ur.JOINTS
        assert (part.controller, part.stream_hz) == ((FORWARD, 500) if asked else (None, None))
        assert written.safety.ready_topic == "io_and_status_controller/robot_program_running"

        findings = doctor(robot, "mine")
        assert not has(findings, "error ")
        assert has(findings, "ok controller", "in place of" if asked else f"{TRAJECTORY} is active")
        assert has(findings, "warning interpolation", "`interpolate_from_desired_state: true`") != bool(asked)
        assert robot.commands == robot.switches == robot.goals == []

        words = "--no-sim", "--steps=100", "--out=run", *where, *SMALL_LEARNER, *PATIENT
        command = start("train", "mine", *words)
        wait_until(
            lambda: robot.program.get_subscription_count() == 3, "a latched subscription beside two others"
        )
        time.sleep(0.6)
        assert "still reading" not in robot.call("arm").message
        arm(robot)
        command.wait_for("press Enter")
        assert robot.call("proceed").success
        assert command.finish() == 0
    assert len(logged("run")) == 100
    travel = np.ptp([pose for _, pose in robot.poses], axis=0)
    assert (travel > 0.03).all(), travel
    assert set(robot.goals) == {(0, 40), (0.8, 40)}
    assert all(one != following for one, following in zip(robot.goals, robot.goals[1:], strict=False))
    assert (robot.dropped_steps, robot.rejections) == (0, [])
    assert all(was_heard for _, _, was_heard in robot.commands)
    assert switches(robot) == THERE_AND_BACK * bool(asked)


@slow
def test_an_inactive_controller_is_unsafe_and_without_a_stream_steps_are_dropped(
    ur, robot_file, deploy, doctor
):
    path = robot_file(arm={"controller": None, "stream_hz": None})
    fix = f"--activate {FORWARD} --deactivate {TRAJECTORY}"
    with ur.UR() as robot:
        robot.node.create_subscription(Float64MultiArray, f"{FORWARD}/commands", id, 1)  # as a recorder does
        command = deploy(robot.namespace, path)
        wait_until(lambda: fix in robot.call("arm").message, "the refusal")
        assert has(doctor(robot, path), "error controller", f"{FORWARD} is inactive", fix)
        assert robot.commands == robot.switches == robot.goals == []

        robot.soon(lambda: robot.switch([FORWARD], [TRAJECTORY]))
        arm(robot)
        wait_until(lambda: robot.dropped_steps > 3, "dropped steps")
        assert robot.position[0] == 0
        robot.soon(robot.stop_answering)
        command.wait_for("stopped: the controller manager /\\w+/controller_manager does not answer")


@slow
def test_the_watchdog_keeps_the_grip_and_switches_back(ur, robot_file, deploy):
    path = robot_file(gripper={"type": "ParallelGripperCommand", "controller": GRIPPER})
    with ur.UR(gripper=ur.ParallelGripperCommand, gripper_is_active=False) as robot:
        robot.object_at = 0.3
        command = deploy(robot.namespace, path, "--arm")
        wait_until(lambda: robot.finger == 0.3, "the grip")
        command.child("policy").kill()
        assert command.finish() == 1
    assert robot.goals == [(0.8, 20)]
    assert switches(robot) == [([FORWARD, GRIPPER], [TRAJECTORY]), ([TRAJECTORY], [FORWARD])]
    assert (robot.dropped_steps, robot.rejections) == (0, [])


@slow
@pytest.mark.parametrize("is_refused", [False, True], ids=["unconfirmed", "refused"])
def test_a_switch_back_is_said_to_have_failed_only_if_a_list_shows_that(ur, robot_file, deploy, is_refused):
    with ur.UR() as robot:
        command = deploy(robot.namespace, robot_file(), "--arm")
        wait_until(lambda: robot.position[0] > 0.1, "the arm")
        if is_refused:
            robot.refuses_switches = True
        else:
            robot.soon(robot.stop_answering)
            command.wait_for("does not answer")
        command.send(signal.SIGINT)
        command.finish()
    outcome = "were not" if is_refused else "may not have been"
    assert f"the controllers {outcome} switched back" in command.output
    assert f"--activate {TRAJECTORY} --deactivate {FORWARD}" in command.output
    assert robot.active() == {FORWARD if is_refused else TRAJECTORY}


@slow
def test_a_refused_switch_and_a_rejected_goal_are_faults_and_a_stated_stop_is_one_goal(
    ur, robot_file, deploy
):
    with ur.UR() as robot:
        robot.refuses_switches = True
        command = deploy(robot.namespace, robot_file(gripper={"safety": {"stop": "open"}}), "--arm")
        command.wait_for("stopped: .* is inactive: .* refused the switch: the hardware refused the mode")
        assert robot.position[0] == 0

        robot.refuses_switches = False
        robot.rejects_goals = True
        assert robot.call("clear").success
        arm(robot)
        command.wait_for("stopped: the gripper's action \\S+ rejected a goal")

        time.sleep(0.5)
        robot.rejects_goals = False
        assert robot.call("clear").success
        arm(robot)
        wait_until(lambda: robot.finger == 0.8, "the grip")
        before = len(robot.goals)
        command.child("policy").kill()
        assert command.finish() == 1
    assert robot.goals[before:] == [(0, 20)]


@slow
def test_a_reset_service_may_borrow_the_arm(ur, robot_file, start):
    def reset(request, response):
        robot.soon(lambda: robot.switch([TRAJECTORY], [FORWARD]))
        time.sleep(0.7)
        robot.soon(lambda: robot.switch([FORWARD], [TRAJECTORY]))
        time.sleep(0.1)
        response.success = True
        return response

    resetter = Driver("resetter")
    resetter.node.create_service(Trigger, "reset", reset)
    with ur.UR(active=FORWARD, namespace=resetter.namespace) as robot, resetter:
        words = "--no-sim", "--arm", "--steps=20", "--namespace", robot.namespace, *SMALL_LEARNER, *PATIENT
        command = start("train", robot_file(reset={"service": "reset"}), *words)
        assert command.finish() == 0
    assert len(robot.switches) == 2 and "stopped" not in command.output


@slow
def test_doctor_names_what_is_wrong_with_the_file(ur, robot_file, doctor):
    with ur.UR(active=FORWARD) as robot:
        findings = doctor(robot, robot_file({"stream_hz": None}, {"type": "ParallelGripperCommand"}))
        assert has(findings, "warning steps", "actions.arm.stream_hz")
        assert has(findings, "error type", "serves a control_msgs/action/GripperCommand")

    with ur.UR(trajectory_parameters={"open_loop_control": False}) as robot:  # as on Humble
        wrong = {
            "topic": f"{TRAJECTORY}/joint_trajectory",
            "type": "JointTrajectory",
            "controller": "forward",
        }
        findings = doctor(robot, robot_file(wrong, {"controller": TRAJECTORY}))
        assert has(findings, "warning interpolation", "`open_loop_control: true`")
        assert has(findings, "error controller", "no controller manager has", FORWARD)
        assert has(findings, "error controller", f"{TRAJECTORY} does not listen on")


@slow
def test_without_the_definitions_it_warns_and_goes_on(ur, robot_file, start, deploy):
    with ur.UR(active=FORWARD) as robot:
        init = start("init", "mine", "--from-graph", "--namespace", robot.namespace, env=with_packages())
        command = deploy(robot.namespace, robot_file(), env=with_packages())
        assert command.finish() == 2
        assert "control_msgs is not installed" in command.output
        assert robot.commands == []

        words = "--arm", "--steps=10"
        command = deploy(robot.namespace, robot_file(), *words, env=with_packages("jazzy/control_msgs"))
        assert command.finish() == init.finish() == 0
    assert command.output.count("warning: controller_manager_msgs is not installed") == 1
    assert "controller_manager_msgs is not installed" in init.output
    assert "gripper_cmd is left out, as the ROS package control_msgs is not installed" in init.output
    assert robot.position[0] > 0.1 and robot.switches == []


@slow
def test_with_humbles_messages(robot_file, deploy):
    humble = with_packages("jazzy/control_msgs", "humble/controller_manager_msgs")
    words = sys.executable, "-m", "support.ur", "/humble"
    with subprocess.Popen(
        words, env=humble, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as robot:
        assert deploy("/humble", robot_file(), "--arm", "--steps=10", env=humble).finish() == 0
        assert robot.communicate("")[0] == f"0 {THERE_AND_BACK}\n"


@slow
@pytest.mark.parametrize("apart", [False, True], ids=["the run's own", "by itself"])
def test_the_simulator_obeys_a_gripper_and_needs_no_controller(ur, start, folder, apart):
    (folder / "scene.xml").write_text(
        """<mujoco><worldbody><body>
        <joint name="finger" type="slide" axis="1 0 0" damping="20"/><geom size="0.05"/>
        </body></worldbody><actuator><position joint="finger" kp="500"/></actuator></mujoco>"""
    )
    action = {
        "type": "ParallelGripperCommand",
        "controller": GRIPPER,
        "interface": "position",
        "joints": ["finger"],
    }
    changes = {f"action.{key}": value for key, value in action.items()}
    path = write_two_joints(folder, changes | {"sim.scene": "scene.xml"})
    words = (
        "deploy",
        constant_policy(folder, path, [0.02]),
        "--robot",
        path,
        "--steps=40",
        "--record=run",
        *PATIENT,
    )
    if apart:
        start("sim", path, "--namespace=apart")
        assert start(*words, "--arm", "--namespace=apart").finish() == 0
    else:
        assert start(*words, "--sim", env=with_packages()).finish() == 0
    assert logged("run")["next_observation"][-1, 0] == pytest.approx(0.04, abs=0.002)
