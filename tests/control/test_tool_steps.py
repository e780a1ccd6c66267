"""An action that moves an arm's tool, through the control loop and the simulator."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arms import SHARED_TOOLS, URDF, Played, Truth, arm, shared_arm
from support.bench import Bench
from support.robots import joint_state

from rtcontrol import Task
from rtcontrol.config.contract import contract_of
from rtcontrol.control import events
from rtcontrol.control.loop import ControlLoop
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.states import State
from rtcontrol.control.step import Session
from rtcontrol.control.tool_target import BOX_TOLERANCE, ToolTarget
from rtcontrol.errors import UserError
from rtcontrol.policies.runtime import NoPolicy
from rtcontrol.sensing.geometry import rotation_between

TOOL = "actions.arm.tool"
SENT_AS = ["Float64MultiArray", "PoseStamped", "TwistStamped"]
EVERY_TURN = {f"{TOOL}.turn": {"x": 0.1, "y": 0.1, "z": 0.1}}


@pytest.mark.parametrize("kind", SENT_AS)
def test_steps_add_up_and_the_orientation_stays(kind):
    robot = Played(arm({"actions.arm.type": kind}))
    start, orientation = robot["tool.position"], robot["tool.orientation"]
    robot.play([0.4, -0.8, -0.6], 5)
    robot.play([0, 0, 0], 20)
    assert robot["tool.position"] - start == pytest.approx([0.05, -0.1, -0.075], abs=5e-4)
    assert math.hypot(*rotation_between(orientation, robot["tool.orientation"])) < 2e-3
    assert robot["tool.position"] == pytest.approx(Truth(robot.description)(robot["joints.position"])[0])


@pytest.mark.parametrize("kind", SENT_AS)
def test_steps_and_turns_in_the_tools_own_frame(kind):
    robot = Played(arm({"actions.arm.type": kind, f"{TOOL}.frame": "tool", f"{TOOL}.turn": {"z": 0.05}}))
    truth = Truth(robot.description)
    first = truth(robot["joints.position"])[1]
    robot.play([0, 0, 0, 1], 10)
    robot.play([0, 0, 0, 0], 20)
    start, turned = truth(robot["joints.position"])
    cos, sin = math.cos(0.5), math.sin(0.5)
    np.testing.assert_allclose(first.T @ turned, [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]], atol=3e-3)
    robot.play([1, 0, 1, 0], 2)
    robot.play([0, 0, 0, 0], 20)
    assert turned.T @ (robot["tool.position"] - start) == pytest.approx([0.05, 0, 0.05], abs=5e-4)


def test_turns_end_at_the_largest_angle():
    robot = Played(arm({f"{TOOL}.turn": {"z": 0.1}, f"{TOOL}.max_angle": 0.45}))
    start = robot["tool.orientation"]
    robot.play([0, 0, 0, 1], 30)
    assert rotation_between(start, robot["tool.orientation"]) == pytest.approx([0, 0, 0.4], abs=2e-3)


def test_the_velocity_is_the_change_of_the_pose():
    robot = Played(arm(EVERY_TURN | {"rate_hz": 100, f"{TOOL}.step": 0.002}))
    robot.play([0.5, -1, 0, 0.02, 0, -0.05], 40)
    position, orientation = robot["tool.position"], robot["tool.orientation"]
    robot.play([0.5, -1, 0, 0.02, 0, -0.05])
    assert robot["tool.linear_velocity"] == pytest.approx(100 * (robot["tool.position"] - position), abs=0.01)
    turned = np.array(rotation_between(orientation, robot["tool.orientation"]))
    assert robot["tool.angular_velocity"] == pytest.approx(100 * turned, abs=0.03)
    assert robot["tool.angular_velocity"][2] == pytest.approx(-0.5, abs=0.03)


pushes = st.lists(
    st.tuples(
        st.lists(st.sampled_from([-5, -1, -0.3, 0, 0.3, 1]), min_size=6, max_size=6), st.integers(1, 25)
    ),
    min_size=3,
    max_size=6,
)
"""Actions that are held for long enough to reach the box's edge, or the end of the arm's reach."""


def check_limits(description, start, actions):
    """With an arm that follows at once. Returns its commands."""
    part = description.actions.tools[0]
    truth = Truth(description)
    readings = np.zeros(len(description.layout.labels))
    command = readings[part.positions] = np.array(start, float)
    target = ToolTarget(part, description.command_limits, description.robot.period, readings)
    low, high = np.array(part.steps.box.low), np.array(part.steps.box.high)
    commands = [command]
    for action, ticks in actions:
        for _ in range(ticks):
            before = truth(command)[0]
            command = readings[part.positions] = target.after(
                np.float32(action[: part.size]), command, readings
            )
            position = truth(command)[0]
            assert (part.low <= command).all() and (command <= part.high).all()
            assert np.abs(command - commands[-1]).max() <= 1.5 * description.robot.period + 1e-9
            assert np.maximum(low - position, position - high).max() <= BOX_TOLERANCE
            assert np.linalg.norm(position - before) <= 1.2 * math.sqrt(3) * part.steps.step
            commands.append(command)
    return np.array(commands)


# It lets the elbow straighten and the tool pass over the base. Where the wrist rolls by π/2, two of its axes align.
WIDE = EVERY_TURN | {
    f"{TOOL}.box": {"low": [-0.5, -0.5, 0], "high": [0.8, 0.5, 1.2]},
    f"{TOOL}.max_angle": 3,
    "actions.arm.low": [-2.7, -1.1, -0.3, -2.1, -1.65, -2.8],
    "actions.arm.high": [2.7, 1.6, 2.6, 2.1, 1.65, 2.8],
}
SINGULAR = [
    [0, 0, 0, 0, 0, 0],
    [0, 0.7, 0, 0, 0, 0],
    [0, 0.4, 1.5, 1.24, math.pi / 2, 0],
    [0, -0.6, 1.24, -0.64, 0, 0],
]


@settings(max_examples=25)
@given(st.sampled_from(SINGULAR), pushes)
def test_no_action_passes_a_limit_or_makes_a_joint_jump_through_singularities(start, actions):
    check_limits(arm(WIDE), start, actions)


@settings(max_examples=10)
@given(st.sampled_from(SENT_AS), pushes)
def test_no_action_takes_the_simulated_tool_out_of_its_box(kind, actions):
    robot = Played(
        arm(EVERY_TURN | {"actions.arm.type": kind, f"{TOOL}.max_angle": 0.3, f"{TOOL}.box.low.2": 0.1})
    )
    truth = Truth(robot.description)
    box = robot.description.actions.tools[0].steps.box
    for action, ticks in actions:
        for _ in range(min(ticks, 12)):
            robot.play(action)
            for position, slack in (
                (truth(robot.commands[-1])[0], BOX_TOLERANCE),
                (robot["tool.position"], 0.004),
            ):
                assert np.maximum(box.low - position, position - box.high).max() <= slack
    assert robot.loop.in_episode and np.abs(np.diff(robot.commands, axis=0)).max() <= 0.15 + 1e-9


@pytest.mark.slow
@pytest.mark.parametrize("name", SHARED_TOOLS)
def test_nor_on_other_peoples_arms(rtcontrol, name):
    assert rtcontrol("init", "it", "--mjcf", shared_arm(name), "--tool", SHARED_TOOLS[name]).status == 0
    key = "action.tool" if name == "ur5e" else TOOL
    written = arm(robot="it")
    wide = {f"{key}.box": {"low": [-0.7, -0.7, -0.1], "high": [1.5, 1.5, 1.5]}, f"{key}.max_angle": 3}
    start = [written.robot.default_pose[joint] for joint in written.actions.tools[0].joints]
    descriptions = written, written.changed(wide | {f"{key}.turn": {"x": 0.1, "y": 0.1, "z": 0.1}})

    @settings(max_examples=100)
    @given(st.sampled_from(descriptions), pushes)
    def check(description, actions):
        check_limits(description, start, actions)

    check()


@pytest.mark.parametrize("push", [[1, 0, 0], [0, 0, 1], [1, 1, 1]])
def test_an_arm_that_is_pulled_past_its_reach_comes_to_rest_and_returns_at_once(push):
    description = arm(WIDE | {f"{TOOL}.turn": {}, f"{TOOL}.box.high": [3, 3, 3]})
    back = [-value for value in push]
    commands = check_limits(description, [0, 0.4, 1.5, 1.24, 0, 0], [(push, 200), (back, 12)])
    assert np.abs(np.diff(commands[190:201], axis=0)).max() < 0.01
    truth = Truth(description)
    assert (truth(commands[200])[0] - truth(commands[-1])[0]) @ push > 0.1


def test_a_tool_outside_its_box_stays_and_can_only_step_towards_it():
    robot = Played(arm({f"{TOOL}.box.high.2": 0.15}))
    start = robot["tool.position"]
    robot.play([0, 0, 1], 10)
    assert robot["tool.position"] == pytest.approx(start, abs=1e-4)
    robot.play([0, 0, -1], 8)
    robot.play([0, 0, 1], 15)
    assert robot["tool.position"][2] == pytest.approx(0.15, abs=3e-4)


@pytest.mark.parametrize("training", [False, True])
def test_on_a_real_robot_no_episode_begins_far_from_the_box(training):
    def after_arming(changes):
        description = arm(changes)
        port = Bench(can_reset=False)
        recorder = Recorder(Session.begin(description, 0, "arm"), 0, None)
        options = LoopOptions(training=training, arm=True)
        loop = ControlLoop(description, Task(description.robot), NoPolicy(3), recorder, options, port)
        for tick in range(30):
            loop.readings.receive("joints", joint_state(description.robot.default_pose), tick / 10)
            loop.tick(tick / 10)
            loop.watch(tick / 10)
        return loop

    assert after_arming({}).in_episode
    loop = after_arming({f"{TOOL}.box.high.2": 0.1})
    assert not loop.in_episode and not loop.steps
    assert training or "'tool' is 0.16 m outside its box" in loop.machine.reason


PRESSING = {
    f"{TOOL}.box.low.2": -0.3,
    f"{TOOL}.step": 0.005,
    "sensors.wrench": {"topic": "wrench", "type": "WrenchStamped", "site": "flange"},
}


def pressed(changes):
    robot = Played(arm(PRESSING | changes))
    weight = robot["wrench.force"]
    robot.play([0, 0, -1], 90)
    return robot, np.linalg.norm(robot["wrench.force"] - weight)


def test_a_blocked_tool_is_led_by_no_more_than_max_lead():
    robot, force = pressed({f"{TOOL}.max_lead": 0.012})
    assert robot["tool.position"][2] - Truth(robot.description)(robot.commands[-1])[0][2] == pytest.approx(
        0.012, abs=1e-3
    )
    assert force > 25


def test_a_force_limit_holds_and_the_tool_still_slides_and_leaves():
    robot, force = pressed({f"{TOOL}.force": {"sensor": "wrench", "limit": 10}})
    assert force == pytest.approx(10, abs=1)
    robot.play([0, 0, 1], 10)
    assert robot["tool.position"][2] > 0.03 and robot.loop.in_episode


def test_a_force_of_the_wrong_sign_is_a_fault():
    robot, _ = pressed({f"{TOOL}.force": {"sensor": "wrench", "limit": 10, "reversed": True}})
    assert "giving way does not lower it" in robot.loop.machine.reason


@pytest.mark.parametrize("kind", SENT_AS)
def test_a_stop_ends_the_motion(kind):
    robot = Played(arm({"actions.arm.type": kind}))
    robot.play([0, 1, 0], 4)
    place = robot["tool.position"]
    setpoint = robot.loop.submit(events.Estop(True), robot.loop.machine.now).setpoint
    if kind != "Float64MultiArray":
        sent = setpoint[robot.description.actions.channels[0].places]
        assert sent == pytest.approx(
            [*place, *robot["tool.orientation"]] if kind == "PoseStamped" else [0] * 6
        )
    robot.play([0, 1, 0], 10)
    assert robot.loop.machine.state is State.STOPPED
    assert (
        np.linalg.norm(robot["tool.linear_velocity"]) < 1e-3
        and math.dist(robot["tool.position"], place) < 0.02
    )


def test_a_urdf_gives_the_same_tool_and_the_same_contract(folder):
    (folder / "arm.urdf").write_text(URDF)
    by_scene = arm()
    by_urdf = arm(
        {
            "tools.tool": {"site": "tcp", "model": "arm.urdf", "base": "link0"},
            "actions.arm.type": "PoseStamped",
        }
    )
    joints = np.array([0.3, -0.5, 1.1, 0.7, -0.9, 2.0])
    for one, other in zip(
        *(d.layout.arms["tool"].chain.at(joints) for d in (by_scene, by_urdf)), strict=True
    ):
        np.testing.assert_allclose(one, other, atol=1e-9)
    assert contract_of(by_scene) == contract_of(by_urdf) != contract_of(arm({f"{TOOL}.step": 0.02}))


def test_the_pose_is_in_the_frame_of_the_base():
    joints = np.array([0.4, 1.5, 1.2416, 0, 0])
    changes = {
        "joints": ["shoulder", "elbow", "wrist_pitch", "wrist_roll", "wrist_yaw"],
        "site": "tcp",
        "base": "turret",
    }
    layout = arm({"tools.other": changes, f"{TOOL}.name": "tool"}).layout
    whole = layout.arms["tool"].chain.at(np.array([0, *joints])).position
    assert layout.arms["other"].chain.at(joints).position == pytest.approx(whole - [0, 0, 0.1])


def test_poses_are_observed_relative_to_the_tool():
    terms = [
        {"from": "cube.position", "as": "difference", "seen_from": "tool"},
        {"from": "cube.position", "as": "relative", "seen_from": "tool"},
        {"from": "cube.orientation", "as": "relative", "seen_from": "tool"},
        {"from": "tool.orientation", "as": "two_columns"},
    ]
    robot = Played(arm(EVERY_TURN | {"observation": terms}, "arm-lift"))
    robot.play([0, 1, 0, 1, -0.5, 1], 4)
    position, rotation = Truth(robot.description)(robot["joints.position"])
    gap = robot["cube.position"] - position
    expected = [*gap, *(rotation.T @ gap), *rotation.T[:, :2].ravel(), *rotation[:, :2].ravel()]
    assert robot.observation[:18] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tools": None}, "sensors.goal.achieved: unknown field"),
        ({"tools.tool.site": "tpc"}, "unknown site, body or link 'tpc'"),
        ({"tools.tool.site": "forearm"}, "is moved by the joints pan, shoulder, elbow, and not by"),
        ({"tools.tool.base": "left_finger"}, "does not carry 'tcp'"),
        ({"tools.tool.model": "none.urdf"}, "tools.tool.model: there is no file"),
        ({"sim.scene": None}, "name the arm's URDF or MuJoCo scene"),
        ({"tools.second": {"site": "flange"}}, "say which of tool, second it moves"),
        ({"tools.tool.base": None, "actions.arm.type": "PoseStamped"}, "as a PoseStamped's frame_id"),
        ({"actions.arm.type": "TwistStamped", "safety.stop": 0.5}, "stops by `hold`"),
        ({"actions.arm.interface": "velocity"}, "needs `interface: position`"),
        ({"actions.arm.smoothing_seconds": 0.1}, "`smoothing_seconds` does not apply"),
        ({f"{TOOL}.box.low": [1, 0, 0]}, r"low \(1\) is above high \(0.6\) for x"),
        ({f"{TOOL}.step": 25}, "tool.step"),
        ({f"{TOOL}.turn": {"yaw": 0.1}}, "tool.turn"),
        ({f"{TOOL}.force": {"sensor": "joints", "limit": 5}}, "unknown sensor of a force 'joints'"),
        ({"observation.0": {"from": "tool.position", "as": "relative"}}, "and `seen_from`"),
    ],
)
def test_a_mistake_in_the_file_is_named(changes, cause):
    with pytest.raises(UserError, match=cause):
        Played(arm(changes))
