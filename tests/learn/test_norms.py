"""Normalised critics against torch's own layers, and CrossQ against its equations."""

import pytest
import torch
from learn.reference import Update, Weights, assert_close
from learn.support import MIXED, differing, random_steps, seeing, trained
from torch.nn import functional

from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.networks.actor_critic import Critics
from rtcontrol.learn.networks.batch_norm import BatchNormCritics


def plain(tensors, x, kind, running=False):
    """Each member by torch's functions. `tensors` are named as in an MLP."""
    outputs = []
    for member in range(2):
        h = x
        for layer in range(3):
            if kind == "batch":
                mean, variance, gain, shift = (
                    tensors[f"norm{layer}.{name}"][member, 0] for name in ("mean", "variance", "gain", "bias")
                )
                statistics = (mean.detach(), variance.detach()) if running else (None, None)
                h = functional.batch_norm(h, *statistics, gain, shift, training=not running, eps=1e-3)
            h = functional.linear(
                h, *(tensors[f"layer{layer}.{name}"][member] for name in ("weight", "bias"))
            )
            if layer < 2:
                h = (functional.layer_norm(h, h.shape[1:]) if kind == "layer" else h).relu()
        outputs.append(h[:, 0])
    return torch.stack(outputs)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("kind", ["layer", "batch"])
def test_values_and_gradients_match_torchs(kind, frozen):
    generator = torch.Generator().manual_seed(0)
    arguments = 3, AlgorithmSettings(hidden=[8, 6]), generator
    critics = Critics(*arguments, layer_norm=True) if kind == "layer" else BatchNormCritics(*arguments)
    mlp, x = critics.mlp, torch.randn(16, 3, generator=generator)
    for parameter in mlp.parameters():  # so that no gain is 1, and no shift 0
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=generator)
    critics(5 * x + 1)  # moves the running statistics
    before = {name: value.clone() for name, value in mlp.state_dict().items()}
    tensors = {name: value.double().requires_grad_() for name, value in before.items()}
    ours, theirs = x.clone().requires_grad_(), x.double().requires_grad_()
    found, expected = critics(ours, frozen=frozen), plain(tensors, theirs, kind, frozen)
    assert_close(found, expected)
    for values in found, expected:
        (values.sin() * torch.arange(16)).sum().backward()
    assert_close(ours.grad, theirs.grad)
    for name, parameter in mlp.named_parameters():
        assert parameter.grad is None if frozen else assert_close(parameter.grad, tensors[name].grad) is None
    assert bool(differing(before, mlp.state_dict())) == (kind == "batch" and not frozen)


def critic_of(weights):
    return {name.removeprefix("critic.mlp."): value for name, value in weights.tensors.items()}


def test_crossq_normalises_both_pairs_together_and_bootstraps_from_its_own_critics():
    u = Update("crossq", phase=2, alpha=0.7, reward_scale=3, normalize_observations=False, batch_norm=False)
    next_a, log_prob = u.before.gaussian(u.next_x, u.noise[0])
    both = torch.cat((torch.cat((u.x, u.a), 1), torch.cat((u.next_x, next_a.detach()), 1)))
    q, next_q = (u.before.mu + u.before.sigma * plain(critic_of(u.before), both, "batch")).chunk(2, dim=1)
    assert_close(u.y, 3 * u.r + u.discount * (next_q.amin(0) - 0.7 * log_prob))
    earned, rate = 3 * u.r - u.discount * 0.7 * log_prob, 1 / u.algorithm.popart.moments.count
    surplus = earned - (1 - u.discount) * u.before.mu
    assert_close(u.after.sigma**2, (1 - rate) * u.before.sigma**2 + rate * (surplus / 8).square().mean())
    assert u.after.mu == pytest.approx(u.before.mu)
    errors = (q - u.y) / (8 * u.after.sigma)
    loss = errors.var(1, correction=0).sum()
    assert_close(u.metrics["loss/critic"], loss)
    first_layer = u.before.tensors["critic.mlp.layer0.weight"]
    assert_close(u.algorithm.critic.mlp.layers[0].weight.grad, torch.autograd.grad(loss, first_layer)[0])
    bias_before, bias_after = (w.sigma * critic_of(w)["layer2.bias"][:, 0] for w in (u.before, u.after))
    assert_close(bias_after - bias_before, (u.y - q).mean(1))

    a, log_prob = u.before.gaussian(u.x, u.noise[1])
    policy_q = plain(critic_of(u.after), torch.cat((u.x, a), 1), "batch", running=True).amin(0)
    actor_loss = (0.7 * log_prob / u.after.sigma - policy_q).mean()
    assert_close(u.algorithm.actor.gradients, u.before.gradient(actor_loss, "actor"))


def test_crossq_moves_its_actor_every_third_update():
    state = trained("crossq", 7).state()
    assert (state["adam/critic.steps"], state["adam/actor.steps"]) == (7, 2)


@pytest.mark.parametrize("name", ["dcac", "crossq"])
def test_they_take_images_choices_and_demonstrations_as_sac_does(name):
    spaces, steps = seeing()
    fresh, trainer = (
        trained(name, count, steps, spaces=spaces, conv_strides=[2], conv_channels=4, n_step=2)
        for count in (0, 6)
    )
    moved = {key.split(".")[0] for key in differing(fresh.state(), trainer.state())}
    assert {"networks/encoder", "networks/contrast", "networks/actor"} <= moved and trainer.warnings() == []

    trainer = trained(name, 0, spaces=MIXED)
    shown = random_steps(100, spaces=MIXED)
    trainer.algorithm.demonstrate(1, shown._replace(reward=shown.reward * 0 + 7))
    assert (trainer.algorithm.sample().reward > 0).sum() == 32
    for _ in range(6):
        trainer.update()
    assert trainer.diverged() is None and trainer.warnings() == []


@pytest.mark.parametrize("name", ["dcac", "crossq"])
def test_the_robots_actor_is_the_batch_normalised_one_under_its_running_statistics(name):
    trainer = trained(name, 30)
    learned = {
        key.removeprefix("batch_norm_actor.mlp."): value for key, value in Weights(trainer).tensors.items()
    }
    x = hidden = torch.randn(16, 4).double()
    for layer in range(2):
        mean, variance, gain, bias = (
            learned[f"norm{layer}.{part}"].detach().flatten() for part in ("mean", "variance", "gain", "bias")
        )
        weight = learned[f"layer{layer}.weight"]
        assert_close(weight.norm(dim=1), torch.ones(32).double())
        assert mean.any() and (gain != 1).any()
        hidden = functional.batch_norm(hidden @ weight.T, mean, variance, gain, bias, eps=1e-3).relu()
    assert_close(
        trainer.algorithm.actor.mlp(x.float()), hidden @ learned["layer2.weight"].T + learned["layer2.bias"]
    )
    assert not any("norm" in key for key in trainer.policy_weights() if not key.startswith("normalizer."))
