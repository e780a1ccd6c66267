"""Tool actions through the real-time graph."""

import secrets

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from sensor_msgs.msg import JointState, Joy
from support.arms import LIFT, URDF, Truth, arm
from support.commands import SMALL_LEARNER, logged, summary, wait_until

JOINTS = ("pan", "shoulder", "elbow", "wrist_pitch", "wrist_roll", "wrist_yaw")
HOME = [0, 0.4, 1.5, 1.2416, 0, 0]


def test_a_function_lifts_the_cube_by_poses(start):
    words = (
        "--policy",
        LIFT,
        "--episodes",
        1,
        "--set=actions.arm.type=PoseStamped",
    )
    assert start("record", "arm-lift", "--sim", *words, "--out", "run").finish() == 0
    assert logged("run")["reward"].sum() == 1


@pytest.mark.slow
def test_each_episode_has_the_simulators_goal_from_its_first_step(start):
    words = (
        "--set=episode_seconds=0.5",
        "--set=actions.arm.type=TwistStamped",
        "--set=actions.arm.stream_hz=50",
    )
    assert start("train", "arm-reach", "--steps", 40, "--out", "run", *words, *SMALL_LEARNER).finish() == 0
    steps = logged("run")
    goals = (steps["observation"][:, :3] + steps["observation"][:, 6:9]).round(3)
    assert (np.abs(np.diff(goals, axis=0)).max(1) > 0.002).tolist() == (
        np.diff(steps["episode"]) > 0
    ).tolist()
    assert summary("run")["received"] == 40 and np.abs(steps["observation"][:, 3:6]).max() > 0.05


@pytest.mark.parametrize(
    ("kind", "message_type"),
    [("TwistStamped", TwistStamped), pytest.param("PoseStamped", PoseStamped, marks=pytest.mark.slow)],
)
def test_a_space_mouse_drives_a_cartesian_controller_and_the_watchdog_stops_it(
    start, standin, folder, kind, message_type
):
    (folder / "arm.urdf").write_text(URDF)
    robot, sent = standin(messages=(JOINTS,)), []
    robot.position = dict(zip(JOINTS, HOME, strict=True))
    robot.velocity = dict.fromkeys(JOINTS, 0.0)
    robot.node.create_subscription(message_type, "servo", sent.append, 100)
    mouse, twist = robot.node.create_publisher(Twist, "spacenav/twist", 1), Twist()
    twist.linear.y = 0.7
    robot.node.create_timer(0.02, lambda: mouse.publish(twist))
    changes = {
        "tools.tool": "{site: tcp, model: arm.urdf, base: link0}",
        "actions.arm.type": kind,
        "actions.arm.topic": "servo",
        "operator.twist": "{}",
        "safety.blend_seconds": 0.5,
        "episode_seconds": 100,
        "safety.stale_after_ms": 600,
        "operator.stale_after_ms": 600,
    }
    words = [f"--set={key}={value}" for key, value in changes.items()]
    command = start("record", "arm-reach", "--arm", "--namespace", robot.namespace, "--out", "run", *words)
    place = Truth(arm())(HOME)[0]

    def lead(message):
        """The arm does not move, so the target comes to rest `max_lead` ahead of it."""
        if kind == "TwistStamped":
            return np.array([getattr(message.twist.linear, axis) for axis in "xyz"]) / 2.5
        return np.array([getattr(message.pose.position, axis) for axis in "xyz"]) - place

    wait_until(lambda: sent and np.allclose(lead(sent[-1]), [0, 0.1, 0], atol=1e-3), "the tool to be led")
    command.child("policy").kill()
    assert command.finish() == 1
    assert lead(sent[-1]) == pytest.approx([0, 0, 0], abs=1e-6)
    assert {one.header.frame_id for one in sent} == {"link0"} and all(one.header.stamp.sec for one in sent)


@pytest.mark.slow
def test_a_leader_arm_is_recorded_on_the_standalone_simulator(start, standin):
    namespace = f"/arm_{secrets.token_hex(4)}"
    start("sim", "arm-reach", "--namespace", namespace)
    leader = standin(messages=(), namespace=namespace)
    pose = [0.2, 0.6, 1.6, 0.9416, 0.0, 0.2]
    joints, buttons = (
        leader.node.create_publisher(JointState, "leader", 1),
        leader.node.create_publisher(Joy, "joy", 1),
    )
    leader.node.create_timer(0.02, lambda: joints.publish(JointState(name=JOINTS, position=pose)))
    leader.node.create_timer(0.02, lambda: buttons.publish(Joy(buttons=[1])))
    words = "--set=operator.leader={topic: leader, button: 0}", "--arm", "--episodes", 1, "--out", "run"
    assert start("record", "arm-reach", "--namespace", namespace, *words).finish() == 0
    reached = logged("run")["next_observation"][-1, :3] / 10 + [0.45, 0, 0.15]
    assert reached == pytest.approx(Truth(arm())(pose)[0], abs=2e-3)
