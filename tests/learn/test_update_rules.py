"""The rules for continuous actions, against their equations."""

import dataclasses

import pytest
import torch
from learn.reference import Update, assert_close
from learn.support import SPACES, differing, trained

from rtcontrol.config.spaces import ActionCopy
from rtcontrol.learn.algorithm import regression_loss, soft_value, td_target


@pytest.mark.parametrize("n_step", [1, 3])
def test_sac_target(n_step):
    u = Update("sac", alpha=0.7, reward_scale=3, n_step=n_step)
    assert set(u.discount.tolist()) == {0, *(0.5 ** (k + 1) for k in range(n_step))}
    next_a, log_prob = u.before.gaussian(u.next_x, u.noise[0])
    next_q = u.before.values("critic_target", u.next_x, next_a).amin(0)
    assert_close(u.y, 3 * u.r + u.discount * (next_q - 0.7 * log_prob))


@pytest.mark.parametrize("name", ["sac", "rtac", "td3", "ddpg", "dqn"])
def test_targets_are_clamped_to_the_bound_on_returns(name):
    assert Update(name, reward_scale=3, reward_bound=2).y.min() == -3 * 2 / (1 - 0.5)


@pytest.mark.parametrize("name", ["sac", "td3", "ddpg"])
def test_critics_are_compared_with_targets_under_the_same_statistics(name):
    u = Update(name)
    assert u.after.sigma > 1.5 * u.before.sigma
    assert_close(u.metrics["loss/critic"], u.critic_loss(u.x, u.a))
    assert_close(u.algorithm.critic.gradients, u.critic_gradient(u.x, u.a))
    assert_close(u.metrics["gradient_norm/critic"], u.critic_gradient(u.x, u.a).norm())
    assert_close(u.metrics["value/critic_mean"], u.before.values("critic", u.x, u.a).mean())


def test_sac_actor_sees_the_same_critics_forward_and_backward():
    u = Update("sac", alpha=0.7)
    a, log_prob = u.before.gaussian(u.x, u.noise[1])
    loss = ((0.7 * log_prob - u.after.values("critic", u.x, a).amin(0) + u.after.mu) / u.after.sigma).mean()
    assert_close(u.metrics["loss/actor"], loss)
    assert_close(u.algorithm.actor.gradients, u.before.gradient(loss, "actor"))


def test_stepping_critics_between_the_actors_passes_is_an_error():
    algorithm = trained("sac", 0).algorithm
    x = torch.ones(64, 4)
    loss = algorithm.critic(x, algorithm.actor.sample(x, algorithm.noise())[0], frozen=True).mean()
    algorithm.critic_adam.step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("name", ["sac", "rtac"])
@pytest.mark.parametrize(("log_std", "rises"), [(0.0, False), (-5.0, True)])
def test_alpha_is_learned_towards_an_entropy_of_minus_dim_a(name, log_std, rises):
    trainer = trained(name, 0, alpha="auto")
    trainer.algorithm.actor.mlp.layers[-1].bias.data[2:] = log_std
    trainer.update()
    metrics = trainer.metrics()
    assert (metrics["policy/alpha"] > 1) == rises
    assert trainer.algorithm.temperature.gradients.item() == pytest.approx(metrics["policy/entropy"] + 2)


def test_a_fixed_alpha_stays():
    assert trained("sac", 5, alpha=0.25).metrics()["policy/alpha"] == 0.25


@pytest.mark.parametrize("name", ["sac", "rtac", "td3"])
def test_noise_is_drawn_for_each_sample_dimension_and_use(name):
    draws = torch.stack(Update(name).noise)
    assert draws.shape == (2 if name == "sac" else 1, 64, 2)
    assert draws.unique().numel() == draws.numel()


def test_noise_differs_between_updates():
    trainer = trained("sac", 0)
    draws = []
    for _ in range(3):
        trainer.update()
        draws.append(trainer.algorithm.noise())
    assert torch.stack(draws).unique().numel() == 3 * 64 * 2


def test_losses_refuse_a_column_for_a_vector():
    vector, column = torch.ones(8), torch.ones(8, 1)
    for mistake in [
        lambda: td_target(vector, vector, column),
        lambda: td_target(column, vector, column),
        lambda: soft_value(column, torch.ones(1), column),
        lambda: soft_value(vector, torch.ones(1), vector),
        lambda: regression_loss(torch.ones(2, 8, 1), vector),
        lambda: regression_loss(torch.ones(2, 8), column),
    ]:
        with pytest.raises(ValueError, match="shapes differ"):
            mistake()


def rtac_update(next_state, **options):
    u = Update("rtac", alpha=0.7, reward_scale=3, **options)
    a, log_prob = u.before.gaussian(u.x, u.noise[0])
    return u, next_state(u.next_x, a), log_prob


def redrawn(next_x, a):
    return torch.cat([next_x[:, :2], a], dim=1)


def test_rtac_target_holds_the_redrawn_action_and_learns_from_last_steps():
    u, next_x, log_prob = rtac_update(redrawn)
    next_v = u.before.values("critic_target", next_x).amin(0)
    assert_close(u.y, 3 * u.r - 0.7 * log_prob + u.discount * next_v)


def test_rtac_actor_learns_through_the_action_but_not_into_v():
    u, next_x, log_prob = rtac_update(redrawn)
    next_v = u.before.values("critic", next_x).amin(0)
    actor_loss = ((0.7 * log_prob - u.discount * next_v) / u.after.sigma).mean()
    assert_close(u.algorithm.actor.gradients, 0.2 * u.before.gradient(actor_loss, "actor"))
    assert_close(u.algorithm.critic.gradients, 0.8 * u.critic_gradient(u.x))


def test_rtac_replaces_every_copy_of_the_newest_action():
    copies = (ActionCopy(0, (2.0, -3.0), clip=1.5), ActionCopy(2, (1.0, 1.0)))
    u, next_x, log_prob = rtac_update(
        lambda _, a: torch.cat([(a * torch.tensor([2, -3])).clamp(-1.5, 1.5), a], dim=1),
        spaces=dataclasses.replace(SPACES, action_copies=copies),
    )
    next_v = u.before.values("critic_target", next_x).amin(0)
    assert_close(u.y, 3 * u.r - 0.7 * log_prob + u.discount * next_v)


def test_rtac_leaves_older_slots_of_a_longer_queue_alone():
    u, next_x, log_prob = rtac_update(
        lambda next_x, a: torch.cat([a, next_x[:, 2:]], dim=1),
        spaces=dataclasses.replace(SPACES, delay=2, action_copies=(ActionCopy(0, (1.0, 1.0)),)),
    )
    next_v = u.before.values("critic_target", next_x).amin(0)
    assert_close(u.y, 3 * u.r - 0.7 * log_prob + u.discount * next_v)


def test_rtac_redraws_the_action_before_normalising():
    u = Update("rtac", alpha=0.7, reward_scale=3, normalize_observations=True)
    mean, std = u.before.tensors["normalizer.mean"], u.before.tensors["normalizer.std"]
    a, log_prob = u.before.gaussian((u.x - mean) / std, u.noise[0])
    next_v = u.before.values("critic_target", (redrawn(u.next_x, a) - mean) / std).amin(0)
    assert_close(u.y, 3 * u.r - 0.7 * log_prob + u.discount * next_v)


def test_td3_target_clips_twice_and_has_its_own_noise():
    u = Update("td3", reward_scale=3, target_noise=0.8, target_noise_clip=0.9, exploration_noise=0.1)
    smoothing = 0.8 * u.noise[0]
    next_a = u.before.mlp("actor_target", u.next_x).tanh() + smoothing.clamp(-0.9, 0.9)
    assert smoothing.abs().max() > 0.9
    assert next_a.abs().max() > 1
    next_q = u.before.values("critic_target", u.next_x, next_a.clamp(-1, 1)).amin(0)
    assert_close(u.y, 3 * u.r + u.discount * next_q)


def test_td3_explores_with_the_exploration_noise():
    policy = trained("td3", 0, exploration_noise=0.05).policy
    x, noise = torch.zeros(1, 4), torch.tensor([[1.0, -2.0]])
    torch.testing.assert_close(policy(x, noise) - policy(x, 0 * noise), 0.05 * noise)


def test_td3_actor_follows_the_first_critic():
    u = Update("td3", phase=1)
    q = u.after.values("critic", u.x, u.before.mlp("actor", u.x).tanh())[0]
    assert_close(u.algorithm.actor.gradients, u.before.gradient(-q.mean() / u.after.sigma, "actor"))
    assert_close(u.algorithm.critic.gradients, u.critic_gradient(u.x, u.a))


def test_td3_moves_its_actor_and_targets_every_second_update():
    trainer = trained("td3", 0, popart=False)
    for expected in 2 * [{"critic"}, {"critic", "actor", "critic_target", "actor_target"}]:
        before = trainer.state()
        trainer.update()
        moved = [key for key in differing(before, trainer.state()) if key.startswith("networks/")]
        assert {key.removeprefix("networks/").partition(".")[0] for key in moved} == expected


def test_ddpg_has_one_critic_no_smoothing_and_no_delay():
    u = Update("ddpg", reward_scale=3)
    (next_q,) = u.before.values("critic_target", u.next_x, u.before.mlp("actor_target", u.next_x).tanh())
    assert_close(u.y, 3 * u.r + u.discount * next_q)
    (q,) = u.after.values("critic", u.x, u.before.mlp("actor", u.x).tanh())
    assert_close(u.algorithm.actor.gradients, u.before.gradient(-q.mean() / u.after.sigma, "actor"))
    assert u.noise == []
