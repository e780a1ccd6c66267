"""DCAC against RTAC, against its equation, and against a task whose values are known."""

import dataclasses

import numpy as np
import pytest
import torch
from learn.reference import Weights, assert_close
from learn.support import empty_trainer, trained
from support.robots import two_joints

from rtcontrol.config.spaces import ActionCopy, Spaces
from rtcontrol.learn.algorithms import configure
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.stretches import stretches

PLAIN = {"layer_norm": False, "normalize_observations": False, "policy_delay": 1, "n_step": 1}
PLAIN |= {"batch_norm": False, "unit_weights": False, "early_share": 0}
GAMMA, DELAY = 0.5, 3
# x is (s, the newest action, the one before, the one that is sent now). s′ = s/2 + the sent one, and r = s.
LEAKY = Spaces(4, 1, DELAY, 50.0, tuple(ActionCopy(1 + age, (1.0,), age=age) for age in range(DELAY)))


def leaky_steps(count=2000, episode=50, low=-1.0, high=1.0):
    """Every second episode ends with `terminated`."""
    random, rows = np.random.default_rng(0), []
    for index in range(count):
        x = np.zeros(4) if index % episode == 0 else rows[-1][3]
        action = random.uniform(low, high)
        rows.append((x, [action], x[0], np.array([x[0] / 2 + x[3], action, x[1], x[2]])))
    index = np.arange(count)
    columns = (np.array(column, np.float32) for column in zip(*rows, strict=True))
    return Transitions.plain(*columns, index % (2 * episode) == 2 * episode - 1, index % episode > 0)


def test_at_one_step_it_equals_rtac():
    rtac = trained("rtac", 20, alpha=0.7, reward_scale=3)
    dcac = trained("dcac", 0, alpha=0.7, reward_scale=3, **PLAIN)
    dcac.load_networks(rtac.state())
    reports = []
    for algorithm in (rtac.algorithm, dcac.algorithm):
        algorithm.generator.manual_seed(0)
        reports.append(algorithm.update(algorithm.sample(), 0))
    for name in ("value/target", "loss/actor", "loss/critic"):
        torch.testing.assert_close(reports[1][name], reports[0][name])
    # rtac's one optimiser weighs its two losses, which Adam's scaling undoes.
    torch.testing.assert_close(0.2 * dcac.algorithm.actor.gradients, rtac.algorithm.actor.gradients)
    torch.testing.assert_close(0.8 * dcac.algorithm.critic.gradients, rtac.algorithm.critic.gradients)


def test_its_target_is_unbiased_where_a_naive_n_step_return_is_not():
    settings = PLAIN | {"alpha": 0, "reward_scale": 1, "popart": False, "batch_size": 20_000, "gamma": GAMMA}
    trainer = empty_trainer("dcac", spaces=LEAKY, **settings)
    steps = leaky_steps(low=-1, high=0)
    trainer.add(0, steps._replace(terminated=steps.terminated & False))
    algorithm = trainer.algorithm
    head = algorithm.actor.mlp.layers[-1]
    head.weight.data.zero_()
    head.bias.data[:] = torch.tensor([0.6, -1.0])  # a policy that is far from the one that took the steps
    z = torch.linspace(-8, 8, 4001)
    mean_action = ((0.6 + np.exp(-1) * z).tanh() * (-z * z / 2).softmax(0)).sum()

    def exact(x):
        """A unit that reaches s in k steps is worth γᵏ/(1 − γ/2)."""
        worth = GAMMA ** torch.tensor([0.0, 3, 2, 1])
        return (x @ worth + mean_action * GAMMA**4 / (1 - GAMMA)) / (1 - GAMMA / 2)

    algorithm.critic_target.forward = lambda x: exact(x).expand(2, -1)
    batch = algorithm.sample()
    assert algorithm.redrawn_steps == DELAY
    errors = algorithm.update(batch, 0)["value/target"] - exact(batch.observation)
    naive = algorithm.memory.sample(20_000, DELAY, algorithm.generator)
    naive_errors = naive.reward + naive.discount * exact(naive.next_observation) - exact(naive.observation)
    standard_error = errors.std() / 20_000**0.5
    assert 0 < standard_error < 2e-4 and abs(errors.mean()) < 4 * standard_error
    assert naive_errors.mean() < -0.1


@pytest.mark.parametrize("n_step", [1, 3])
def test_the_target_and_the_actors_gradient_follow_the_equation_up_to_a_break(n_step):
    steps, options = leaky_steps(60, episode=6), PLAIN | {"alpha": 0.7, "reward_scale": 3, "n_step": n_step}
    trainer = trained("dcac", 20, steps, spaces=LEAKY, batch_size=60, **options)
    algorithm, before, noise = trainer.algorithm, Weights(trainer), []
    draw = algorithm.noise
    algorithm.noise = lambda: noise.append(draw()) or noise[-1]
    report = algorithm.update(stretches(algorithm.memory, torch.arange(60), n_step - 1, DELAY), 0)

    targets, objectives = [], []
    for row in range(60):
        last = row // 6 * 6 + 5
        start = min(row + n_step - 1, last)
        end = min(start + DELAY - 1, last)
        total = sum(GAMMA ** (i - row) * 3 * float(steps.reward[i]) for i in range(row, end + 1))
        x, entropy = torch.tensor(steps.observation[start : start + 1]).double(), 0
        for i in range(start, end + 1):
            action, log_prob = before.gaussian(x, noise[i - start][row : row + 1])
            entropy = entropy - GAMMA ** (i - row) * 0.7 * log_prob
            x = torch.cat((torch.tensor(steps.next_observation[i : i + 1, :1]), action, x[:, 1:3]), dim=1)
        discount = GAMMA ** (end + 1 - row) * (not steps.terminated[end])
        targets.append(total + entropy + discount * before.values("critic_target", x).amin(0))
        objectives.append(entropy + discount * before.values("critic", x).amin(0))
    assert_close(report["value/target"], torch.cat(targets))
    loss = -torch.cat(objectives).mean() / Weights(trainer).sigma
    assert_close(algorithm.actor.gradients, before.gradient(loss, "actor"))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 2),
        ({"latency_ms": [0, 100]}, 2),  # the true delays, which no robot reports, play no part
        ({"latency_ms": [45, 100]}, 4),
        ({"latency_ms": 45, "safety.slew": 10}, 2),
        ({"latency_ms": 45, "action.smoothing_seconds": 0.1}, 2),
        ({"latency_ms": 45, "task": "mine.py:Reach"}, 2),
        ({"latency_ms": 45, "task": "mine.py:Reach", "reward_reads_command": False}, 4),
        ({"action_history": 1}, 1),
        ({"delay": 20}, 8),
    ],
)
def test_it_redraws_only_the_steps_that_a_new_action_cannot_have_reached(changes, expected):
    spaces = two_joints({"delay": 2} | changes).spaces
    assert empty_trainer("dcac", spaces=spaces).algorithm.redrawn_steps == expected


def test_a_queue_of_past_actions_weighs_as_much_as_one_sensor_value():
    steps = leaky_steps()
    normalizer = trained("dcac", 30, steps, spaces=LEAKY, early_share=0).algorithm.normalizer
    x = normalizer(torch.from_numpy(steps.observation))
    assert (x[:, 0].var().item(), x[:, 1:].var(0).sum().item()) == pytest.approx((1, 1), abs=0.1)


def test_the_critics_hidden_weights_stay_at_length_one():
    *hidden, _ = trained("dcac", 20).algorithm.critic.mlp.layers
    for layer in hidden:
        torch.testing.assert_close(layer.weight.norm(dim=-1), torch.ones(2, 32))


def test_its_defaults_follow_the_robots_rate_and_the_size_but_never_replace_a_stated_value():
    fast, slow = (configure("dcac", {}, dataclasses.replace(LEAKY, rate_hz=rate)) for rate in (50, 20))
    assert (fast.gamma, fast.n_step, slow.gamma, slow.n_step) == (0.99, 4, 0.98, 2)
    large = configure("dcac", {"size": "large", "hidden": [32]}, LEAKY)
    assert (large.hidden, large.critic_hidden) == ([32], [512] * 4)
    assert (large.lr, large.settle_steps) == (3e-4, 4000)
    assert (fast.warmup_episodes, configure("dcac", {"warmup": 50}, LEAKY).warmup_episodes) == (3, 0)
    assert (fast.settle_steps, configure("dcac", {"lr": 1e-3}, LEAKY).settle_steps) == (4000, None)


@pytest.mark.parametrize(("steps", "share"), [(0, 1), (100, 1), (400, 0.5), (1600, 0.25), (10**6, 0.25)])
def test_the_learning_rate_settles_with_the_root_of_the_steps(steps, share):
    trainer = trained("dcac", 0, lr=0.01, settle_steps=100, unit_weights=False, popart=False)
    trainer.at_step(steps)
    first_layer = next(trainer.algorithm.critic.parameters())
    before = first_layer.detach().clone()
    trainer.update()
    # Adam's first step moves each weight by the learning rate.
    assert (first_layer - before).abs().max().item() == pytest.approx(0.01 * share, rel=0.01)
