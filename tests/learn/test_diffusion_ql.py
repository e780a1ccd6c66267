"""The diffusion policy, its ensemble, and demonstrations in a batch."""

import numpy as np
import pytest
import torch
from learn.support import SPACES, TWO_CHOICES, empty_trainer, random_steps, steps_for, train, trained
from torch.testing import assert_close

from rtcontrol.control.step import Outcome
from rtcontrol.learn.algorithms import names
from rtcontrol.learn.algorithms.diffusion_ql import alignment, pull
from rtcontrol.learn.report import summarize


def two_modes():
    """Half of the actions are near (0.6, 0.6), and earn 1. The others are near (−0.6, −0.6), and earn 0.2."""
    steps, random = random_steps(2000), np.random.default_rng(0)
    sides = random.choice([-1, 1], (2000, 1))
    action = (0.6 * sides + random.normal(0, 0.03, (2000, 2))).astype(np.float32)
    reward = (0.6 + 0.4 * sides[:, 0]).astype(np.float32)
    return steps._replace(
        observation=0 * steps.observation, action=action, reward=reward, terminated=reward > 0
    )


def shares_near_the_modes(actions):
    return [((actions - centre).norm(dim=1) < 0.25).float().mean().item() for centre in (-0.6, 0.6)]


def draws(trainer, scale=1):
    noise = torch.randn(500, trainer.algorithm.actor.noise_size, generator=torch.Generator().manual_seed(0))
    return trainer.policy(torch.zeros(500, 4), scale * noise).detach()


@pytest.mark.slow
def test_cloning_keeps_both_modes_where_a_gaussian_averages_them():
    trainer = trained("diffusion-ql", 1200, two_modes(), eta=0, critics=1, hidden=[64, 64])
    assert min(shares_near_the_modes(draws(trainer))) > 0.25  # five steps leave some draws between them
    logged = torch.from_numpy(two_modes().action)
    likeliest = torch.distributions.Normal(logged.mean(0), logged.std(0))
    assert likeliest.mean.abs().max() < 0.05 and max(shares_near_the_modes(likeliest.sample((500,)))) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("candidates", [1, 20])
def test_with_q_learning_it_takes_the_better_mode(candidates):
    trainer = trained("diffusion-ql", 1600, two_modes(), candidates=candidates, hidden=[64, 64])
    assert (draws(trainer).amin(1) > 0.3).float().mean() > 0.9 and draws(trainer, scale=0).min() > 0.3


def test_the_alignment_is_that_of_the_critics_gradients():
    critic = trained("diffusion-ql", 3, critics=4).algorithm.critic
    x, action = torch.randn(16, 4), torch.randn(16, 2).requires_grad_()
    values = torch.cat((x, action), dim=1)
    for index, layer in enumerate(critic.mlp.layers):
        values = (values.relu() if index else values) @ layer.weight.mT + layer.bias.unsqueeze(1)
    gradients = [torch.autograd.grad(one.sum(), action, create_graph=True)[0] for one in values]
    units = [one / (one.square().sum(1, keepdim=True) + 1e-10).sqrt() for one in gradients]
    expected = sum((one * other).sum(1) for one in units for other in units if one is not other).mean() / 3
    found, weights = alignment(critic, x, action.detach()), [layer.weight for layer in critic.mlp.layers]
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert_close(*(torch.autograd.grad(loss, weights) for loss in (found, expected)), atol=1e-4, rtol=1e-4)


def test_the_pull_follows_the_critics_as_far_as_they_agree_and_has_no_unit():
    critic = trained("diffusion-ql", 3, critics=2).algorithm.critic
    x, action = torch.randn(16, 4), torch.randn(16, 2).requires_grad_()
    for parameter in critic.parameters():
        parameter.data[1] = parameter.data[0]
    (slope,) = torch.autograd.grad(critic.lowest_frozen(x, action).sum(), action)
    in_agreement = slope / slope.square().sum(1).mean().sqrt()
    assert_close(pull(critic, x, action), in_agreement)

    output = critic.mlp.layers[-1]
    output.weight.data.mul_(1000)
    output.bias.data.add_(1000)
    assert_close(pull(critic, x, action), in_agreement)
    output.weight.data[1] = 0
    assert_close(pull(critic, x, action), in_agreement / 8**0.5)
    output.weight.data[1] = -output.weight.data[0]
    assert pull(critic, x, action).abs().max() < 1e-6


def test_the_diversity_term_lowers_the_alignment():
    steps = random_steps()
    x, action = torch.from_numpy(steps.observation), torch.from_numpy(steps.action)
    with_it, without = (
        alignment(trained("diffusion-ql", 200, diversity=weight, popart=False).algorithm.critic, x, action)
        for weight in (30, 0)
    )
    assert with_it < without - 1


@pytest.mark.parametrize("options", [{"critics": 1}, {"diversity": 0}, {"eta": 0}, {"target_draws": 3}])
def test_edge_settings_learn_from_rewards_of_zero(options):
    trainer = trained("diffusion-ql", 0, random_steps(reward_scale=0), popart=False, **options)
    trainer.algorithm.critic.values.zero_()
    trainer.algorithm.critic_target.values.zero_()
    assert train(trainer, 6).diverged() is None


@pytest.mark.parametrize("steps", [2, 5, 20])
def test_the_schedule_ends_near_pure_noise(steps):
    assert empty_trainer("diffusion-ql", diffusion_steps=steps).algorithm.diffusion.kept[-1] < 0.01


def test_the_target_and_the_policys_loss():
    algorithm = trained(
        "diffusion-ql", 12, reward_scale=3, eta=2, lr=1e-12, popart=False, normalize_observations=False
    ).algorithm
    batch, noise = algorithm.sample(), algorithm.noise()
    algorithm.noise = lambda: noise
    algorithm.diffusion_average.values.mul_(2)
    next_q = algorithm.critic_target(
        batch.next_observation, algorithm.diffusion_average(batch.next_observation, [noise] * 5)
    )
    action = algorithm.diffusion(batch.observation, [noise] * 5).detach()
    along_pull = (action * pull(algorithm.critic, batch.observation, action)).sum(1).mean()
    report = algorithm.update(batch, 0)
    assert_close(report["value/target"], 3 * batch.reward + batch.discount * next_q.amin(0))
    metrics = summarize(report)
    assert metrics["loss/actor"] - metrics["loss/denoising"] == pytest.approx(
        -2 * along_pull.item(), abs=1e-3
    )


def test_the_average_is_a_copy_at_first_and_then_moves_slowly_every_fifth_update():
    trainer = trained("diffusion-ql", 5)
    algorithm = trainer.algorithm
    before = algorithm.diffusion_average.values.clone()
    assert before.equal(algorithm.diffusion.values)
    algorithm.updates.fill_(1000)
    assert train(trainer, 4).algorithm.diffusion_average.values.equal(before)
    assert_close(
        train(trainer, 1).algorithm.diffusion_average.values, before.lerp(algorithm.diffusion.values, 0.005)
    )


@pytest.mark.parametrize("name", sorted(set(names()) - {"ppo", "dqn", "bc", "residual"}))
@pytest.mark.parametrize("given", ["as demonstrations", "by taking over"])
def test_half_of_each_batch_is_demonstrations_from_the_first_one_on(name, given):
    trainer, shown = (
        trained(name, 2, random_steps(4000, reward_scale=0), gamma=0, reward_scale=1),
        random_steps(20),
    )
    shown = shown._replace(reward=np.full(20, 8, np.float32))
    if given == "by taking over":
        trainer.add(1, shown._replace(by_person=np.ones(20, bool)))
    else:
        trainer.algorithm.demonstrate(1, shown)
    rewards = trainer.algorithm.sample().reward
    assert rewards[32:].eq(8).all() and rewards[:32].mean() < 1
    assert train(trainer, 1).metrics()["value/target_mean"] > 3.5 and trainer.warnings() == []


def test_a_persons_steps_are_not_joined_across_the_policys():
    trainer, steps = empty_trainer("sac", n_step=3, spaces=SPACES), random_steps(10)
    steps = steps._replace(
        reward=2.0 ** np.arange(10, dtype=np.float32) * 4, by_person=np.isin(np.arange(10), [1, 2, 4])
    )
    for row in range(10):
        trainer.add(0, steps.rows(slice(row, row + 1)))
    assert set(trainer.algorithm.demonstrations.sample(100, 3, torch.Generator()).reward.tolist()) == {
        8 + 16 / 2,
        16,
        64,
    }


def test_dqn_imitates_demonstrations_that_did_not_fail_and_a_persons_steps():
    trainer, steps = empty_trainer("dqn", spaces=TWO_CHOICES, imitation_weight=1), steps_for("dqn", 30)
    steps.observation[:, 0] = np.arange(30)
    steps = steps._replace(outcome=np.where(np.arange(30) == 19, Outcome.FAILURE, 0))
    trainer.algorithm.demonstrate(-1, steps.rows(slice(20)))
    trainer.add(0, steps._replace(by_person=np.arange(30) == 25))
    examples = trainer.algorithm.successes.sample(500, torch.Generator())
    assert set(examples.observation[:, 0].tolist()) == {*range(10), 25}
