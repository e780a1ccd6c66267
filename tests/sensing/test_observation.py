import math
from types import SimpleNamespace

import numpy as np
import pytest
from support.robots import joint_state, two_joints

from rtcontrol.control.episode import Episode
from rtcontrol.sensing.readings import Readings


def observe(changes, positions, actions=None, others=None):
    """x at each tick, as the joints go through `positions`."""
    description = two_joints(changes)
    readings, episode = (
        Readings(description.robot, description.layout),
        Episode(description, np.zeros(2, np.float32)),
    )
    seen = []
    for tick, (left, right) in enumerate(positions):
        readings.receive(
            "joints", joint_state({"left": left, "right": right}, {"left": -left, "right": -right}), tick
        )
        for sensor, message in (others or {}).items():
            readings.receive(sensor, message, tick)
        assert readings.problem(tick) is None
        seen.append(episode.observe(readings.values, np.array([1.0, -2.0])))
        episode.advance(np.array(actions[tick] if actions else (0, 0), np.float32))
    return np.array(seen)


def vector(*values):
    return SimpleNamespace(**dict(zip("xyzw", values, strict=False)))


def imu(*orientation, covariance=0):
    parts = {
        "orientation": vector(*orientation),
        "angular_velocity": vector(0, 0, 0),
        "linear_acceleration": vector(0, 0, 0),
    }
    return SimpleNamespace(**parts, **{f"{name}_covariance": [covariance] for name in parts})


def test_terms_are_offset_then_scaled_then_clipped_in_their_own_joint_order():
    term = {
        "from": "joints.position",
        "joints": ["right", "left"],
        "offset": "default_pose",
        "scale": [2, 10],
        "clip": 5,
    }
    assert observe({"observation": [term], "default_pose": [1, 2]}, [(3, 4)]).tolist() == [[4, 5]]


def test_angles_constants_and_the_clock():
    terms = [
        {"from": "joints.position", "joints": ["left"], "as": "cos_sin"},
        {"from": "constant", "value": [1, 2], "scale": 2},
        {"from": "clock", "period_seconds": 0.08, "phases": [0, 0.5]},
    ]
    expected = [[1, 0, 2, 4, 0, 0, 1, -1], [0, 1, 2, 4, 1, -1, 0, 0]]
    np.testing.assert_allclose(
        observe({"observation": terms}, [(0, 0), (math.pi / 2, 0)]), expected, atol=1e-6
    )


IMU = {
    "sensors.imu": {"topic": "imu", "type": "Imu"},
    "observation": [{"from": "imu.orientation", "as": "projected_gravity"}],
}


@pytest.mark.parametrize(
    ("orientation", "gravity"),
    [
        ((0, 0, 0, 1), (0, 0, -1)),
        ((0, 1, 0, 1), (1, 0, 0)),
        ((1, 0, 0, 1), (0, -1, 0)),
        ((0, 0, 1, 1), (0, 0, -1)),
    ],
    ids=["level", "nose down", "rolled right", "turned"],
)
def test_projected_gravity(orientation, gravity):
    np.testing.assert_allclose(
        observe(IMU, [(0, 0)], others={"imu": imu(*orientation)})[0], gravity, atol=1e-6
    )


def test_an_orientation_that_the_imu_declares_absent_is_a_problem():
    with pytest.raises(AssertionError, match=r"imu.orientation\[0\] is NaN, infinite or absent"):
        observe(IMU, [(0, 0)], others={"imu": imu(0, 0, 0, 1, covariance=-1)})


def test_a_velocity_command_is_zero_until_one_comes():
    changes = {
        "sensors.wish": {"topic": "cmd_vel", "type": "Twist"},
        "observation": [{"from": "wish.planar"}],
    }
    twist = SimpleNamespace(linear=vector(1, 2, 3), angular=vector(4, 5, 6))
    assert observe(changes, [(0, 0)]).tolist() == [[0, 0, 0]]
    assert observe(changes, [(0, 0)], others={"wish": twist}).tolist() == [[1, 2, 6]]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ({}, [1, -1, 1, -1, 2, -2]),
        ({"order": "newest_first"}, [2, -2, 1, -1, 1, -1]),
        ({"stack": "term"}, [1, 1, 2, -1, -1, -2]),
        ({"stack": "term", "order": "newest_first", "start": "zeros"}, [2, 1, 0, -2, -1, 0]),
    ],
)
def test_history(history, expected):
    terms = [{"from": f"joints.{field}", "joints": ["left"]} for field in ("position", "velocity")]
    assert (
        observe({"observation": terms, "history": {"length": 3, **history}}, [(1, 0), (2, 0)])[1].tolist()
        == expected
    )


def test_x_ends_with_past_actions_newest_first_and_the_last_command():
    changes = {"delay": 1, "latency_ms": 5, "safety.slew": 1}
    assert observe(changes, [(0, 0)] * 3, [(1, 2), (3, 4), (5, 6)])[2, 4:].tolist() == [3, 4, 1, 2, 0.5, -1]


@pytest.mark.parametrize("stack", ["frame", "term"])
@pytest.mark.parametrize("age", [0, 1])
def test_action_copies_name_every_place_that_an_action_reaches(stack, age):
    terms = [{"from": "joints.position"}, {"from": "previous_action", "scale": [2, 3], "clip": 2.5}]
    changes = {"observation": terms, "delay": 2, "history": {"length": 2, "stack": stack}}
    one, other = (
        observe(changes, [(1, 2)] * 3, [*[(0.1, 0.2), action][:: -1 if age else 1], (0, 0)])[2]
        for action in ((0, 0), (1, -1))
    )
    for copy in two_joints(changes).spaces.action_copies:
        if copy.age == age:
            limit = copy.clip or np.inf
            one[copy.start : copy.start + 2] = np.clip(np.multiply(copy.scale, (1, -1)), -limit, limit)
    assert one.tolist() == other.tolist()


def test_split_joints_come_into_step_when_first_heard_halfway():
    description = two_joints()
    readings = Readings(description.robot, description.layout)
    parts = [
        ("right", 0, 0.001),
        ("left", 1, 0.02),
        ("right", 1, 0.021),
        ("left", 2, 0.04),
        ("right", 2, 0.041),
    ]
    whole = [
        readings.values[:2].tolist()
        for joint, tick, now in parts
        if readings.receive("joints", joint_state({"wheel": 9, joint: tick}), now)
    ]
    assert whole == [[1, 1], [2, 2]]


def test_only_values_that_are_read_must_be_finite():
    description = two_joints({"observation": [{"from": "joints.position"}]})
    readings = Readings(description.robot, description.layout)
    readings.receive("joints", joint_state({"left": 0, "right": 0}, {}), 0)
    assert readings.problem(0) is None
    readings.receive("joints", joint_state({"left": 0, "right": math.inf}), 0)
    assert "joints.position[right]" in readings.problem(0)
