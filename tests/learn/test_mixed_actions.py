"""Actions with continuous and discrete parts."""

import math

import numpy as np
import onnxruntime
import pytest
import torch
from learn.reference import Update, assert_close
from learn.support import MIXED, random_steps, train, trained
from torch.distributions import Categorical, Normal

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", ["sac", "ppo"])
def test_every_part_is_learned_and_exported(name):
    trainer = train(trained(name, 0, random_steps(2000, 0, 4, MIXED), spaces=MIXED, decay_steps=300), 900, 4)
    for step in range(300):  # at a constant rate the policy would wander about the goal
        trainer.at_step(step)
        train(trainer, 1, 4)
    x = torch.from_numpy(random_steps(200, 1, spaces=MIXED).observation)
    action = trainer.torchscript()(x)
    assert (action[:, 0] - x[:, 0]).abs().mean() < 0.15
    assert (action[:, 1:] == x[:, 1:6]).float().mean() > 0.98
    assert trainer.warnings() == []
    session, noise = onnxruntime.InferenceSession(trainer.policy_graph()), 3 * torch.randn(200, 6)
    with torch.no_grad():
        noisy = trainer.policy(x, noise)
    for row in range(50):
        for draw, expected in ((0 * noise, action), (noise, noisy)):
            inputs = {"observation": x[row, None].numpy(), "noise": draw[row, None].numpy()}
            found = session.run(["action"], inputs | trainer.policy_weights())[0][0]
            np.testing.assert_allclose(found, expected[row], atol=1e-5)


@pytest.mark.parametrize("name", ["sac", "ppo"])
def test_choices_are_drawn_as_their_probabilities_say(name):
    actor = trained(name, 0, spaces=MIXED).algorithm.actor
    last = actor.mlp.layers[-1]
    last.weight.data.zero_()
    last.bias.data[-5:] = torch.tensor([0.9, 0.1, 0.2, 0.5, 0.3]).log()
    x, noise = torch.zeros(40_000, 12), torch.randn(40_000, 6, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        assert actor(x, noise)[:, 1:].mean(0).tolist() == pytest.approx([0.9, 0.1, 0.2, 0.5, 0.3], abs=0.01)
        assert actor(x[:1], 0 * noise[:1])[0, 1:].tolist() == [1, 0, 0, 1, 0]


def drawn(weights, x, noise):
    """The action, straight through a Gumbel-softmax, and each part's term of log π."""
    mean, log_std, *logits = weights.mlp("actor", x).split([1, 1, 2, 3], dim=1)
    z = mean + log_std.exp() * noise[:, :1]
    parts, terms = [z.tanh()], [(Normal(mean, log_std.exp()).log_prob(z) - (1 - z.tanh() ** 2).log())[:, 0]]
    for one, normal in zip(logits, noise[:, 1:].double().split([2, 3], dim=1), strict=True):
        soft = (one - (-Normal(0, 1).cdf(normal).log()).log()).softmax(1)
        parts.append((soft == soft.amax(1, keepdim=True)) + soft - soft.detach())
        terms.append(-Categorical(logits=one).entropy())
    return torch.cat(parts, dim=1), torch.stack(terms, dim=1)


def test_sac_gives_its_critics_one_hots_and_each_part_its_own_temperature():
    u = Update("sac", spaces=MIXED, reward_scale=3)
    alpha = u.before.tensors["temperature.log_alpha"].detach().exp()
    next_a, next_terms = drawn(u.before, u.next_x, u.noise[0])
    assert_close(
        u.y,
        3 * u.r
        + u.discount * (u.before.values("critic_target", u.next_x, next_a).amin(0) - next_terms @ alpha),
    )
    a, terms = drawn(u.before, u.x, u.noise[1])
    q = u.after.values("critic", u.x, torch.cat((a[:, :1], a[:, 1:].detach()), dim=1)).amin(0)
    for first, count in ((1, 2), (3, 3)):  # the slope by each choice is that choice's own value
        for place in range(first, first + count):
            other = a.detach().clone()
            other[:, first : first + count] = 0
            other[:, place] = 1
            q = q + (a - a.detach())[:, place] * u.after.values("critic", u.x, other).amin(0).detach()
    loss = ((terms @ alpha - q) / u.after.sigma).mean()
    loss += sum(
        1e-3 * logits.square().mean() for logits in u.before.mlp("actor", u.x)[:, 2:].split([2, 3], dim=1)
    )
    assert_close(u.algorithm.actor.gradients, u.before.gradient(loss, "actor"))
    targets = torch.tensor([-1, 0.3 * math.log(2), 0.3 * math.log(3)])
    assert_close(u.algorithm.temperature.gradients, -terms.mean(0) - targets)
