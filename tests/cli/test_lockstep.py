import json
import shutil
import signal

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.commands import SMALL_LEARNER, logged, summary, wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rtcontrol.catalog import robot_of_run
from rtcontrol.learn import algorithms
from rtcontrol.learn.learner import Learner
from rtcontrol.learn.replay.intake import Intake
from rtcontrol.runs.folder import RunFolder


@pytest.fixture
def train(rtcontrol):
    def train(out, *words, steps=100, status=0):
        result = rtcontrol("train", "--lockstep", "--out", out, "--steps", steps, *SMALL_LEARNER, *words)
        assert result.status == status, result.err
        return result

    return train


def checkpoint(run):
    return {
        name: array.tolist() for name, array in load_file(f"{run}/checkpoints/latest.safetensors").items()
    }


@pytest.mark.parametrize("algorithm", sorted(set(algorithms.names()) - {"bc", "residual"}))
def test_train_repeat_resume_export_and_evaluate(rtcontrol, train, algorithm):
    words = ("--algo", algorithm, "--set=algo.normalize_observations=true", "--set=algo.updates_per_step=0.5")
    words += {"dqn": ("CartPole-v1",), "ppo": ("--set=algo.rollout_steps=20", "--set=algo.epochs=20")}.get(
        algorithm, ()
    )
    assert "rtcontrol eval one" in train("one", *words).out
    train("same", *words)
    train("other", *words, "--seed", 1)
    assert checkpoint("one") == checkpoint("same") != checkpoint("other")
    assert (
        summary("one").items()
        >= {"steps": 100, "received": 100, "updates": 35, "missed_deadlines": 0}.items()
    )
    assert set(summary("one")["latency_us"]) == {"p50", "p99", "max"}
    assert "loss/critic" in EventAccumulator("one/tensorboard").Reload().Tags()["scalars"]

    scores = json.loads(rtcontrol("eval", "one", "--episodes", 3, "--json").out)
    assert scores["mean_return"] == pytest.approx(np.mean(scores["returns"]))
    for file in ("policy.onnx", "policy.pt"):
        assert rtcontrol("export", "one", "--out", file).status == 0
        later = json.loads(rtcontrol("eval", file, "--episodes", 2, "--seed", 1, "--json").out)
        assert later["returns"] == pytest.approx(scores["returns"][1:], rel=1e-3)
    train("one", "--resume", steps=200)
    assert summary("one").items() >= {"steps": 200, "received": 200, "updates": 85}.items()


def test_a_task_of_ones_own(rtcontrol, train, folder):
    (folder / "mine").mkdir()
    (folder / "mine/robot.yaml").write_text(
        "extends: pendulum\ntask: reach.py:Reach\nsafety: {blend_seconds: 0}\n"
    )
    (folder / "mine/reach.py").write_text(
        "from rtcontrol import Task\n"
        "class Reach(Task):\n"
        "    def start_pose(self, rng): return {'hinge': 1.5}\n"
        "    def reward(self, before, command, after): return 2\n"
        "    def terminated(self, before, command, after): return after.joint('joints.position', 'hinge') < 1\n"
    )
    train("run", "mine/robot.yaml")
    steps = logged("run")
    assert set(steps["reward"]) == {2} and steps["terminated"].sum() >= 3
    assert steps["observation"][0, 1] == pytest.approx(np.sin(1.5))
    shutil.rmtree(folder / "mine")  # as on another computer
    assert rtcontrol("eval", "run").status == 0
    assert (
        "--robot" in rtcontrol("eval", "run/policy.onnx").err
    )  # it is not the built-in, though it has its name


@pytest.mark.parametrize(
    ("place", "words"),
    [("Observation", "unstable: value 0 of its observation is nan after 3 steps"), ("Reward", "is NaN")],
)
def test_a_nan_ends_the_run_and_is_never_recorded(train, place, words):
    result = train("run", f"support.environments:Nan{place}-v0", steps=40, status=1)
    assert words in result.err and "rtcontrol eval" not in result.out
    steps = logged("run")
    assert all(np.isfinite(steps[field]).all() for field in ("reward", "next_observation", "command"))
    assert steps["truncated"].tolist() == [False, True]


def test_an_evaluation_fails_when_its_task_does(rtcontrol, train):
    train("run", "support.environments:NanReward-v0", steps=2)
    result = rtcontrol("eval", "run", "--json")
    assert (result.status, result.out, "reward is NaN" in result.err) == (1, "", True)


def test_a_learner_that_diverges_says_so_and_keeps_its_last_good_policy(rtcontrol, train):
    runaway = "--set=algo.entropy=0.689", "--set=algo.first_alpha=1e9", "--set=algo.alpha_lr=1"
    result = train("run", *runaway, steps=300, status=1)
    assert "diverged" in result.err and "--resume" in result.err
    assert np.isfinite(logged("run")["command"]).all()
    assert rtcontrol("eval", "run", "--episodes", 1).status == 0


def test_a_learner_opened_again_goes_on_exactly_as_the_one_that_was_closed(train, folder):
    train("source", "--set", "algo.normalize_observations=true", steps=300)
    steps, description = logged("source"), robot_of_run(RunFolder(folder / "source"), {})
    session = next(
        iter(Learner(RunFolder(folder / "source"), description, "cpu", print).journal.sessions.values())
    )
    for name, stages in (("straight", [(0, 300)]), ("resumed", [(0, 140), (140, 300)])):
        run = RunFolder(folder / name)
        run.save(description, RunFolder(folder / "source").settings())
        for begin, end in stages:
            learner = Learner(run, description, "cpu", print)
            assert learner.open(session) == begin
            for first in range(begin, end, 20):
                learner.add(session.id, first, steps[first : first + 20].tobytes())
                learner.train()
            learner.close()
            run.unlock()
    assert checkpoint("straight") == checkpoint("resumed")


def test_resume_after_kill_9_with_a_damaged_checkpoint(rtcontrol, start, folder):
    command = start("train", "--lockstep", "--out", "run", "--steps", 10**6, *SMALL_LEARNER)
    wait_until(lambda: summary("run").get("updates", 0) > 50, "updates")
    assert "in use by another" in rtcontrol("train", "--resume", "--out", "run").err
    command.send(signal.SIGKILL)
    command.finish()
    before, latest = logged("run"), folder / "run/checkpoints/latest.safetensors"
    shutil.copy(latest, latest.with_stem("previous"))
    latest.write_bytes(latest.read_bytes()[:-8] + b"damaged!")

    result = rtcontrol("train", "--resume", "--out", "run", "--steps", len(before) + 50)
    assert result.status == 0 and "using previous.safetensors" in result.err
    assert summary("run")["received"] == summary("run")["steps"] == len(before) + 50
    assert logged("run")[: len(before)].tobytes() == before.tobytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--algo", "td3"), "--algo dcac"),
        (("--delay", 2), "does not fit"),
        (("--set", "algo.hidden=[8]"), "algo.hidden"),
    ],
)
def test_a_resume_cannot_change_what_the_steps_mean(train, words, message):
    train("run", steps=10)
    assert message in train("run", "--resume", *words, status=2).err
    assert train("run", "--resume", steps=20).status == 0


def test_init_from_takes_the_networks_and_acts_on_them_at_once(train):
    train("first", "--algo", "td3", steps=200)
    train("second", "--init-from", "first", "--set", "latency_ms=30", steps=20)
    networks = [
        {name: array for name, array in checkpoint(run).items() if name.startswith("networks/")}
        for run in ("first", "second")
    ]
    assert networks[0] == networks[1]
    assert (summary("second")["updates"], summary("second")["received"]) == (0, 20)
    assert len(np.unique(logged("second")["action"])) > 10  # a warm-up would hold one action for 25 steps


def test_replay_is_told_of_every_break(train):
    train("run", "--set", "safety.blend_seconds=0.04", "--set", "episode_seconds=0.1", steps=12)
    steps = logged("run").copy()
    steps["learnable"][7], steps["reward"][10] = False, np.nan
    intake = Intake(0.99)
    first, second = intake.take(steps[:4]), intake.take(steps[4:])
    follows = [*first[0].follows, *second[0].follows]  # of steps 2, 3, 4, 5, 6, 8, 9 and 11
    assert follows == [False, True, True, False, True, False, True, False]
    assert second[1][0] == pytest.approx(steps["reward"][:5].sum()) and second[2] == 1


def test_the_shipped_pendulum_policy_swings_up(rtcontrol):
    assert json.loads(rtcontrol("eval", "pendulum", "--json").out)["mean_return"] >= 170


def test_the_shipped_quadruped_walks(rtcontrol):
    assert json.loads(rtcontrol("eval", "quadruped", "--episodes=1", "--json").out)["mean_return"] >= 200


def test_playgrounds_go1_policy_walks(rtcontrol, go1):
    result = rtcontrol(
        "eval",
        go1 / "policy.onnx",
        "--robot",
        "go1",
        "--set",
        f"sim.scene={go1}/scene.xml",
        "--episodes",
        1,
        "--json",
    )
    assert json.loads(result.out)["mean_return"] >= 450


@pytest.mark.slow
@pytest.mark.parametrize(
    ("robot", "scale", "level"),
    [("Pendulum-v1", 1, -200), ("support.environments:PendulumTimes1000-v0", 1000, -300)],
)
@pytest.mark.parametrize("algorithm", ["sac", "rtac", "td3"])
def test_defaults_learn_gymnasiums_pendulum_under_delay_at_any_reward_scale(
    rtcontrol, algorithm, robot, scale, level
):
    words = ("--lockstep", "--delay", 1, "--algo", algorithm, "--steps", 20_000, "--out", "run")
    assert rtcontrol("train", robot, *words).status == 0
    score = json.loads(rtcontrol("eval", "run", "--episodes", 50, "--json").out)["mean_return"] / scale
    print(f"{algorithm} on {robot}: {score:.1f}")
    assert score > level
