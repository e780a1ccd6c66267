"""`train --init-from` for the task that the other run learned."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.commands import SMALL_LEARNER, logged

from rtcontrol.catalog import robot_of_run
from rtcontrol.runs.folder import RunFolder

pytest.importorskip("torch")
import torch

from rtcontrol.learn.learner import Learner

SHORT = "--set=episode_seconds=0.4", "--set=safety.blend_seconds=0"


@pytest.fixture
def train(rtcontrol):
    def train(out, steps, *words):
        result = rtcontrol("train", "--lockstep", "--out", out, "--steps", steps, *SHORT, *words)
        assert result.status == 0, result.err
        return result.out

    return train


def tensors(run, part):
    state = load_file(f"{run}/checkpoints/latest.safetensors")
    return np.concatenate([state[name].ravel() for name in sorted(state) if name.startswith(part)])


@pytest.mark.parametrize(
    "algorithm",
    [
        "dcac",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("sac", "td3", "crossq", "history-sac")),
    ],
)
def test_the_policy_stays_as_it_was_while_the_critics_learn(train, algorithm):
    train("simulated", 80, "--algo", algorithm, *SMALL_LEARNER, "--set=algo.normalize_observations=true")
    said = train(
        "real", 60, "--init-from=simulated", "--set=latency_ms=10", "--set=algo.critic_first_steps=70"
    )
    assert "fine-tuning" in said
    for part in "networks/actor.", "networks/normalizer.":
        assert tensors("real", part) == pytest.approx(tensors("simulated", part), abs=1e-5)
    assert (tensors("real", "networks/critic.") != tensors("simulated", "networks/critic.")).any()
    assert tensors("real", "adam/critic.steps") > tensors("simulated", "adam/critic.steps")
    assert len(np.unique(logged("real")["action"][:10])) == 10  # random actions are held for five ticks

    shutil.move("simulated", "gone")
    train("real", 100, "--resume")
    assert tensors("real", "networks/actor.") != pytest.approx(tensors("gone", "networks/actor."), abs=1e-4)


def test_the_earlier_replay_is_half_of_a_batch_and_fades_out(train, folder):
    train("simulated", 60, "--algo=sac", *SMALL_LEARNER, "--set=algo.batch_size=1000", "--set=algo.warmup=58")
    train("real", 20, "--init-from=simulated", "--seed=1", "--set=algo.fade_steps=100")
    run = RunFolder(folder / "real")
    learner = Learner(run, robot_of_run(run, {}), "cpu", print)

    def earlier_share(steps):
        learner.trainer.at_step(steps)
        actions = learner.trainer.algorithm.sample().action.numpy()
        return 1 - np.isin(actions, logged("real")["action"]).mean()

    assert [earlier_share(steps) for steps in (0, 50)] == pytest.approx([0.5, 0.25], abs=0.05)
    assert earlier_share(100) == 0
    learner.close()


def test_a_run_without_its_summary_is_fine_tuned_with_less_noise(train, folder):
    train("simulated", 40, *SMALL_LEARNER)
    (folder / "simulated" / "summary.json").unlink()
    assert "fine-tuning" in train("real", 10, "--init-from=simulated")
    trainers = []
    for name in "simulated", "real":
        run = RunFolder(folder / name)
        learner = Learner(run, robot_of_run(run, {}), "cpu", print)
        trainers.append(learner.trainer)
        learner.close()
    before, after = (trainer.policy for trainer in trainers)
    x = torch.ones(1, *before.input_shapes["observation"])
    noise = torch.ones(1, 1)
    assert after(x, noise).item() == pytest.approx(before(x, 0.3 * noise).item(), abs=1e-5)
    assert after(x, noise).item() != pytest.approx(before(x, noise).item(), abs=1e-2)


def test_another_task_gets_a_free_actor_and_none_of_the_old_rewards(train, folder):
    train("simulated", 40, *SMALL_LEARNER)
    train("real", 10, "--init-from=simulated")
    (folder / "spin.py").write_text(
        "from rtcontrol import Task\nclass Spin(Task):\n"
        "    def reward(self, before, command, after):\n        return after['joints.velocity'][0]\n"
    )
    assert "learned another task" in train("other", 50, "--init-from=real", "--set=task=spin.py:Spin")
    assert not (folder / "other" / "earlier.journal").exists()
    assert tensors("other", "networks/actor.") != pytest.approx(tensors("real", "networks/actor."), abs=1e-3)
