"""The manual's example robots, against stand-ins with the habits of real drivers. None of this needs torch."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Pose
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Bool
from support.commands import logged, summary, wait_until
from support.drivers import Arm, Base, Driver
from support.robots import constant_policy
from trajectory_msgs.msg import JointTrajectory, MultiDOFJointTrajectory

from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import as_described

EXAMPLES = Path(__file__).parents[2] / "examples"
PATIENT = "--set=safety.stale_after_ms=1000", "--set=safety.blend_seconds=0"
slow = pytest.mark.slow


@pytest.fixture
def deploy(start, folder):
    def deploy(driver, robot, action, *words):
        policy = constant_policy(folder, robot, action)
        return start(
            "deploy", policy, "--robot", robot, "--namespace", driver.namespace, "--arm", *PATIENT, *words
        )

    return deploy


@pytest.mark.parametrize(
    ("kind", "rate_hz"),
    [(JointTrajectory, 500), pytest.param(JointState, 100, marks=slow)],
    ids=["a trajectory, at 500 Hz", "joint states"],
)
def test_an_arm_without_velocities_moves_relative_to_its_pose(deploy, kind, rate_hz):
    with Arm(rate_hz, kind, "elsewhere", velocities=False) as arm:
        remap = "--ros-args", "-r", "forward_position_controller/commands:=elsewhere"
        command = deploy(
            arm, EXAMPLES / "arm.yaml", [5, -0.5], f"--set=action.type={kind.__name__}", "--steps=20", *remap
        )
        assert command.finish() == 0
    moved = arm.position["shoulder"] - 0.3, arm.position["elbow"] + 0.4
    assert 0.2 < moved[0] < 0.02 * 19 + 1e-6 and moved[1] == pytest.approx(-moved[0] / 2)
    if kind is JointTrajectory:
        last = arm.commands[-1]
        assert (last.header.stamp.sec, last.points[0].time_from_start.nanosec) == (0, 50_000_000)


def test_a_controller_that_vanishes_stops_the_robot_and_its_return_moves_nothing(deploy):
    with Arm() as arm:
        command = deploy(arm, EXAMPLES / "arm.yaml", [0.1, 0])
        wait_until(lambda: len(arm.commands) > 5, "commands")
        arm.soon(arm.unload_controller)
        command.wait_for("stopped: the controller has gone")
        time.sleep(1.5)
        pose = arm.position["shoulder"] = 0.7  # by hand
        arm.soon(arm.load_controller)
        time.sleep(1)
        assert arm.position["shoulder"] == pose
        assert arm.call("clear").success
        wait_until(lambda: arm.call("arm").success, "arming")
        wait_until(lambda: arm.position["shoulder"] > pose + 0.02, "it to move on")


@slow
def test_an_inactive_controller_and_a_driver_that_is_not_ready_each_stop_the_robot(deploy):
    with Arm() as arm:
        ready = arm.latch("program_running", Bool(data=False))
        words = "--set=action.relative=false", "--set=action.scale=1", "--set=safety.slew=0.2"
        command = deploy(
            arm, EXAMPLES / "arm.yaml", [1, -0.4], *words, "--set=safety.ready_topic=program_running"
        )
        command.wait_for("not armed: the robot is not ready")
        assert not arm.commands
        ready.publish(Bool(data=True))
        wait_until(lambda: len(arm.commands) > 5, "commands")
        arm.is_active = False
        command.wait_for("stopped: 'shoulder' is 0.1.* from its command")
        wait_until(
            lambda: arm.commands[-1].data[0] == arm.position["shoulder"],
            "a hold where it is, and not where it was sent",
        )
        arm.is_active = True
        assert arm.call("clear").success and arm.call("arm").success
        ready.publish(Bool(data=False))
        command.wait_for("stopped: the robot is not ready")


@pytest.mark.slow
def test_a_base_gets_fresh_stamps_and_reads_a_ragged_scan(deploy):
    with Base() as base:
        assert (
            deploy(base, EXAMPLES / "wheeled_base.yaml", [1, 0], "--steps=12", "--record=run").finish() == 0
        )
        wait_until(lambda: base.commands[-1][1:] == (0, 0), "the stop")
    speeds = [speed for _, speed, _ in base.commands]
    assert base.dropped == 0 and max(speeds) == pytest.approx(0.3) and max(np.diff(speeds)) < 0.05 + 1e-9
    assert (logged("run")["observation"][:, :5] == 1).all()


@slow
@pytest.mark.parametrize("tick", ["sensor", "timer"])
def test_under_sim_time_ticks_and_stamps_follow_the_clock_and_a_standstill_stops_the_robot(deploy, tick):
    with Base(speed_of_time=0.5) as base:
        words = "--set=use_sim_time=true", "--remap=/clock:=clock", f"--set=tick={tick}", "--record=run"
        command = deploy(base, EXAMPLES / "wheeled_base.yaml", [1, 0], *words)
        wait_until(lambda: len(base.commands) > 15, "commands")
        times, base.is_paused = [at for at, *_ in base.commands], True
        command.wait_for("stopped: use_sim_time is on, and .*clock stands still")
        wait_until(lambda: base.commands[-1][1] == 0, "the stop")
    assert base.dropped == 0 and np.median(np.diff(times)) == pytest.approx(0.1, abs=0.011)
    assert np.median(logged("run")["duration"]) == pytest.approx(0.1, abs=0.011)


@slow
def test_any_message_is_read_and_filled_by_its_field_paths(deploy, folder):
    robot = {
        "name": "vendor",
        "rate_hz": 20,
        "sensors": {
            "motors": {
                "topic": "state",
                "type": "geometry_msgs/msg/Pose",
                "joints": ["a", "b"],
                "fields": {"position": ["position.z", "position.x"]},
            },
            "pad": {"topic": "joy", "type": "Joy"},
        },
        "observation": [{"from": "motors.position"}, {"from": "pad.buttons", "select": [1]}],
        "action": {
            "topic": "low_command",
            "type": "trajectory_msgs/MultiDOFJointTrajectory",
            "fields": "points[0].transforms[0:2].translation.x",
            "constants": {"points[0].time_from_start.sec": 3, "header.frame_id": "base"},
            "interface": "position",
            "joints": ["a", "b"],
            "low": -1,
            "high": 1,
        },
    }
    (folder / "robot.yaml").write_text(json.dumps(robot))
    heard, state = [], Pose()
    state.position.x, state.position.z = 0.25, -0.5
    with Driver("vendor") as driver:
        driver.stream(Pose, "state", 50, lambda: state)
        driver.stream(Joy, "joy", 20, lambda: Joy(buttons=[0, 1]))
        driver.node.create_subscription(MultiDOFJointTrajectory, "low_command", heard.append, 100)
        assert deploy(driver, folder / "robot.yaml", [0.75, -1], "--steps=8", "--record=run").finish() == 0
    sent = [[one.translation.x for one in message.points[0].transforms] for message in heard]
    assert (sent[0], sent[4], sent[-1]) == ([-0.5, 0.25], [0.75, -1], [-0.5, 0.25])
    assert (
        heard[0].header.frame_id,
        heard[0].points[0].time_from_start.sec,
        heard[0].header.stamp.sec > 0,
    ) == ("base", 3, True)
    assert logged("run")["observation"][-1].tolist() == [-0.5, 0.25, 1]


@slow
def test_training_an_arm_with_a_move_home_a_prompt_success_from_a_topic_and_a_pause(start):
    pytest.importorskip("torch")
    with Arm() as arm:
        arm.position["shoulder"], success = 0.6, arm.node.create_publisher(Bool, "task/success", 10)
        words = (
            "--no-sim",
            "--arm",
            "--namespace",
            arm.namespace,
            "--out=run",
            "--set=reset.prompt=Put the block back.",
        )
        command = start("train", EXAMPLES / "arm.yaml", *words, *PATIENT, stdin=subprocess.PIPE)
        command.wait_for("Put the block back")
        way = [message.data[0] for message in arm.commands]
        assert way[-1] == pytest.approx(0.3, abs=0.051) and np.abs(np.diff(way)).max() <= 2 * 0.3 / 20 + 1e-9
        assert summary("run")["steps"] == 0
        command.process.stdin.write(b"\n")
        command.process.stdin.flush()
        wait_until(lambda: summary("run")["steps"] > 5, "steps")
        success.publish(Bool(data=True))
        wait_until(lambda: summary("run")["prompt"], "the next prompt")
        first = summary("run")["steps"]
        assert start("proceed", "--namespace", arm.namespace).finish() == 0
        wait_until(lambda: summary("run")["steps"] > first + 15, "more steps")

        assert start("pause", "--namespace", arm.namespace).finish() == 0
        arm.soon(arm.unload_controller)  # the battery is out
        wait_until(lambda: summary("run")["reason"] == "paused", "the pause")
        wait_until(lambda: "nothing subscribes" in arm.call("proceed").message, "a refusal")
        paused_at = summary("run")["steps"]
        arm.soon(arm.load_controller)
        wait_until(
            lambda: arm.call("proceed").success and summary("run")["steps"] > paused_at + 5,
            "training to go on",
        )
        command.process.terminate()
        assert command.finish() == 0
    steps = logged("run")
    assert steps["reward"].sum() == 1 and steps[steps["reward"] == 1][["terminated", "outcome"]].tolist() == [
        (True, 1)
    ]
    assert summary("run")["received"] == len(steps)


def test_the_legged_example_takes_playgrounds_policy(rtcontrol, go1):
    pytest.importorskip("mujoco")
    words = (
        "--robot",
        EXAMPLES / "legged.yaml",
        f"--set=sim.scene={go1 / 'scene.xml'}",
        "--set=episode_seconds=2",
    )
    result = rtcontrol("eval", go1 / "policy.onnx", *words, "--episodes=1", "--json")
    assert abs(json.loads(result.out)["mean_return"]) < 10  # with no wish it stands


def test_the_legged_example_loads():
    assert as_described(find_robot(str(EXAMPLES / "legged.yaml"), {})).observation.size == 48


@slow
def test_a_real_robot_under_sim_time_is_not_armed_and_is_told_why(deploy):
    with Base() as base:
        command = deploy(
            base, EXAMPLES / "wheeled_base.yaml", [1, 0], "--set=use_sim_time=true", "--remap=/clock:=clock"
        )
        command.wait_for("not armed: use_sim_time is on, and .*clock is silent")
        assert not base.commands
