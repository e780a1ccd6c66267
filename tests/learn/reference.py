"""Networks and updates written again in float64, with plain autograd and no shared code."""

import torch
from learn.support import trained
from torch.distributions import Normal

from rtcontrol.learn.report import summarize


class Weights:
    """A checkpoint, as plain functions."""

    def __init__(self, trainer):
        self.state = trainer.state()
        self.tensors = {
            name.removeprefix("networks/"): value.double().requires_grad_()
            for name, value in self.state.items()
        }
        self.mu, self.sigma = self.tensors["popart.mu"].item(), self.tensors["popart.sigma"].item()

    def mlp(self, network, x, member=...):
        for layer in range(3):
            weight, bias = (self.tensors[f"{network}.mlp.layer{layer}.{kind}"] for kind in ("weight", "bias"))
            x = (x.relu() if layer else x) @ weight[member].T + bias[member]
        return x

    def values(self, network, *inputs):
        """Unnormalised, (members, B)."""
        x, members = torch.cat(inputs, dim=1), range(len(self.tensors[f"{network}.mlp.layer0.bias"]))
        return torch.stack([self.sigma * self.mlp(network, x, member)[:, 0] + self.mu for member in members])

    def gaussian(self, x, noise):
        mean, log_std = self.mlp("actor", x).chunk(2, dim=1)
        z = mean + log_std.exp() * noise
        log_prob = Normal(mean, log_std.exp()).log_prob(z) - (1 - z.tanh() ** 2).log()
        return z.tanh(), log_prob.sum(1)

    def gradient(self, loss, network):
        weights = [value for name, value in self.tensors.items() if name.startswith(f"{network}.")]
        return torch.cat([part.flatten() for part in torch.autograd.grad(loss, weights, retain_graph=True)])


class Update:
    """One eager update, with all that went in and came out. Targets lag and PopArt moves, as in training."""

    def __init__(self, name, phase=0, changes=None, **options):
        trainer = trained(name, 20, **options)
        self.algorithm = algorithm = trainer.algorithm
        algorithm.generator.manual_seed(0)
        batch = algorithm.sample()
        batch = batch._replace(reward=10 * batch.reward, **(changes or {}))
        self.x, self.a, self.r, self.next_x, self.discount = (column.double() for column in batch[:5])
        self.batch = batch
        assert (self.discount == 0).any()
        self.noise, draw = [], algorithm.noise
        algorithm.noise = lambda: self.noise.append(draw()) or self.noise[-1].clone()
        self.before = Weights(trainer)
        report = algorithm.update(batch, phase)
        self.after = Weights(trainer)
        self.y, self.metrics = report["value/target"], summarize(report)

    def critic_loss(self, *inputs):
        """PopArt preserves unnormalised values, so those from before it moved are the ones that regress."""
        errors = (self.before.values("critic", *inputs) - self.y) / self.after.sigma
        return errors.square().mean(1).sum()

    def critic_gradient(self, *inputs):
        """With respect to the weights as PopArt left them."""
        gradient = self.before.gradient(self.critic_loss(*inputs), "critic")
        for name, part in self.algorithm.critic.split(gradient):
            if "layer2" in name:
                part *= self.after.sigma / self.before.sigma
        return gradient


def assert_close(found, expected):
    found, expected = torch.as_tensor(found).double(), expected.detach()
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5 * expected.abs().max().item())
