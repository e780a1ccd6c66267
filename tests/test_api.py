"""The public Python API."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import rtcontrol as api

check_env = pytest.importorskip("gymnasium.utils.env_checker").check_env


@pytest.mark.filterwarnings("error", "ignore:.*not having a spec", "ignore:.*alternative render modes")
@pytest.mark.parametrize(
    ("robot", "settings"),
    [
        ("pendulum", {"delay": 0}),
        (
            "quadruped",
            {
                "sim.noise.joints.position": 0.01,
                "sim.randomize.mass": (0.8, 1.2),
                "sim.dropped_readings.joints": 0.1,
            },
        ),
        ("rover", {}),
        ("CartPole-v1", {}),
        ("support.environments:Sorter-v0", {}),
        ("support.environments:ChaseByCamera-v0", {}),
    ],
)
def test_the_environment_passes_gymnasiums_checker(robot, settings):
    with api.make_env(robot, settings=settings) as env:
        check_env(env)


def test_an_episode_of_the_environment_is_that_of_eval(rtcontrol):
    policy, total, steps = api.load_policy("pendulum"), 0.0, 0
    with api.make_env("pendulum") as env:
        observation, ended = env.reset(seed=3)[0], False
        while not ended:
            observation, reward, terminated, ended, _ = env.step(policy(observation))
            total, steps = total + reward, steps + 1
        with pytest.raises(Exception, match="call reset"):
            env.step([0])
    printed = json.loads(rtcontrol("eval", "pendulum", "--seed=3", "--episodes=1", "--json").out)["returns"]
    assert (steps, terminated) == (250, False)
    assert [total] == printed == api.evaluate("pendulum", episodes=1, seed=3)


def test_a_lasting_action_is_one_step_and_a_fault_truncates():
    with api.make_env("pendulum", settings={"max_action_seconds": 0.1, "safety.hard.speed": 1.5}) as env:
        env.reset(seed=0)
        assert env.step([1])[4]["duration"] == 5
        *_, truncated, info = env.step([1])
        assert truncated and "safety.hard" in info["fault"] and info["is_success"] is False


def test_train_returns_a_run_whose_policy_acts_in_the_environments_spaces(folder):
    robot, settings = (
        "support.environments:Sorter-v0",
        {"algo.hidden": (8, 8), "algo.warmup": 20, "name": "a: b"},
    )
    run = api.train(robot, steps=40, lockstep=True, settings=settings)
    assert json.loads((run / "summary.json").read_text())["updates"] == 20
    with api.make_env(robot) as env:
        assert api.load_policy(run)(env.reset(seed=0)[0]) in env.action_space


def test_mistakes_raise_a_user_error(folder):
    for mistake, words in [
        (lambda: api.train("pendlum"), "^unknown robot 'pendlum'"),
        (lambda: api.load_policy("pendulum")(np.zeros(3)), r"needs the shapes .*\(4,\)"),
        (lambda: api.make_env("pendulum", settings={"dely": 2}), "Did you mean 'delay'"),
        (lambda: api.evaluate("pendulum", seed=-1), "seed: expected a whole number of 0 or more"),
        (lambda: api.evaluate("pendulum", settings={"algo.lr": 1}), "no learner runs here"),
    ]:
        with pytest.raises(api.UserError, match=words):
            mistake()


@pytest.mark.parametrize(
    ("robot", "actions"),
    [("CartPole-v1", [-1, 2, 0.5, [0, 1], "left"]), ("pendulum", [[np.nan], [0, 0], None])],
)
def test_an_action_outside_the_space_is_refused_and_the_episode_goes_on(robot, actions):
    with api.make_env(robot) as env:
        env.reset(seed=0)
        for action in actions:
            with pytest.raises(api.UserError, match="is not in"):
                env.step(action)
        assert env.step(env.action_space.sample())[4]["duration"] == 1


def test_the_manual_lists_the_whole_api():
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text()
    assert set(re.findall(r"^\| `(\w+)", page.split("\n## ")[1], re.MULTILINE)) == set(api.__all__)
    assert all(getattr(api, name) for name in api.__all__) and set(api.__all__) <= set(dir(api))
