import pytest
import torch

from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.networks.actor_critic import Critics
from rtcontrol.learn.networks.popart import PopArt

X = torch.randn(16, 3, generator=torch.Generator().manual_seed(0))
SPREAD = torch.tensor([-1.0, 1.0])


def build(enabled=True):
    critic = Critics(3, AlgorithmSettings(hidden=[8]), torch.Generator()).flatten(torch.device("cpu"))
    target = critic.target_copy()
    target.values.mul_(1.5)
    return PopArt(critic, target, enabled=enabled), critic, target


def test_statistics_average_evenly_at_first_and_then_at_the_slowest_rate():
    popart, _, _ = build()
    targets = 5 + 3 * torch.randn(20, 32, generator=torch.Generator().manual_seed(0))
    for batch in targets:
        popart.update(batch)
    torch.testing.assert_close(popart.mu, targets.mean())
    torch.testing.assert_close(popart.sigma, targets.std(correction=0))
    popart.moments.count.fill_(1e6)
    popart.update(popart.mu + 1000 + SPREAD)
    torch.testing.assert_close(popart.mu, targets.mean() + 0.3)


def test_critics_and_their_targets_keep_their_values_through_a_jump_in_scale():
    popart, critic, target = build()
    for _ in range(10):
        popart.update(SPREAD)
    before = [popart.unnormalize(network(X)) for network in (critic, target)]
    popart.update(50 + 400 * SPREAD)
    assert popart.sigma > 100
    after = [popart.unnormalize(network(X)) for network in (critic, target)]
    torch.testing.assert_close(after, before)


def test_rescaling_starts_with_the_eighth_update():
    popart, critic, _ = build()
    initial = critic.values.clone()
    for count in range(1, 9):
        popart.update(count * SPREAD)
        assert critic.values.equal(initial) == (count < 8)


def test_a_small_spread_survives_a_large_mean():
    popart, _, _ = build()
    for _ in range(20):
        popart.update(1e6 + SPREAD)
    assert popart.sigma.item() == pytest.approx(1, rel=1e-3)


def test_a_variance_rounded_below_zero_gives_the_lowest_sigma():
    popart, critic, _ = build()
    for _ in range(10):
        popart.update(torch.full((2,), 3.0))
    popart.moments.second_moment.sub_(1e-6)
    popart.update(torch.full((2,), 3.0))
    assert popart.sigma.item() == pytest.approx(1e-4)
    assert critic.values.isfinite().all()


def test_sigma_has_a_ceiling():
    popart, _, _ = build()
    popart.update(1e30 * SPREAD)
    assert popart.sigma == 1e6


def test_switched_off_it_is_the_identity():
    popart, critic, _ = build(enabled=False)
    initial = critic.values.clone()
    for _ in range(10):
        popart.update(7 + 9 * SPREAD)
    assert popart.normalize(X).equal(X)
    assert critic.values.equal(initial)
