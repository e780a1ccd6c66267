"""`doctor` against healthy stand-ins and planted faults, and `init --from-graph`."""

import json
import math
import time
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist, WrenchStamped
from rclpy.parameter import Parameter
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray, String
from support.commands import free_port
from support.drivers import LATCHED, Arm, Base, Driver
from support.robots import URDF, training_graph

from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import contract_of
from rtcontrol.policies.freeze import freeze
from rtcontrol.policies.policy_file import Seen
from rtcontrol.policies.update import PolicyUpdate

ARM = Path(__file__).parents[2] / "examples" / "arm.yaml"
PATIENT = "--set=safety.stale_after_ms=1000"
slow = pytest.mark.slow


@pytest.fixture
def doctor(start):
    """The exit status, and each complaint as one line."""

    def doctor(driver, *words):
        command = start("doctor", *words, "--json", *(["--namespace", driver.namespace] if driver else []))
        status = command.finish()
        report = json.loads(next(line for line in command.output.splitlines() if line.startswith("{")))
        complaints = [finding for finding in report["findings"] if finding["level"] != "ok"]
        assert all(finding["fix"] for finding in complaints) and report["safe"] == (status == 0)
        return status, ["{level} {check}: {message} -> {fix}".format(**finding) for finding in complaints]

    return doctor


def assert_named(complaints, *faults):
    for start, words in faults:
        assert any(line.startswith(start) and words in line for line in complaints), (
            start,
            words,
            complaints,
        )


def write_policy(folder, low=-0.5, high=0.5):
    weights = {"weight": np.zeros((4, 2), np.float32)}
    update = PolicyUpdate(1, contract_of(find_robot(str(ARM), {})), None, weights, 0)
    (folder / "policy.onnx").write_bytes(
        freeze(training_graph().SerializeToString(), update, "", Seen(low=[low] * 4, high=[high] * 4))[0]
    )
    return folder / "policy.onnx"


def test_a_healthy_robot_passes_and_gets_no_command(doctor, folder):
    with Arm() as arm:
        arm.node.create_publisher(Bool, "task/success", 1)
        status, complaints = doctor(arm, ARM, "--policy", write_policy(folder), PATIENT)
        assert not arm.commands
    assert status == 0 and [line for line in complaints if "success" not in line] == []


def stamped(kind, seconds_ago):
    message = kind()
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(
        time.time_ns() - round(seconds_ago * 1e9), 10**9
    )
    return message


@pytest.mark.slow
def test_faults_of_topics_are_each_named(doctor, folder):
    def command(topic, joint):
        return {"topic": topic, "interface": "effort", "joints": [joint], "low": -1, "high": 1}

    sensors = {
        "ticking": {"topic": "slow", "type": "Imu"},
        "absent": {"topic": "imu", "type": "Imu"},
        "mistyped": {"topic": "twist", "type": "Imu"},
        "silent": {"topic": "silent", "type": "Imu"},
        "gappy": {"topic": "gappy", "type": "PoseStamped", "stale_after_ms": 300},
        "old": {"topic": "old", "type": "WrenchStamped"},
        "joints": {"topic": "joint_states", "type": "JointState"},
    }
    actions = {name: command(name, name) for name in ("unheard", "crowded", "latched", "other_type")}
    robot = {
        "name": "sick",
        "rate_hz": 20,
        "sensors": sensors,
        "actions": actions,
        "observation": [{"from": "joints.position"}],
    }
    robot |= {
        "reset": {"service": "put_back"},
        "safety": {"ready_topic": "ready"},
        "realtime": {"cores": [4000]},
    }
    (folder / "robot.yaml").write_text(json.dumps(robot))
    with Driver("driver") as driver:
        driver.stream(Imu, "slow", 5, Imu)
        driver.stream(Imu, "sensors/imu", 20, Imu)
        driver.stream(Twist, "twist", 20, Twist)
        driver.stream(Imu, "silent", 20, lambda: None)
        driver.stream(PoseStamped, "gappy", 20, lambda: PoseStamped() if time.time() % 1.2 < 0.6 else None)
        driver.stream(WrenchStamped, "old", 20, lambda: stamped(WrenchStamped, 0.8))
        driver.stream(
            JointState, "joint_states", 20, lambda: JointState(name=["crowded", "wrist"], position=[0.0, 0.0])
        )
        driver.stream(Float64MultiArray, "crowded", 1, lambda: None, 1)
        driver.node.create_subscription(Float64MultiArray, "crowded", lambda message: None, 1)
        driver.node.create_subscription(Float64MultiArray, "latched", lambda message: None, LATCHED)
        driver.node.create_subscription(Float64, "other_type", lambda message: None, 1)
        driver.latch("estop", Bool(data=True))
        status, complaints = doctor(driver, "robot.yaml", PATIENT, f"--learner=127.0.0.1:{free_port()}")
    assert status == 1
    assert_named(
        complaints,
        ("error rate", "too slow to drive a tick of 20 Hz"),
        ("error presence", f"there is {driver.namespace}/sensors/imu"),
        ("error type", "is a geometry_msgs/Twist, not a sensor_msgs/Imu"),
        ("error silence", "'silent'"),
        ("error jitter", "'gappy'"),
        ("warning age", "'old'"),
        ("error joints", "lacks the joints unheard, latched, other_type"),
        ("error listener", "/unheard"),
        ("error other_publisher", "/crowded"),
        ("error qos", "/latched"),
        ("error type", "takes a std_msgs/Float64"),
        ("error estop", "is pressed"),
        ("error ready", "has not said true"),
        ("error reset", "put_back"),
        ("error realtime", "realtime.cores"),
        ("error learner", "no learner answers"),
    )


@slow
def test_faults_of_the_state_the_controller_and_the_policy_are_each_named(doctor, folder):
    with Arm() as arm:
        arm.position["shoulder"] = math.degrees(0.3)
        arm.node.set_parameters([Parameter("joints", value=["elbow", "shoulder"])])
        status, complaints = doctor(arm, ARM, "--policy", write_policy(folder), PATIENT)
    assert status == 1
    assert_named(
        complaints,
        ("error limits", "shoulder"),
        ("error joint_order", "controls ['elbow', 'shoulder']"),
        ("error observation", "joints_position[0] is 16.9, where training saw -0.5 to 0.5"),
    )
    with Arm(velocities=False) as arm:
        arm.node.set_parameters([Parameter("interface_name", value="effort")])
        status, complaints = doctor(
            arm, ARM, "--policy", write_policy(folder), PATIENT, "--set=observation.0.from=joints.velocity"
        )
    assert_named(
        complaints,
        ("error values", "joints.velocity[shoulder] is NaN, infinite or absent"),
        ("error interface", "takes each value as effort"),
        ("error policy", "does not fit"),
    )


def test_a_policy_that_is_too_slow_for_its_period():
    from rtcontrol.doctor.policy import check_inference
    from rtcontrol.policies.runtime import NoPolicy

    class Slow(NoPolicy):
        def act(self, observation, image=None):
            time.sleep(0.002)

    (finding,) = check_inference(
        Slow(2), find_robot(str(ARM), {"rate_hz": 1000, "sensors.joints.rate_hz": 1000})
    )
    assert (finding.level, finding.check) == ("error", "inference")


@slow
def test_a_learner_is_tried_with_its_keys(rtcontrol, start):
    pytest.importorskip("torch")
    from rtcontrol.doctor.learner import check_learner

    address, arm = f"127.0.0.1:{free_port()}", find_robot(str(ARM), {})
    assert rtcontrol("keygen", "--out=keys").status == rtcontrol("keygen", "--out=others").status == 0
    start("learn", ARM, f"--bind={address}", "--keys=keys").wait_for("listening")

    def verdict(robot, keys):
        (finding,) = check_learner(robot, address, keys and Path(keys), False)
        return f"{finding.level}: {finding.message}"

    assert verdict(arm, "keys").startswith("ok")
    for robot, keys, words in (
        (arm, None, "key"),
        (arm, "others", "key"),
        (arm.changed({"delay": 2}), "keys", "contracts differ"),
    ):
        assert (found := verdict(robot, keys)).startswith("error") and words in found


@slow
def test_what_init_writes_from_a_live_arm_passes_the_doctor(doctor, start):
    with Arm(velocities=False) as arm:
        arm.latch("robot_description", String(data=URDF))
        assert start("init", "mine", "--from-graph", "--namespace", arm.namespace).finish() == 0
        assert doctor(arm, "mine", PATIENT) == (0, [])
        assert not arm.commands
    description = find_robot("mine", {})
    robot = description.robot
    assert (robot.joints, robot.action.interface, robot.history.length) == (
        ["shoulder", "elbow"],
        "position",
        2,
    )
    assert description.actions.low.tolist() == [-0.2, -0.9] and robot.safety.hard.position["elbow"] == [
        -1.02,
        1.02,
    ]


@slow
def test_what_init_writes_from_a_live_base_passes_the_doctor(doctor, start):
    with Base() as base:
        assert start("init", "mine", "--from-graph", "--namespace", base.namespace).finish() == 0
        assert doctor(base, "mine", PATIENT) == (0, [])
    robot = find_robot("mine", {}).robot
    assert (robot.action.type, list(robot.sensors), robot.sensors["scan"].rate_hz) == (
        "TwistStamped",
        ["odom", "scan"],
        pytest.approx(10, abs=1),
    )
