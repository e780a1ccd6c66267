"""Discrete, mixed and lasting actions, from the command line in lockstep."""

import json
import shutil

import numpy as np
import pytest
import torch
from support.commands import SMALL_LEARNER, logged, summary

from rtcontrol.catalog import robot_of_run
from rtcontrol.learn.learner import Learner
from rtcontrol.runs.folder import RunFolder


def train(rtcontrol, robot, *words, steps):
    result = rtcontrol("train", robot, "--lockstep", "--out", "run", "--steps", steps, *words)
    assert (result.status, result.err) == (0, "")


def scores(rtcontrol, *words):
    return json.loads(rtcontrol("eval", *words, "--json").out)


@pytest.mark.parametrize(
    ("environment", "algorithm"),
    [
        *(("Boxes", name) for name in ("sac", "rtac", "td3", "ddpg", "ppo")),
        *(("Gears", name) for name in ("dqn", "sac", "ppo")),
        *(("Panel", name) for name in ("sac", "ppo")),
    ],
)
def test_nested_spaces_train_and_evaluate(rtcontrol, environment, algorithm):
    words = ("--algo", algorithm, *SMALL_LEARNER, *["--set=algo.rollout_steps=20"] * (algorithm == "ppo"))
    train(rtcontrol, f"support.environments:{environment}-v0", *words, steps=60)
    assert summary("run")["updates"] > 0
    assert len(np.unique(logged("run")["command"][:, 0])) > 1
    assert np.isfinite(scores(rtcontrol, "run", "--episodes", 1)["mean_return"])


def test_named_commands_are_all_that_is_sent_and_choose_dqn(rtcontrol, folder):
    (folder / "robot.yaml").write_text("extends: pendulum\naction: {choices: {left: -2, right: 1.5}}\n")
    train(rtcontrol, "robot.yaml", *SMALL_LEARNER, steps=200)
    assert RunFolder(folder / "run").settings().algorithm == "dqn"
    commands = logged("run")["command"][:, 0]
    assert (set(commands[:50]), set(commands[50:])) == ({0}, {-2, 1.5})


def test_a_task_that_times_its_actions_needs_a_limit(rtcontrol, folder):
    (folder / "skill.py").write_text(
        "import rtcontrol\nclass Push(rtcontrol.Task):\n"
        "    def action_done(self, target, ticks, now): return ticks >= (4 if target[0] > 0 else 2)\n"
    )
    words = ("--set=task=skill.py:Push", *SMALL_LEARNER, "--set=algo.warmup_hold_seconds=0")
    assert "add max_action_seconds" in rtcontrol("train", "--lockstep", *words).err
    train(rtcontrol, "pendulum", *words, "--set=max_action_seconds=1", steps=150)
    steps = logged("run")[:-4]
    last = np.flatnonzero(~steps["action_goes_on"])
    assert np.diff(last, prepend=-1).tolist() == np.where(steps["action"][last, 0] > 0, 4, 2).tolist()


@pytest.mark.parametrize(("environment", "reward"), [("Errands", 1), ("ErrandsWithPlainGamma", 3)])
def test_semi_mdp_sac_finds_the_choice_that_the_durations_make_best(rtcontrol, folder, environment, reward):
    changes = "hidden=[32,32] batch_size=64 warmup=300 gamma=0.9 tau=0.1 lr=3e-3 alpha=0.02 reward_scale=1"
    words = ("--delay=0", *(f"--set=algo.{change}" for change in changes.split()))
    train(rtcontrol, f"support.environments:{environment}-v0", *words, steps=1200)
    assert scores(rtcontrol, "run", "--episodes", 1)["mean_return"] == 20 * reward
    run = RunFolder(folder / "run")
    algorithm = Learner(run, robot_of_run(run, {}), "cpu", print).trainer.algorithm
    values = algorithm.popart.unnormalize(algorithm.critic(torch.ones(2, 1), torch.tensor([[-0.6], [0.6]])))
    exact = [10, 3 + 10 * 0.9**10] if reward == 1 else [1 + 0.9 * 30, 30]
    assert values.mean(0).tolist() == pytest.approx(exact, rel=0.05)


def test_a_duration_of_zero_is_named(rtcontrol):
    result = rtcontrol("train", "support.environments:ErrandsOfNoDuration-v0", "--lockstep", *SMALL_LEARNER)
    assert (result.status, 'info["duration"] is 0' in result.err) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "steps"), [("sac", 10_000), ("ppo", 20_000)])
def test_a_task_that_needs_both_parts_is_solved_and_its_exports_act_alike(rtcontrol, algorithm, steps):
    robot = "support.environments:Sorter-v0"
    train(rtcontrol, robot, "--algo", algorithm, "--delay=0", "--set=algo.hidden=[64,64]", steps=steps)
    expected = scores(rtcontrol, "run", "--episodes", 100)
    assert expected["mean_return"] > 17
    for file in ("policy.onnx", "policy.pt"):
        assert rtcontrol("export", "run", "--out", file).status == 0
        found = scores(rtcontrol, file, "--robot", robot, "--delay=0", "--episodes", 100)
        assert found["returns"] == pytest.approx(expected["returns"], abs=1e-3)


def test_ppo_drops_old_steps_after_a_resume_from_a_checkpoint_that_is_behind_them(rtcontrol, folder):
    train(
        rtcontrol,
        "CartPole-v1",
        "--algo=ppo",
        "--set=algo.rollout_steps=20",
        "--set=algo.batch_size=20",
        steps=200,
    )
    shutil.rmtree(folder / "run/checkpoints")
    assert rtcontrol("train", "--resume", "--out", "run", "--steps", 210).status == 0
    assert (summary("run")["updates"], summary("run")["dropped_steps"]) == (20, 160)
    assert np.diff(logged("run")["policy_version"]).min() >= 0
