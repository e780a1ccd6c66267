"""PPO against its equations, and which steps it learns from."""

import numpy as np
import onnxruntime
import pytest
import torch
from learn.reference import Weights, assert_close
from learn.support import MIXED, SPACES, empty_trainer, random_steps, train, trained
from torch.distributions import Categorical, Normal

from rtcontrol.errors import UserError
from rtcontrol.learn.report import summarize


def distributions(weights, x):
    mean, first, second = weights.mlp("actor", x.double()).split([1, 2, 3], dim=1)
    gaussian = Normal(mean[:, 0], weights.tensors["actor.log_std"].exp())
    return gaussian, Categorical(logits=first), Categorical(logits=second)


def log_prob(parts, draw):
    values = draw[:, 0].double(), draw[:, 1:3].argmax(1), draw[:, 3:6].argmax(1)
    return sum(part.log_prob(value) for part, value in zip(parts, values, strict=True))


def test_the_loss_clips_the_ratio_to_the_recorded_probability_and_rewards_entropy():
    trainer = trained("ppo", 20, spaces=MIXED, entropy_weight=0.3, max_gradient_norm=None, popart=False)
    batch, before = trainer.algorithm.sample(), Weights(trainer)
    metrics = summarize(trainer.algorithm.update(batch, 0))
    parts = distributions(before, batch.observation)
    ratio = (log_prob(parts, batch.draw) - batch.log_prob).exp()
    assert ratio.min() < 0.8 and ratio.max() > 1.2
    objective = torch.minimum(ratio * batch.advantage, ratio.clamp(0.8, 1.2) * batch.advantage).mean()
    entropy = sum(part.entropy() for part in parts).mean()
    value_loss = (before.values("critic", batch.observation.double())[0] - batch.value_target).square().mean()
    assert_close(metrics["loss/actor"], -objective)
    gradients = {
        name: before.gradient(-objective - 0.3 * entropy + 0.5 * value_loss, name)
        for name in ("actor", "critic")
    }
    assert_close(trainer.algorithm.actor.gradients, gradients["actor"])
    assert_close(trainer.algorithm.critic.gradients, gradients["critic"])


def test_the_graph_gives_the_draw_before_tanh_and_its_probability():
    trainer = trained("ppo", 30, spaces=MIXED, initial_std=20)
    session = onnxruntime.InferenceSession(trainer.policy_graph())
    x, noise = torch.randn(50, 12), torch.randn(50, 6)
    results = [
        session.run(
            ["action", "extras"],
            {"observation": one[None].numpy(), "noise": draw[None].numpy()} | trainer.policy_weights(),
        )
        for one, draw in zip(x, noise, strict=True)
    ]
    action, extras = (torch.from_numpy(np.concatenate(column)) for column in zip(*results, strict=True))
    assert (action[:, 0].abs() == 1).any()  # where the action alone would not give the draw back
    torch.testing.assert_close(action, torch.cat([extras[:, :1].tanh(), extras[:, 1:6]], dim=1))
    assert_close(extras[:, 6], log_prob(distributions(Weights(trainer), x), extras))


def test_advantages_follow_each_robot_and_stop_at_breaks():
    trainer = empty_trainer("ppo", rollout_steps=60, batch_size=60, epochs=1, gae_lambda=0.8, reward_scale=2)
    robots = [random_steps(30, seed)._replace(periods=1.0 + np.arange(30) % 3) for seed in (0, 1)]
    weights, expected = Weights(trainer), {}
    for start in range(0, 30, 3):
        for stream, steps in enumerate(robots):
            trainer.add(stream, steps.rows(slice(start, start + 3)))
    for steps in robots:
        value, next_value = (
            weights.values("critic", torch.tensor(x).double())[0].tolist()
            for x in (steps.observation, steps.next_observation)
        )
        later = 0.0
        for t in reversed(range(30)):
            discount = 0.5 ** steps.periods[t] * (not steps.terminated[t])
            later = (
                2 * steps.reward[t]
                + discount * next_value[t]
                - value[t]
                + (t % 10 < 9) * 0.8 * discount * later
            )
            expected[steps.action[t, 0].item()] = later, later + value[t]
    trainer.memory.prepare(0)
    batch = trainer.algorithm.sample()
    advantage, target = torch.tensor([expected.pop(key) for key in batch.action[:, 0].tolist()]).T
    assert not expected
    assert_close(batch.value_target, target.double())
    assert_close(batch.advantage, ((advantage - advantage.mean()) / advantage.std(correction=0)).double())


@pytest.mark.parametrize(("lag", "dropped"), [(0, [0, 30, 90]), (1, [0, 0, 30]), (2, [0, 0, 0])])
def test_steps_of_old_weights_are_dropped_and_counted(lag, dropped):
    trainer, found = empty_trainer("ppo", max_policy_lag=lag), []

    def add(count, version):
        trainer.add(0, random_steps(count)._replace(policy_version=np.full(count, version)))

    for version in (10, 20, 30):  # each goes out after one more round
        trainer.memory.published(version)
        for older in range(10, version, 10):
            add(30, older)
        found.append(trainer.memory.status()["dropped_steps"])
        while not trainer.memory.updates_ready():
            add(10, version)
        train(trainer, trainer.memory.updates_ready())
    assert found == dropped


def test_steps_without_a_recorded_probability_are_not_learned():
    trainer, steps = empty_trainer("ppo"), random_steps()
    trainer.add(0, steps._replace(extras=steps.extras * np.nan))
    assert trainer.memory.updates_ready() == 0


def test_an_extra_loss_shapes_the_policy(folder):
    (folder / "mine.py").write_text(
        "def lean(policy, batch):\n    return (policy(batch.observation) - 0.9).square().mean()\n"
        "def many(policy, batch):\n    return policy(batch.observation)\n"
        "def broken(policy, batch):\n    return batch.speed\n"
    )
    trainer = trained("ppo", 100, extra_loss="mine.py:lean", extra_loss_weight=100)
    assert trainer.torchscript()(torch.tensor(random_steps().observation)).mean() > 0.8
    assert trainer.metrics()["loss/extra"] < 0.02 and trainer.warnings() == []
    for name, words in [
        ("mine.py:many", r"one number, not one of shape \(64, 2\)"),
        ("mine.py:broken", "mine.py, line 6"),
        ("mine.py:leen", "Did you mean 'lean'"),
        ("gone.py:lean", "there is no file"),
        ("lean", "as in my_loss.py:smoothness"),
    ]:
        with pytest.raises(UserError, match=words):
            empty_trainer("ppo", spaces=SPACES, extra_loss=name)
