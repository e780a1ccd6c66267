"""A person drives a tool and a gripper: with a gamepad, a SpaceMouse or a leader arm."""

import math

import numpy as np
import pytest
from support.arms import Played, Truth, arm

from rtcontrol.errors import UserError

JOY = {
    "button": 4,
    "axes": {"tool.x": 1, "tool.z": 0},
    "reversed": ["tool.z"],
    "choices": {"open": 0, "shut": 1},
}
NAMES = ["pan", "shoulder", "elbow", "wrist_pitch", "wrist_roll", "wrist_yaw", "trigger"]
LEADER = {"topic": "leader", "joints": {"finger": "trigger"}, "scale": {"finger": 0.04}}


def driven(operator, changes=()):
    robot = Played(arm({"operator": operator | {"handback_seconds": 0}} | dict(changes), "arm-lift"))
    return robot, robot.loop.sources.operator


def hold(robot, hear, ticks):
    """The policy stands still meanwhile."""
    for _ in range(ticks):
        hear(robot.loop.machine.now + 0.05)
        robot.play([])


def test_a_gamepad_steps_the_tool_and_an_untouched_gripper_counts_as_chosen():
    robot, operator = driven({"joy": JOY})
    start = robot["tool.position"]
    hold(robot, lambda now: operator.hear_joy([0, 0], [0] * 5, now), 1)
    hold(robot, lambda now: operator.hear_joy([1, 0.5], [0, 0, 0, 0, 1], now), 4)
    step = robot.recorder.newest
    assert step.by_person and step.action.tolist() == [0.5, 0, -1, 1, 0]
    hold(robot, lambda now: operator.hear_joy([0, 0], [0, 1, 0, 0, 1], now), 10)
    assert robot["tool.position"] - start == pytest.approx([0.05, 0, -0.1], abs=1e-3)
    assert robot["joints.position"][-1] < 0.002


def test_a_space_mouse_takes_over_by_moving_and_hands_back_at_rest():
    changes = {"actions.arm.tool.turn": {"z": 0.1}}
    robot, operator = driven({"twist": {"choices": {"open": 0, "shut": 1}}}, changes)
    hold(robot, lambda now: operator.mouse.hear_twist([0.03, 0, 0, 0, 0, -0.05], now), 3)
    assert not robot.recorder.steps_by_person
    hold(robot, lambda now: operator.mouse.hear_twist([0.03, 0.35, -9, 0.7, 0, -0.7], now), 2)
    assert robot.recorder.newest.action.tolist() == [0, 0.5, -1, -1, 1, 0]
    now = robot.loop.machine.now
    operator.mouse.hear_buttons([0, 1], now + 0.01)  # a click between two ticks
    operator.mouse.hear_buttons([0, 0], now + 0.02)
    robot.play([], 4)  # and its driver falls silent
    assert robot.recorder.newest.by_person and robot.recorder.newest.action.tolist() == [0, 0, 0, 0, 0, 1]
    robot.play([], 4)
    assert not robot.recorder.newest.by_person and robot.loop.in_episode
    hold(robot, lambda now: operator.mouse.hear_twist([math.nan] * 6, now), 1)
    assert "spacenav/twist has a NaN" in robot.loop.machine.reason


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_the_tool_goes_to_a_far_leaders_by_steps_and_does_not_overshoot(delay):
    robot, operator = driven({"leader": LEADER}, {"delay": delay})
    pose = [0.2, 0.6, 1.6, 0.9416, 0, 0.2, 0.1]
    truth = Truth(robot.description)
    hold(robot, lambda now: operator.hear_leader(NAMES[::-1], pose[::-1], now), 50)
    way = np.array([truth(command)[0] for command in robot.commands])
    assert np.abs(np.diff(way, axis=0)).max() <= 0.0251
    assert (np.diff(np.linalg.norm(way - truth(pose)[0], axis=1)) < 2e-4).all()
    assert robot["tool.position"] == pytest.approx(truth(pose)[0], abs=1e-3)
    assert robot.commands[-1][-1] == 0 and robot.recorder.newest.learnable


def test_a_leader_with_a_button_has_the_robot_only_while_that_is_held():
    robot, operator = driven({"leader": LEADER | {"button": 1}})
    pose = [0.2, 0.6, 1.6, 0.9416, 0, 0.2, 1]

    def hear(buttons, names=NAMES):
        return lambda now: (
            operator.hear_leader(names, pose, now),
            operator.hear_leaders_button(buttons, now),
        )

    hold(robot, hear([1, 0]), 3)
    assert not robot.recorder.steps_by_person
    hold(robot, hear([0, 1]), 3)
    assert robot.recorder.newest.by_person
    hold(robot, lambda now: operator.hear_leader(NAMES, pose, now), 5)  # the gamepad falls silent
    assert not robot.recorder.newest.by_person
    hold(robot, hear([0, 1], NAMES[:-1]), 1)
    assert "gives no finite position for 'trigger'" in robot.loop.machine.reason


def test_a_leader_in_degrees_is_a_fault_before_anything_moves():
    robot, operator = driven({"leader": LEADER})
    hold(robot, lambda now: operator.hear_leader(NAMES, [0, 23, 86, 71, 0, 0, 1], now), 3)
    assert "puts 'shoulder' at 23, far outside -1.1..1.6" in robot.loop.machine.reason
    assert not robot.recorder.steps_by_person


@pytest.mark.parametrize(
    ("robot", "operator", "cause"),
    [
        ("arm-lift", {"joy": {"button": 0, "axes": {"pan": 0}}}, "unknown axis 'pan'.*tool.x"),
        ("arm-lift", {"twist": {"choices": {"close": 0}}}, "operator.twist.choices: unknown choice 'close'"),
        ("arm-lift", {"leader": LEADER, "override_topic": "other"}, "either `leader` or `override_topic`"),
        ("arm-lift", {"leader": {"topic": "a", "joints": {"thumb": "b"}}}, "unknown joint 'thumb'"),
        ("pendulum", {"twist": {}}, "no action has the key `tool`"),
        ("pendulum", {"leader": {"topic": "leader"}}, "operator.leader gives poses"),
    ],
)
def test_a_mistake_in_the_file_is_named(robot, operator, cause):
    with pytest.raises(UserError, match=cause):
        arm({"operator": operator}, robot)
