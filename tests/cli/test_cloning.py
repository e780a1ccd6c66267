"""`bc`, and training that starts from a clone, from the command line."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.commands import logged, summary
from support.environments import write_demonstrations

from rtcontrol.catalog import find_robot, robot_of_run
from rtcontrol.cli.parser import build_parser, typed
from rtcontrol.cli.run_setup import prepare
from rtcontrol.control.step import Outcome, Session
from rtcontrol.learn.examples import ExampleChoice
from rtcontrol.learn.learner import Learner
from rtcontrol.runs.folder import RunFolder

DEMONSTRATOR = f"{Path(__file__).parents[2]}/examples/lift_demonstrator.py:lift"
SMALL = "--set=algo.hidden=[32,32]", "--set=algo.batch_size=32"


@pytest.fixture
def succeeds(rtcontrol, folder):
    def succeeds(*words):
        result = rtcontrol(*words)
        assert result.status == 0, result.err
        return result.out + result.err

    return succeeds


def record_lifts(succeeds, episodes):
    words = "--lockstep", f"--policy={DEMONSTRATOR}", f"--episodes={episodes}", "--seed=1000", "--out=demos"
    succeeds("record", "arm-lift", *words)


def settings(run):
    return RunFolder(Path(run)).settings()


def policy_of(path):
    run = RunFolder(Path(path))
    learner = Learner(run, robot_of_run(run, {}), "cpu", print)
    learner.close()
    return np.concatenate([weight.ravel() for weight in learner.trainer.policy_weights().values()])


def test_offline_picks_bc_for_a_gripper_and_training_starts_from_that_very_clone(succeeds, rtcontrol):
    record_lifts(succeeds, 2)
    told = succeeds("learn", "arm-lift", "--offline=demos", "--updates=40", "--out=clone", *SMALL)
    assert "learning with bc" in told and "have choices" in told and "cloning all 2 episodes" in told
    succeeds("export", "clone", "--out=clone.pt")

    train = "train", "arm-lift", "--lockstep", "--steps=10"
    succeeds(*train, "--demos=demos", "--out=direct", "--set=algo.clone_updates=40", *SMALL)
    shutil.rmtree("demos")
    succeeds(*train, "--init-from=clone", "--out=later")
    assert settings("direct").algorithm == settings("later").algorithm == "dcac"
    np.testing.assert_array_equal(policy_of("later"), policy_of("clone"))
    np.testing.assert_allclose(policy_of("direct"), policy_of("clone"), atol=1e-4)
    assert (summary("direct")["updates"], summary("later")["updates"]) == (40, 0)
    np.testing.assert_allclose(logged("direct")["action"], logged("later")["action"], atol=1e-3)

    for run, updates in ("direct", 60), ("later", 20):
        succeeds("train", "--resume", f"--out={run}", "--steps=20", "--set=algo.warmup=10")
        assert summary(run)["updates"] == updates and "loss/imitation" in summary(run)["metrics"]

    for words, reason in [
        (["--algo=bc"], "needs no robot"),
        (["--algo=ppo", "--init-from=clone"], "cannot start from a clone"),
    ]:
        refusal = rtcontrol(*train, *words)
        assert refusal.status == 2 and reason in refusal.err


def test_no_weights_go_out_until_the_clone_is_whole_and_none_are_random(succeeds):
    succeeds("record", "pendulum", "--policy=pendulum", "--lockstep", "--episodes=1", "--out=demos")
    succeeds("train", "--lockstep", "--steps=1", "--demos=demos", "--out=run", "--set=algo.clone_updates=4")
    shutil.rmtree("run/checkpoints")
    run = RunFolder(Path("run"))
    learner = Learner(run, robot_of_run(run, {}), "cpu", print)
    learner.train(seconds=0)
    assert learner.trainer.updates == 1 and learner.next_policy() is None
    learner.train()
    assert learner.trainer.updates == 4 and learner.next_policy().random_hold_steps == 0
    learner.close()


def test_a_robot_that_sees_is_held_to_its_clone_for_longer(folder):
    def chosen(robot):
        words = ["train", robot, "--demos=any", "--out=run"]
        return prepare(typed(build_parser().parse_args(words)), None, True)[2].algo

    seeing = chosen("support.environments:ChaseByCamera-v0")
    blind = chosen("support.environments:Chase-v0")
    assert seeing["imitate_successes"] and not blind["imitate_successes"]
    assert seeing["imitation_updates"] > blind["imitation_updates"]


def test_dqn_clones_too_and_does_not_begin_at_random(succeeds):
    robot = "support.environments:KeyAndDoor-v0", "--delay=0"
    write_demonstrations("demos.npz", robot[0], 20)
    succeeds("learn", *robot, "--offline=demos.npz", "--updates=2", "--out=clone", *SMALL)
    words = "--lockstep", "--steps=150", "--init-from=clone", "--out=run", "--set=algo.clone_updates=500"
    assert "clones the demonstrations again" in succeeds(
        "train", *robot, *words, *SMALL, "--set=algo.lr=3e-3"
    )
    assert settings("run").algorithm == "dqn" and logged("run")["reward"].sum() >= 4


@pytest.mark.parametrize(
    ("outcomes", "words"),
    [
        ([Outcome.SUCCESS, Outcome.NONE, Outcome.FAILURE], "the 1 of 3 episodes that succeeded"),
        ([Outcome.CUT, Outcome.NONE, Outcome.FAILURE], "the 2 of 3 episodes that did not fail"),
        ([Outcome.FAILURE, Outcome.DISCARD, Outcome.FAILURE], None),
    ],
)
def test_successes_are_cloned_or_else_all_but_failures(outcomes, words):
    session = Session.begin(find_robot("pendulum", {}), 1, "data")
    records = np.zeros(6, session.dtype)
    records["learnable"] = True
    records["episode"] = np.arange(6) // 2
    records["outcome"][1::2] = outcomes
    choice = ExampleChoice([(session, records[:3]), (session, records[3:])])
    assert (str(choice) if choice else None) == words


def test_episodes_that_ran_out_of_time_are_left_out_of_the_clone(succeeds):
    short = "--set=episode_seconds=2.1"
    words = "--lockstep", f"--policy={DEMONSTRATOR}", "--episodes=6", "--seed=1000", "--out=demos"
    succeeds("record", "arm-lift", *words, short)
    steps = logged("demos")
    successes = steps["episode"][steps["outcome"] == Outcome.SUCCESS]
    assert 0 < len(successes) < 6
    succeeds("learn", "arm-lift", "--offline=demos", "--updates=1", "--out=clone", *SMALL)
    run = RunFolder(Path("clone"))
    learner = Learner(run, robot_of_run(run, {}), "cpu", print)
    learner.close()
    assert len(learner.trainer.memory) == (np.isin(steps["episode"], successes) & steps["learnable"]).sum()


@pytest.mark.slow
def test_the_arm_lifts_the_cube_as_a_clone_and_after_training(succeeds):
    record_lifts(succeeds, 20)
    succeeds("learn", "arm-lift", "--offline=demos", "--algo=bc", "--out=clone")
    succeeds("train", "arm-lift", "--lockstep", "--demos=demos", "--steps=2000", "--out=run")
    for run in "clone", "run":
        out = succeeds("eval", run, "--episodes=30", "--json")
        assert json.loads(out)["success_rate"] >= 0.8
