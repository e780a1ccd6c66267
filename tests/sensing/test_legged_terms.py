"""What other trainers' walking policies need of the observation."""

import math

import numpy as np
import pytest
from support.robots import two_joints
from support.terms import IMU, WISH, matrix, states, xyzw

from rtcontrol.config.contract import contract_of
from rtcontrol.errors import UserError

LEFT = {"from": "joints.position", "joints": ["left"]}
SPEED = {"from": "joints.velocity", "joints": ["left"]}
COUNTING = [{"joints.position": [tick, 0], "joints.velocity": [-tick, 0]} for tick in range(1, 6)]


def test_history_with_chosen_ages():
    changes = {"observation": [LEFT, SPEED], "history": {"ages": [0, 3, 1], "start": "zeros"}}
    by_frame = states(two_joints(changes), COUNTING)
    assert by_frame[[1, 4]].tolist() == [[2, -2, 0, 0, 1, -1], [5, -5, 2, -2, 4, -4]]
    by_term = states(two_joints(changes | {"history.stack": "term"}), COUNTING)
    assert by_term[4].tolist() == [5, 2, 4, -5, -2, -4]


def test_each_term_may_have_a_history_of_its_own():
    terms = [LEFT | {"history": {"length": 3}}, SPEED, SPEED | {"history": {"ages": [2], "start": "zeros"}}]
    description = two_joints({"observation": terms})
    assert states(description, COUNTING)[[1, 4]].tolist() == [[1, 1, 2, -2, 0], [3, 4, 5, -5, -3]]
    assert list(description.observation.parts.values()) == [3, 1, 1]
    assert [description.observation.find(number).tolist() for number in range(3)] == [[2], [3], [4]]


@pytest.mark.parametrize("before_scale", [False, True])
def test_an_asymmetric_clip_before_or_after_the_scale(before_scale):
    clip = {"low": [-1, -2], "high": {"right": 0.5}, "before_scale": before_scale}
    term = {"from": "joints.position", "offset": 1, "scale": [3, -2], "clip": clip}
    positions = np.random.default_rng(0).uniform(-4, 4, (30, 2))
    bounds = [-1, -2], [np.inf, 0.5]
    if before_scale:
        expected = np.clip(positions - 1, *bounds) * [3, -2]
    else:
        expected = np.clip((positions - 1) * [3, -2], *bounds)
    seen = states(two_joints({"observation": [term]}), [{"joints.position": row} for row in positions])
    np.testing.assert_allclose(seen, expected, rtol=1e-6)


def test_a_learner_that_redraws_an_action_clips_it_as_the_observation_does():
    torch = pytest.importorskip("torch")
    from rtcontrol.learn.action_queue import ActionQueue

    term = {"from": "previous_action", "scale": 2, "clip": {"low": -0.1, "high": 0.3, "before_scale": True}}
    description = two_joints({"observation": [LEFT, term | {"history": {"ages": [2, 0]}}], "delay": 1})
    stored, wanted = (states(description, [{"action": action}, {}])[1] for action in ([0, 0], [1, -1]))
    np.testing.assert_allclose(wanted, [0, 0, 0, 0.6, -0.2, 1, -1])
    queue = ActionQueue(description.spaces, torch.device("cpu"))
    redrawn = queue.with_newest(torch.tensor(stored)[None], torch.tensor([[1.0, -1.0]]))
    np.testing.assert_allclose(redrawn[0], wanted)


def test_the_wished_twist_is_kept_to_its_ranges_and_a_wheel_reads_zero():
    terms = [
        {"from": "wish.planar", "ranges": [[-0.5, 1], [-0.25, 0.25], [0, 0]], "scale": 2},
        {"from": "joints.position", "offset": 1, "zeroed": ["right"], "clip": {"low": 1}},
    ]
    ticks = [{"wish.planar": wish, "joints.position": [3, 40]} for wish in ([-2, 0.125, 1], [2, -1, -1])]
    assert states(two_joints(WISH | {"observation": terms}), ticks).tolist() == [
        [-1, 0.25, 0, 2, 0],
        [2, -0.5, 0, 2, 0],
    ]


CLOCK = {"from": "clock", "period_seconds": 0.2}
SPEEDS = [0.5, 0.5, 0.05, 0.05, 0.5, 0.5]
WALK_STAND_WALK = [{"wish.planar": [0, 0, speed]} for speed in SPEEDS]


def test_a_clock_that_rests_as_zeros_runs_on():
    term = CLOCK | {"rest": {"command": "wish.planar", "below": 0.1}}
    angles = math.tau * np.arange(6) / 10
    expected = np.column_stack((np.sin(angles), np.cos(angles))) * (np.array(SPEEDS) > 0.1)[:, None]
    seen = states(two_joints(WISH | {"observation": [term]}), WALK_STAND_WALK)
    np.testing.assert_allclose(seen, expected, atol=1e-6)


def test_a_split_clock_rests_at_a_phase_and_starts_again_in_each_episode():
    rest = {"command": "wish.planar", "below": 0.1, "phases": [0.5, 0.5], "restart": True}
    terms = [CLOCK | {"phases": [0, 0.5], "rest": rest, "as": form} for form in ("cos", "sin")]
    angles = math.tau * np.array([[0, 0.5], [0.1, 0.6], [0.5, 0.5], [0.5, 0.5], [0, 0.5], [0.1, 0.6]])
    description = two_joints(WISH | {"observation": terms})
    for _ in range(2):
        seen = states(description, WALK_STAND_WALK)
        np.testing.assert_allclose(seen, np.hstack((np.cos(angles), np.sin(angles))), atol=1e-6)


def test_an_imu_on_the_torso_gives_what_one_on_the_pelvis_would():
    """The waist turns the torso about z and then x. Its joints are in no action."""
    back = [{"joint": "roll", "axis": "-x"}, {"joint": "yaw", "axis": "-z"}]
    terms = [
        {"from": "imu.orientation", "as": "projected_gravity", "through": back},
        {"from": "imu.angular_velocity", "through": back},
    ]
    description = two_joints(IMU | {"observation": terms})
    assert description.layout.joints["joints"] == ["left", "right", "roll", "yaw"]
    turning = np.array([0.3, -0.8, 0.5])

    def torso(time):
        return matrix([1, 2, 3], 0.9) @ matrix(turning, np.linalg.norm(turning) * time)

    def pelvis(time):
        return torso(time) @ (matrix([0, 0, 1], 0.7 + 2 * time) @ matrix([1, 0, 0], -0.4 + 3 * time)).T

    skew = pelvis(0).T @ (pelvis(1e-6) - pelvis(-1e-6)) / 2e-6
    tick = {
        "imu.orientation": xyzw([1, 2, 3], 0.9),
        "imu.angular_velocity": turning,
        "joints.position": [0, 0, -0.4, 0.7],
        "joints.velocity": [0, 0, 3, 2],
    }
    expected = [*pelvis(0).T @ [0, 0, -1], skew[2, 1], skew[0, 2], skew[1, 0]]
    np.testing.assert_allclose(states(description, [tick])[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"clip": {"low": -1}},
        {"zeroed": ["left"]},
        {"ranges": [[0, 1]]},
        {"history": {"ages": [1]}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_what_changes_a_term_changes_the_contract_and_survives_a_run_folder(change):
    changed = two_joints({"observation": [LEFT | change]})
    assert contract_of(changed) != contract_of(two_joints({"observation": [LEFT | {"name": "angle"}]}))
    assert contract_of(changed.changed({})) == contract_of(changed)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observation.0.clip": [-1, 2]}, r"clip: should be a number greater than 0, or \{low: A, high: B\}"),
        ({"observation.0.clip": {"low": 2, "high": 1}}, r"low \(2\) is above high \(1\) for 'left'"),
        ({"observation.0.clip": {"lo": 2}}, "observation.0.clip: unknown key 'lo'"),
        ({"observation.0.ranges": [-1, 1, 2]}, "needs a .low, high. for each of the 2 values"),
        ({"observation.0.zeroed": ["wheel"]}, "zeroed: unknown joint 'wheel'"),
        ({"observation.0.through": [{"joint": "left", "axis": "z"}]}, "needs a whole orientation"),
        (
            {"observation.0.history": {"length": 2}, "history.length": 3},
            "set the robot's history.stack to term",
        ),
        ({"observation.0.history": {"start": "zeros"}}, "either `length` or `ages`"),
        ({"history": {"length": 2, "ages": [0]}}, "either `length` or `ages`"),
        ({"observation.0": CLOCK | {"rest": {"command": "wish", "below": 1}}}, "unknown sensor field 'wish'"),
        ({"observation.0.rest": {"command": "wish.planar", "below": 1}}, "`rest` does not apply"),
        ({"observation.0": {"from": "motion.position"}}, "name its file in motion.file"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(UserError, match=message):
        two_joints(changes)
