"""Neither a constant in the rewards nor their unit changes what is learned."""

import pytest
import torch
from learn.support import differing, empty_trainer, random_steps, train, trained
from torch.testing import assert_close

from rtcontrol.learn.first_values import first_values


def test_the_level_is_the_return_of_the_mean_reward_and_the_spread_is_the_rewards():
    reward = torch.tensor([999.0, 1001.0] * 4)
    assert first_values(reward, torch.full((8,), 0.75)) == pytest.approx((4000, 1))


def test_where_episodes_terminate_a_constant_is_worth_something():
    level, spread = first_values(torch.full((4,), 10.0), torch.tensor([1.0, 1.0, 1.0, 0.0]))
    assert (level, spread) == pytest.approx((40, 300**0.5))


def test_rewards_that_are_all_alike_have_a_spread_of_one():
    assert first_values(torch.zeros(8), torch.ones(8)) == (0, 1)
    assert first_values(torch.full((8,), 0.1), torch.full((8,), 0.99)).spread == 1


def actions_after_learning(name, scale, offset):
    steps = random_steps()
    steps = steps._replace(reward=scale * steps.reward + offset, terminated=steps.terminated & False)
    trainer = trained(name, 30, steps)
    x = torch.from_numpy(steps.observation)
    return trainer.policy(x, torch.zeros(len(x), trainer.algorithm.actor.noise_size)).detach()


@pytest.mark.parametrize("name", ["dcac", "sac", "rtac", "td3", "crossq"])
def test_a_constant_in_the_rewards_does_not_change_the_policy(name):
    plain, shifted = (actions_after_learning(name, 1, offset) for offset in (0, 1000))
    assert plain.std() > 0.01
    assert (shifted - plain).abs().mean() < 0.1 * plain.std()


def test_the_rewards_unit_does_not_change_the_default_learners_policy():
    small, large = (actions_after_learning("dcac", scale, 0) for scale in (1e-2, 1e3))
    assert (small - large).abs().mean() < 0.01


def test_networks_from_another_run_keep_their_values_and_their_alpha():
    source = trained("dcac", 6).state()
    trainer = empty_trainer("dcac")
    trainer.add(0, random_steps(reward_scale=1000))
    trainer.load_networks(source)
    before = trainer.state()
    trainer.algorithm.begin(first_values(torch.tensor([0.0, 1000.0]), torch.zeros(2)))
    assert differing(before, trainer.state()) == []


def test_a_stated_first_alpha_is_taken_as_it_is():
    trainer = train(trained("dcac", 0, random_steps(reward_scale=1000), first_alpha=0.3), 1)
    assert_close(trainer.algorithm.temperature(), torch.tensor([0.3]))
