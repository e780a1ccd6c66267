"""`eval` on a sled: a free body that drifts without gravity, with one leg that it can draw in."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper
from support.robots import model

from rtcontrol.config.yaml_text import dump_yaml
from rtcontrol.simulation.base_state import BaseState
from rtcontrol.simulation.travel import Travel

SCENE = """<mujoco><option gravity="0 0 0"/><worldbody>
  <body><freejoint/><geom size="0.1" contype="0" conaffinity="0"/></body>
  <body pos="0 0 1"><freejoint/><geom size="0.1" mass="1000"/><site name="imu"/>
    <body pos="0 0 -0.4"><joint name="leg" type="slide" axis="0 0 1" damping="1"/>
      <geom size="0.01" mass="0.01" contype="0" conaffinity="0"/></body>
  </body></worldbody>
  <keyframe><key name="start" qpos="0 0 0 1 0 0 0  0 0 1 0.7071068 0 0 0.7071068  0"
    qvel="0 0 0 0 0 0 {speeds} 0"/></keyframe>
</mujoco>"""
ROBOT = {
    "name": "sled",
    "rate_hz": 50,
    "delay": 0,
    "episode_seconds": 2,
    "sensors": {
        "joints": {"topic": "joint_states", "type": "JointState"},
        "imu": {"topic": "imu", "type": "Imu", "site": "imu"},
        "wish": {"topic": "cmd_vel", "type": "Twist"},
    },
    "observation": [{"from": "wish.planar"}, {"from": "wish.linear"}, {"from": "wish.angular"}],
    "action": {"topic": "commands", "interface": "effort", "joints": ["leg"], "low": -1, "high": 1},
    "sim": {"scene": "scene.xml", "keyframe": "start"},
}


@pytest.fixture
def sled(folder, rtcontrol):
    """It faces the world's y, and drifts at `speeds`. The policy lifts the leg by the mean of what it sees."""
    nodes = [helper.make_node("MatMul", ["x", "mean"], ["lift"])]
    onnx.save(model(nodes, {"x": [1, 9]}, {"lift": [1, 1]}, {"mean": np.full((9, 1), 1 / 9)}), "p.onnx")
    (folder / "robot.yaml").write_text(dump_yaml(ROBOT))

    def run(*words, speeds="0 0 0 0 0 0", as_json=True):
        (folder / "scene.xml").write_text(SCENE.format(speeds=speeds))
        result = rtcontrol(
            "eval", "p.onnx", "--robot=robot.yaml", "--episodes=2", *words, *["--json"] * as_json
        )
        assert result.status == 0, result.err
        return json.loads(result.out) if as_json else result.out

    return run


def test_the_twist_is_the_bases_own_in_its_own_frame(sled):
    result = sled("--twist", "-0.5,0,0", speeds="0.1 0.3 0 0 0 0")
    assert result["twist"] == pytest.approx([0.3, -0.1, 0], abs=1e-3)
    assert result["falls"] == 0
    assert [(one["steps"], one["seconds"], one["ending"]) for one in result["episodes"]] == [
        (100, 2, "the time limit")
    ] * 2
    assert sled(speeds="0 0 0 0 0 0.4")["twist"] == pytest.approx([0, 0, 0.4], abs=1e-3)


def test_the_wish_reaches_the_policy_in_every_episode_and_a_base_that_sinks_has_fallen(sled):
    result = sled("--twist", "0.3,0.2,0.4")  # the leg rises at 2 · 0.9 / 9 m/s, so half way in 1 s
    assert result["falls"] == 2
    assert [one["fell_at"] for one in result["episodes"]] == pytest.approx([1, 1], abs=0.05)


@pytest.mark.parametrize(
    ("limit", "fell_at", "ending"),
    [
        ("soft.speed=9", 1, "the time limit"),
        ("soft.tilt=0.5", 0.5, "the tilt is 0.5"),
        ("hard.tilt=0.5", 0.5, "stopped: the tilt is 0.5"),
    ],
)
def test_tipping_over_is_a_fall_whatever_ends_the_episode(sled, limit, fell_at, ending):
    result = sled(f"--set=safety.{limit}", speeds="0 0 0 1 0 0")
    assert result["falls"] == 2
    for episode in result["episodes"]:
        assert episode["fell_at"] == pytest.approx(fell_at, abs=0.05)
        assert episode["ending"].startswith(ending)


def test_another_limit_ends_an_episode_without_a_fall(sled):
    result = sled("--twist=0.9,0,0", "--set=safety.hard.position={leg: [-1, 0.1]}")
    assert result["falls"] == 0
    assert "joints.position[leg]" in result["episodes"][1]["ending"]
    assert result["episodes"][1]["seconds"] == pytest.approx(0.5, abs=0.05)


def test_people_are_told_the_same(sled):
    text = sled("--twist=0.9,0,0", "--set=episode_seconds=null", speeds="0 0.25 0 0 0 0", as_json=False)
    assert "wished:   0.900 m/s forward" in text and "reached:  0.250 m/s forward" in text
    assert "falls: 2 in 2 episodes" in text
    assert "episodes 1 to 2: fell at 1.0" in text and "ended after 10.00 s (the time limit)" in text


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ("observation.0.ranges=[[-1, 1], [-1, 1], [-1, 1]]", None),
        ("observation.0.ranges=[[-1, 0.5], [-1, 1], [-0.2, 1]]", "the policy sees 0.5,0,-0.2"),
        ("observation=[{from: constant, value: [0, 0, 0, 0, 0, 0, 0, 0, 0]}]", "no term of the observation"),
    ],
)
def test_a_wish_that_does_not_reach_the_policy_whole_is_warned_of(sled, rtcontrol, change, warning):
    sled()
    result = rtcontrol(
        "eval", "p.onnx", "--robot=robot.yaml", "--episodes=1", "--twist=0.9,0,-0.4", "--set", change
    )
    assert result.status == 0
    assert warning in result.err if warning else "--twist" not in result.err


def test_a_flip_is_no_fall():
    travel = Travel(0.1)
    for tilt in (0, 0.8, 2, 3, 2, 0.5, 0):
        travel.add(BaseState((0, 0, 0), tilt, 0.5))
    assert travel.fell_at is None


@pytest.mark.parametrize(
    ("twist", "message"),
    [
        ("0.5,0,0", "has no Twist sensor"),
        *((text, "three numbers") for text in ("1,2", "a,b,c", "nan,0,0", "")),
    ],
)
def test_a_twist_that_cannot_be_held_is_refused(rtcontrol, twist, message):
    result = rtcontrol("eval", "pendulum", "--twist", twist)
    assert result.status == 2 and message in result.err
