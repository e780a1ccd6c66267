"""A person at the controls, and another controller overheard."""

import math

import numpy as np
import pytest
from support.bench import Bench
from support.robots import ARM_AND_GRIPPER, two_joints

from rtcontrol.control.states import Mode
from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError

OPERATOR = {"joy": {"button": 1, "axes": {"left": 0}}, "override_topic": "override", "handback_seconds": 0.08}


def bench(changes=None, **plan):
    robot = Bench({"operator": OPERATOR} | (changes or {}), **plan)
    robot.operator.hear_joy([0], [0, 0, 0, 0], robot.now)
    return robot


def push(bench, axis, held=1, count=1, buttons=(), **readings):
    for _ in range(count):
        bench.operator.hear_joy([axis], [0, held, *buttons], bench.now)
        bench.tick(**readings)


@pytest.mark.parametrize("delay", [0, 1])
def test_a_persons_action_takes_the_policys_place_in_the_queue_and_is_handed_back_smoothly(delay):
    robot = bench({"delay": delay})
    push(robot, 0.8, held=0)
    push(robot, 0.8, count=2)
    push(robot, 0.8, held=0, count=6)
    policy = np.arange(1, 10) / 100
    actions = [
        policy[0],
        0.8,
        0.8,
        *(0.8 + share / 4 * (policy[2 + share] - 0.8) for share in (1, 2, 3)),
        *policy[6:],
    ]
    np.testing.assert_allclose(robot.sent, 2 * np.array([0] * delay + actions)[:9], atol=1e-6)
    np.testing.assert_allclose(robot.steps["action"][:, 0], actions[:7], atol=1e-6)
    assert robot.steps["by_person"].tolist() == [0, 1, 1, 0, 0, 0, 0] and robot.steps["learnable"].all()
    assert robot.loop.progress() == {"taken_over": 0.25}


def test_a_person_is_within_the_same_limits_and_cuts_a_lasting_action_short():
    robot = bench({"safety.slew": 25, "safety.high": 1.25, "max_action_seconds": 10})
    push(robot, 5, held=0, count=2)
    push(robot, 5, count=3)
    assert robot.sent == [0.02, 0.02, 0.52, 1.02, 1.25]
    assert robot.steps["action_goes_on"].tolist() == [True, False, False]


def test_the_override_topic_holds_until_it_falls_silent():
    robot = Bench({"operator": OPERATOR | {"stale_after_ms": 50, "handback_seconds": 0}})
    robot.operator.hear_override([1.5, 9], robot.now)
    robot.tick(4)
    assert robot.sent == [1.5, 1.5, 0.06, 0.08] and robot.steps["action"][0].tolist() == [0.75, 1]


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (lambda takeover, now: None, "joystick (topic joy) has been silent"),
        (lambda takeover, now: takeover.hear_joy([math.nan], [0, 1], now), "sent a NaN"),
        (lambda takeover, now: takeover.hear_joy([0], [0], now), "has 1 axes and 1 buttons"),
        (lambda takeover, now: takeover.hear_override([1], now), "is not 2 finite numbers"),
    ],
)
def test_a_silent_or_broken_joystick_stops_the_robot_at_once(trouble, reason):
    robot = bench({"delay": 3})
    push(robot, 1, count=5)
    trouble(robot.operator, robot.now)
    robot.tick(13)
    assert (robot.machine.mode, robot.sent[-1], reason in robot.machine.reason) == (
        Mode.STOPPED,
        0,
        True,
    )
    assert set(robot.sent[3:]) == {2, 0}


def test_an_axis_at_rest_keeps_its_joint_still():
    robot = bench({"action.low": -1, "action.high": 3, "operator.joy.reversed": ["left"]})
    for axis in (0, -0.5, 0.5, 1):
        push(robot, axis)
    assert robot.sent == [0, 1.5, -0.5, -1]

    robot = bench({"action.interface": "position", "operator.joy.sweep_seconds": 0.4})
    for axis in (0, 1, 1, 0, -0.5):
        push(robot, axis, left=0.7)
    assert robot.sent == [0.7, 0.9, 1.1, 1.1, 1]


def test_a_button_picks_a_choice_which_then_stays():
    robot = bench(ARM_AND_GRIPPER | {"operator.joy.choices": {"open": 2, "shut": 3}})
    for buttons in ((0, 0), (0, 1), (0, 0), (1, 0)):
        push(robot, 0, buttons=buttons)
    assert robot.sent == [0.02, 0, 0, 0.04]


@pytest.mark.parametrize("stay", [{"stay": [0, 0]}, {"back": [-1, -1]}])
def test_a_chosen_speed_ends_with_its_button(stay):
    action = {"topic": "commands", "interface": "velocity", "joints": ["left", "right"]}
    action["choices"] = {"go": [2, 2]} | stay
    changes = {
        "action": None,
        "actions": {"wheels": action},
        "operator": {"joy": {"button": 1, "choices": {"go": 2}}},
    }
    robot = Bench(changes, records="person")
    for held, go in ((1, 1), (1, 0), (1, 1), (0, 1), (0, 0), (0, 0)):
        push(robot, 0, held, buttons=[go])
    assert robot.sent[-6:] == [2, 0, 2, 0, 0, 0]
    assert robot.steps["action"][1].tolist() == [0, "stay" in stay]


def test_taking_over_stops_a_position_that_was_slewing():
    robot = bench({"action.interface": "position", "safety.slew": 0.25})
    push(robot, 0, held=0, count=20)
    push(robot, 0, count=20)
    assert robot.sent[19:] == pytest.approx([0.1] * 21, abs=1e-4)


def test_what_no_learner_could_do_is_sent_but_not_learned():
    robot = bench({"action.scale": 0.5, "operator.handback_seconds": 0})
    for target in (0.4, 1.5, 0.4, 0.4, 0.4):
        robot.operator.hear_override([target, 0], robot.now)
        robot.tick()
    assert robot.sent[1] == 1.5 and robot.steps["learnable"].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"axes": {"elbow": 0}}, "unknown joint 'elbow'"), ({"choices": {"open": 2}}, "unknown choice 'open'")],
)
def test_a_joystick_that_does_not_fit_the_action_is_refused(changes, message):
    with pytest.raises(UserError, match=message):
        two_joints({"operator.joy": {"button": 0} | changes})


def test_a_recording_waits_for_its_person_stands_still_without_them_and_takes_their_marks():
    robot = bench({"reset.timeout_seconds": 0.1}, records="person", max_episodes=2)
    assert robot.loop.mark(Outcome.SUCCESS) == "no episode is under way"
    for outcome in (Outcome.SUCCESS, Outcome.DISCARD, Outcome.FAILURE):
        push(robot, 0.5, held=0, count=10)
        push(robot, 0.5)
        push(robot, 0.5, held=0)
        assert robot.loop.mark(outcome) is None and not robot.loop.finished
        push(robot, 0.5, held=0)
    steps = robot.steps
    assert robot.loop.finished and steps["by_person"].all() and steps["command"][:, 0].tolist() == [1, 0] * 3
    assert steps[["outcome", "reward", "terminated", "truncated"]][1::2].tolist() == [
        (1, 1, 1, 0),
        (3, 0, 0, 1),
        (2, 0, 1, 0),
    ]


def test_what_a_learner_has_cannot_be_discarded():
    robot = bench()
    robot.tick(2)
    assert "cannot be discarded" in robot.loop.mark(Outcome.DISCARD)


def test_another_controllers_answer_to_a_reading_is_that_steps_action():
    robot, places = Bench({"action_history": 1}, records="controller", shadow=True), np.arange(2)
    assert "has been heard on commands" in robot.loop.arm(robot.now)
    robot.loop.sources.listener.hear(places, [0, 0], robot.now)
    assert robot.loop.arm(robot.now) is None
    # Whether its answer comes just after our own tick, or just before.
    for command, lead in ((0.5, -0.003), (1, 0.001), (3, -0.003), (-1, 0.001), (0, 0), (0, 0)):
        robot.loop.sources.listener.hear(places, [command, 0], robot.now + 0.02 - lead)
        robot.tick()
    steps = robot.steps
    assert steps["command"][:, 0].tolist() == [0.5, 1, 3, -1] and steps["learnable"].tolist() == [1, 1, 0, 1]
    assert steps["action"][:, 0].tolist() == [0.25, 0.5, 1, -0.5] == steps["next_observation"][:, 4].tolist()


@pytest.mark.parametrize("interface", ["position", "velocity"])
def test_taking_over_by_the_topic_blends_in_from_the_pose_or_from_no_speed(interface):
    changes = {
        "operator.override_topic": "leader",
        "action.interface": interface,
        "safety.blend_seconds": 0.08,
    }
    robot = Bench(changes)
    robot.tick(10)
    start = robot.sent[-1] * (interface == "position")
    robot.operator.hear_override([-1.8, 0], robot.now)
    robot.tick(7)
    np.testing.assert_allclose(robot.sent[10:15], [*np.linspace(start, -1.8, 5)[1:], -1.8], atol=1e-6)
    np.testing.assert_allclose(2 * robot.steps["action"][10:15, 0], robot.sent[10:15], atol=1e-6)


LEADER = {"operator.override_topic": "leader", "action.interface": "position", "safety.blend_seconds": 0.4}


def lead(robot, target, count):
    for _ in range(count):
        robot.operator.hear_override([target, 0], robot.now)
        robot.tick()


@pytest.mark.parametrize("modes", [None, {"walk": {"policy": "own", "blend_seconds": 0.3}}])
@pytest.mark.parametrize("delay", [0, 1, 3])
@pytest.mark.parametrize("head_start", [0, 4, 12])
def test_a_leader_that_is_held_while_an_episode_blends_in_is_reached_in_one_straight_line(
    head_start, delay, modes
):
    robot = Bench(LEADER | {"delay": delay, "modes": modes}, uses_modes=True)
    robot.tick(head_start)
    lead(robot, -1.8, 30)
    sent = np.array([0, *robot.sent])
    steps = np.diff(sent[sent.argmax() :])
    np.testing.assert_allclose(steps[np.abs(steps) > 1e-5], [(-1.8 - sent.max()) / 20] * 20, atol=1e-5)


def test_a_recorded_arm_stays_where_it_is_when_its_leader_falls_silent_in_the_blend():
    robot = Bench(LEADER | {"operator.stale_after_ms": 30}, records="person")
    lead(robot, -1.8, 10)
    reached = robot.sent[-1]
    robot.tick(30)
    assert -1 < reached < -0.5 and robot.sent[-30:] == pytest.approx([reached] * 30, abs=1e-5)


def test_a_joystick_that_takes_over_in_the_blend_keeps_a_position_where_it_is():
    robot = bench({"action.interface": "position", "safety.blend_seconds": 0.4})
    push(robot, 0, held=0, count=12)
    push(robot, 0, count=30)
    assert robot.sent[11] > 0.1 and robot.sent[11:] == pytest.approx([robot.sent[11]] * 31, abs=1e-5)


@pytest.mark.parametrize("records", [None, "person"])
def test_a_stick_that_is_already_pushed_blends_in_from_no_speed_and_stops_at_once(records):
    robot = bench({"safety.blend_seconds": 0.08}, records=records)
    push(robot, 0, count=10)
    push(robot, -1, held=0, count=10)
    push(robot, -1, count=5)
    push(robot, 0)
    assert robot.sent[-6:] == [-0.5, -1, -1.5, -2, -2, 0]


def test_an_axis_moves_nothing_until_it_has_been_at_rest_and_says_so():
    robot = Bench({"operator": OPERATOR})
    for axis in (-1, -0.5, 0.1, -1):
        push(robot, axis)
    assert robot.sent == [0, 0, 0.2, -2]
    assert "joystick axis 0 moves nothing until it has been at rest, near 0" in robot.notices


def test_a_trigger_that_read_zero_until_it_was_first_touched_moves_nothing_either():
    robot = bench()
    push(robot, 1, held=0, count=110)
    push(robot, 1)
    assert robot.sent[-1] == 0
