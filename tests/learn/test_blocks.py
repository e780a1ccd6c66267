"""The hand-written building blocks against torch's own."""

import pytest
import torch
from torch.distributions import Normal, TanhTransform
from torch.testing import assert_close

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.networks.actor_critic import Critics
from rtcontrol.learn.networks.diffusion import MishMLP
from rtcontrol.learn.networks.mlp import MLP
from rtcontrol.learn.networks.normalizer import Normalizer
from rtcontrol.learn.networks.squash import squashed_sample
from rtcontrol.learn.report import summarize


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def plain(mlp, *inputs):
    x = torch.cat(inputs, dim=-1)
    for index, layer in enumerate(mlp.layers):
        x = (x.relu() if index else x) @ layer.weight.mT + layer.bias.unsqueeze(-2)
    return x


@pytest.mark.parametrize("members", [None, 1, 3])
@pytest.mark.parametrize("sizes", [[5, 8, 1], [5, 16, 7, 4], [5, 3, 1, 9, 2]])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_mlp_gradients_match_autograd_and_add_up(members, sizes, precision):
    mlp = MLP(sizes, torch.Generator().manual_seed(1), members, precision)
    x, a = randn(6, 3).requires_grad_(), randn(6, 2, seed=1).requires_grad_()
    leaves = [x, a, *mlp.parameters()]
    expected = torch.autograd.grad(plain(mlp, x, a).sin().sum() + plain(mlp, -x, a).sum(), leaves)
    (mlp(x, a).sin().sum() + mlp(-x, a).sum()).backward()
    error = torch.cat([(leaf.grad - exact).flatten() for leaf, exact in zip(leaves, expected, strict=True)])
    size = torch.cat([exact.flatten() for exact in expected]).norm()
    assert error.norm() < (0.02 if precision == "bfloat16" else 1e-6) * size
    assert_close(mlp.eval()(x, a), plain(mlp, x, a))


def test_a_frozen_mlp_passes_gradients_on_and_keeps_none():
    mlp = MLP([5, 8, 1], torch.Generator(), members=2)
    x, a = randn(6, 3), randn(6, 2, seed=1).requires_grad_()
    (expected,) = torch.autograd.grad(plain(mlp, x, a).sum(), a)
    mlp(x, a, frozen=True).sum().backward()
    assert_close(a.grad, expected)
    assert all(parameter.grad is None for parameter in mlp.parameters())


def test_ensemble_members_start_apart():
    weight = MLP([5, 8, 1], torch.Generator(), members=2).layers[0].weight
    assert not weight[0].equal(weight[1])


def test_the_diffusion_models_mish_matches_torchs():
    mlp = MishMLP([3, 8, 2], torch.Generator().manual_seed(0))
    x = (randn(60, 3) * torch.logspace(-2, 3, 60).unsqueeze(1)).requires_grad_()
    ours, torchs = mlp(x), mlp.eval()(x)
    assert_close(ours, torchs)
    assert_close(*(torch.autograd.grad(outputs.sum(), x) for outputs in (ours, torchs)))


def test_squashed_sample_matches_torch_distributions():
    parameters, noise = (3 * randn(32, 6)).double().requires_grad_(), randn(32, 3, seed=1).double()
    mean, log_std = parameters.chunk(2, dim=1)
    assert log_std.max() > 2
    gaussian = Normal(mean, log_std.clamp(-20, 2).exp())
    z = mean + gaussian.scale * noise
    expected = z.tanh(), (gaussian.log_prob(z) - TanhTransform().log_abs_det_jacobian(z, z.tanh())).sum(1)
    found = squashed_sample(parameters, noise)
    assert_close(found, expected)
    upstream = randn(32, 3, seed=2).double(), randn(32, seed=3).double()
    assert_close(*(torch.autograd.grad(outputs, parameters, upstream) for outputs in (found, expected)))


def test_the_tanh_correction_holds_where_the_action_saturates():
    action, log_prob = squashed_sample(torch.tensor([[100.0, 0.0], [-100.0, 0.0]]), torch.zeros(2, 1))
    assert action.flatten().tolist() == [1, -1]
    assert log_prob.tolist() == pytest.approx(2 * [200 - 1.3863 - 0.9189], abs=1e-3)


@pytest.mark.parametrize("max_norm", [None, 0.1, 100.0])
def test_adam_matches_torch_optim(max_norm):
    settings = AlgorithmSettings(hidden=[8], lr=0.01, max_gradient_norm=max_norm)
    ours = Critics(3, settings, torch.Generator()).flatten(torch.device("cpu"))
    theirs = Critics(3, settings, torch.Generator())
    adam, reference = Adam(settings, critic=ours), torch.optim.Adam(theirs.parameters(), lr=0.01)
    for seed in range(5):
        x = randn(16, 3, seed=seed)
        report = adam.minimize(ours(x).square().mean())
        reference.zero_grad()
        plain(theirs.mlp, x).square().mean().backward()
        norm = torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm or 1e9)
        reference.step()
        assert summarize(report)["gradient_norm/critic"] == pytest.approx(norm.item(), rel=1e-4)
    assert_close(ours.state_dict(), theirs.state_dict())


def test_normalizer_standardises_and_bounds_a_feature_that_was_constant():
    x = randn(1000, 3) * torch.tensor([100.0, 0.5, 0.0]) + torch.tensor([-7.0, 1000.0, 2.0])
    normalizer = Normalizer(Spaces(3, 1, 0, 50.0), enabled=True)
    for batch in x.split(100):
        normalizer.update(batch)
    assert_close(normalizer(x).mean(0), torch.zeros(3), atol=1e-3, rtol=0)
    assert_close(normalizer(x).std(0), torch.tensor([1.0, 1.0, 0.0]), atol=1e-3, rtol=0)
    assert normalizer(x + 1)[:, 2].eq(10).all()
