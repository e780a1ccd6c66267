"""Curricula, the rover and cameras, from the command line in lockstep."""

import json
import os

import numpy as np
import pytest
from support.commands import SMALL_LEARNER, logged, summary
from support.robots import assert_levels_reached_the_simulator, write_staircase

from rtcontrol.simulation import opengl


def scores(rtcontrol, *words):
    return json.loads(rtcontrol("eval", *words, "--json").out)


def test_a_level_is_logged_survives_a_resume_and_is_evaluated(rtcontrol, folder):
    words = ("train", write_staircase(folder), "--lockstep", "--out", "run", *SMALL_LEARNER)
    assert "level high" in rtcontrol(*words, "--steps", 45).out
    assert rtcontrol(*words, "--steps", 90, "--resume").status == 0
    steps = logged("run")
    assert_levels_reached_the_simulator(steps)
    assert steps["top_level"][:7].tolist() == [0] * 6 + [1] and set(steps["top_level"][44:]) == {2}
    assert set(steps["level"][45:]) >= {1, 2} and summary("run")["level"] == "high"
    levels = scores(rtcontrol, "run", "--episodes", 8)["levels"]
    assert {name: [one["mean_return"], one["success_rate"]] for name, one in levels.items()} == {
        "low": [0, 1],
        "middle": [3, 1],
        "high": [6, 0],
        "top": [9, 0],
    }
    assert (
        "high: 0% of 3 succeeded"
        in rtcontrol("eval", "run", "--episodes", 3, "--set=curriculum.level=high").out
    )


def test_the_shipped_rover_finds_its_goal(rtcontrol):
    levels = scores(rtcontrol, "rover", "--episodes", 40)["levels"]
    assert levels["empty"]["success_rate"] >= 0.8 and levels["scattered"]["success_rate"] >= 0.8


@pytest.mark.parametrize("robot", ["support.environments:ChaseByCamera-v0", "pendulum-pixels"])
def test_a_camera_trains_resumes_and_exports(rtcontrol, robot, request):
    if robot == "pendulum-pixels":
        request.getfixturevalue("needs_opengl")
    changes = ("--set=episode_seconds=0.4", "--set=safety.blend_seconds=0")
    words = (
        "train",
        robot,
        "--lockstep",
        "--out",
        "run",
        *changes,
        *SMALL_LEARNER,
        "--set=algo.conv_channels=4",
    )
    assert rtcontrol(*words, "--steps", 40).status == 0
    assert rtcontrol(*words, "--steps", 60, "--resume").status == 0
    steps = logged("run")
    assert summary("run")["updates"] == 30 and len(np.unique(steps["frame"], axis=0)) > 10
    goes_on = ~steps["truncated"][:-1]
    assert (steps["next_frame"][:-1][goes_on] == steps["frame"][1:][goes_on]).all()
    expected = scores(rtcontrol, "run", "--episodes", 2)["returns"]
    assert rtcontrol("export", "run", "--out", "policy.pt").status == 0
    found = scores(rtcontrol, "policy.pt", "--robot", robot, *changes, "--episodes", 2)["returns"]
    assert found == pytest.approx(expected, rel=1e-3)


def test_the_pendulums_camera_shows_it_the_right_way_up(rtcontrol, needs_opengl):
    words = ("--lockstep", "--out", "run", "--steps", 1, "--set=observation.0.as=null")
    assert rtcontrol("train", "pendulum-pixels", *words).status == 0
    red, _, blue = logged("run")["frame"][0].reshape(3, 64, 64).astype(int)
    row, column = np.argwhere(red - blue > 40).mean(0)
    assert 50 < row < 60 and 30 < column < 34  # the orange bob, hanging


def test_without_opengl_it_says_what_to_install(rtcontrol, monkeypatch):
    monkeypatch.setattr(os, "environ", {key: value for key, value in os.environ.items() if "GL" not in key})
    monkeypatch.setattr(opengl, "_TRIAL", "import mujoco_without_{0}")
    result = rtcontrol("train", "pendulum-pixels", "--lockstep")
    assert (result.status, "apt install libosmesa6" in result.err) == (2, True)
