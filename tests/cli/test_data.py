"""Recording, exporting and learning from data, from the command line."""

import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support.commands import SMALL_LEARNER, logged, summary
from support.environments import write_demonstrations

from rtcontrol.catalog import robot_of_run
from rtcontrol.learn.learner import Learner
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.runs.folder import RunFolder

minari = pytest.importorskip("minari")


@pytest.fixture
def succeeds(rtcontrol, folder, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder / "minari"))

    def succeeds(*words):
        result = rtcontrol(*words)
        assert result.status == 0, result.err
        return result.out

    return succeeds


def learner_of(path):
    run = RunFolder(path)
    return Learner(run, robot_of_run(run, {}), "cpu", print)


def test_a_policy_is_recorded_learned_from_offline_and_fine_tuned(succeeds, folder):
    assert "--demos demos" in succeeds(
        "record", "pendulum", "--policy", "pendulum", "--lockstep", "--episodes", 2, "--out", "demos"
    )
    scores = json.loads(succeeds("eval", "pendulum", "--episodes", 2, "--json"))
    assert logged("demos")["reward"].reshape(2, 250).sum(1) == pytest.approx(scores["returns"])

    succeeds(
        "learn",
        "pendulum",
        "--offline",
        "demos",
        "demos",
        "--updates",
        10,
        "--out",
        "offline",
        *SMALL_LEARNER,
    )
    assert RunFolder(folder / "offline").settings().algorithm == "diffusion-ql"
    shutil.move("demos", "moved")
    succeeds("learn", "--resume", "--out", "offline", "--updates", 25)
    assert (summary("offline")["received"], summary("offline")["updates"]) == (1000, 25)

    succeeds(
        "train", "--lockstep", "--init-from", "offline", "--demos", "moved", "--steps", 80, "--out", "online"
    )
    assert summary("online")["updates"] == 50 and summary("online")["received"] == 80
    assert len(learner_of(folder / "online").trainer.algorithm.demonstrations) == 500
    assert np.isfinite(json.loads(succeeds("eval", "online", "--episodes", 1, "--json"))["mean_return"])


@pytest.mark.slow
def test_demonstrations_switch_dqns_imitation_on_and_a_learners_journal_is_data_too(
    rtcontrol, succeeds, folder
):
    robot = "support.environments:KeyAndDoor-v0", "--delay=0"
    write_demonstrations("demos.npz", robot[0], 3)
    succeeds(
        "train", *robot, "--lockstep", "--demos", "demos.npz", "--steps", 50, "--out", "run", *SMALL_LEARNER
    )
    assert learner_of(folder / "run").trainer.algorithm.sample().examples.exists.all()
    shutil.rmtree(folder / "run/log")
    succeeds("learn", *robot, "--offline", "run", "--updates", 3, "--out", "again", *SMALL_LEARNER)
    assert summary("again")["received"] == 50
    succeeds(
        "train",
        *robot,
        "--lockstep",
        "--init-from",
        "again",
        "--demos",
        "run",
        "--steps",
        5,
        "--out",
        "tuned",
    )
    assert RunFolder(folder / "tuned").settings().algo["imitation_weight"] == 1

    journal = RunFolder(folder / "run").journal_file
    journal.write_bytes(journal.read_bytes()[:200] + b"\xff" + journal.read_bytes()[201:])
    result = rtcontrol("learn", *robot, "--offline", "run", "--updates", 3, "--out", "damaged")
    assert result.status == 0 and "received.journal is damaged" in result.err
    assert summary("damaged")["received"] == 49 and "(number 0)" in result.err


def test_a_clone_goes_on_by_value_whatever_algorithm_the_robot_file_is_for(succeeds, folder):
    (folder / "robot.yaml").write_text("extends: pendulum\nalgo: {name: sac, alpha: 0.2}\n")
    succeeds("record", "pendulum", "--policy", "pendulum", "--lockstep", "--episodes", 1, "--out", "demos")
    learn = "learn", "robot.yaml", "--offline", "demos", "--updates", 2
    succeeds(*learn, "--out", "clone", "--set=algo.eta=0", *SMALL_LEARNER)
    succeeds(*learn, "--out", "better", "--init-from", "clone", "--set=algo.eta=1", "--set=algo.candidates=3")
    assert learner_of(folder / "better").trainer.algorithm.actor.noise_size == 3 * 5


@pytest.mark.parametrize(
    "robot", ["pendulum", "support.environments:Panel-v0", "support.environments:ChaseByCamera-v0"]
)
def test_an_export_passes_through_minaris_loader_and_reads_back_the_same(succeeds, folder, robot):
    changes = ("--set=episode_seconds=0.2", "--set=safety.blend_seconds=0.04", "--set=algo.warmup=100")
    succeeds("train", robot, "--lockstep", "--steps", 30, "--out", "run", *changes)
    succeeds("export", "run", "--format", "minari", "--out", "minari/steps-v0")
    dataset, steps = minari.load_dataset("steps-v0"), logged("run")[2:]
    assert (dataset.total_episodes, dataset.total_steps, dataset.spec.dataset_name) == (3, 28, "steps")
    assert np.concatenate([episode.rewards for episode in dataset]).tolist() == steps["reward"].tolist()
    if robot == "pendulum":
        assert dataset[1].observations.tolist() == [
            *steps["observation"][8:18].tolist(),
            steps["next_observation"][17].tolist(),
        ]
        assert (
            dataset[1].actions.tolist() == (2 * steps["action"][8:18]).tolist()
            and dataset[1].actions[0] in dataset.action_space
        )
    blocks = read_dataset("steps-v0", robot_of_run(RunFolder(folder / "run"), {}), print)
    again = np.concatenate([records for _, records, _ in blocks])
    for field in (
        "observation",
        "action",
        "command",
        "reward",
        "next_observation",
        "truncated",
        "frame",
        "next_frame",
    ):
        np.testing.assert_allclose(again[field], steps[field], atol=1e-6, err_msg=field)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_from_minaris_own_collector_trains(succeeds):
    pytest.importorskip("jax", reason="Minari's collector needs it, and the bench extra brings it")
    env = minari.DataCollector(gymnasium.make("Pendulum-v1"))
    for seed in range(2):
        env.reset(seed=seed)
        while not env.step(env.action_space.sample())[3]:
            pass
    env.create_dataset("pendulum/random-v0")
    succeeds(
        "learn",
        "Pendulum-v1",
        "--delay=0",
        "--offline",
        "pendulum/random-v0",
        "--updates",
        20,
        "--out",
        "run",
        *SMALL_LEARNER,
    )
    assert (summary("run")["received"], summary("run")["updates"]) == (400, 20)


def test_an_export_counts_the_steps_that_it_leaves_out(rtcontrol):
    pytest.importorskip("minari")
    words = "--lockstep", "--steps=20", "--set=safety.blend_seconds=0.1", "--out=run"
    assert rtcontrol("train", *words, *SMALL_LEARNER).status == 0
    result = rtcontrol("export", "run", "--format=minari", "--out=it-v0")
    assert "wrote 15 steps" in result.out and "left out 5 of the steps" in result.err


def test_relative_steps_mean_what_they_did_in_the_demonstrations(succeeds, rtcontrol):
    keys = "relative=true", "scale=0.1", "pd={kp: 2, kd: 0.1}"
    train = "train", "pendulum", "--lockstep", "--steps=100", *(f"--set=action.{key}" for key in keys)
    succeeds(*train, "--set=action.relative_to=pose", "--out=demos", *SMALL_LEARNER)
    result = rtcontrol(*train, "--demos=demos", "--out=run", *SMALL_LEARNER)
    assert result.status == 0 and "count from the measured pose" in result.err
    assert robot_of_run(RunFolder(Path("run")), {}).robot.action.relative_to == "pose"
