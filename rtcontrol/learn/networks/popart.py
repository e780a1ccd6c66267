"""PopArt (van Hasselt et al. 2016): critics learn normalised targets, whatever the scale of the rewards."""

from functools import partial

import torch
from torch import Tensor, nn

from rtcontrol.learn.networks.actor_critic import Network
from rtcontrol.learn.networks.moments import Moments
from rtcontrol.learn.report import Report

# The first estimates jump far, and until then the critics know nothing that is worth preserving.
_FIRST_RESCALE = 8


class PopArt(nn.Module):
    """One μ and σ for all the critics given, targets included. When not `enabled`, they never move."""

    mu: Tensor
    sigma: Tensor

    def __init__(self, *critics: Network, enabled: bool) -> None:
        super().__init__()
        self._heads = [critic.mlp.layers[-1] for critic in critics]
        self._enabled = enabled
        self.moments = Moments()
        self.register_buffer("mu", torch.zeros(()))
        self.register_buffer("sigma", torch.ones(()))
        self.to(critics[0].values.device)

    def normalize(self, value: Tensor) -> Tensor:
        return (value - self.mu) / self.sigma

    def unnormalize(self, value: Tensor) -> Tensor:
        return torch.addcmul(self.mu, value, self.sigma)

    def begin(self, level: Tensor, spread: Tensor) -> None:
        """Have critics that have seen no target yet begin near `level`, give or take `spread`."""
        if self._enabled:
            is_new = self.moments.count == 0
            self.mu.copy_(torch.where(is_new, level, self.mu))
            self.sigma.copy_(torch.where(is_new, spread, self.sigma))

    @torch.no_grad()
    def update(self, targets: Tensor) -> None:
        """Follow `targets`, and rescale the critics so that their unnormalised outputs stay as they were.

        Normalised values from before this call are stale after it.
        """
        if not self._enabled:
            return
        self.moments.update(targets)
        mu = self.moments.mean.float()
        sigma = self.moments.std(1e-4, 1e6).float()
        settled = self.moments.count >= _FIRST_RESCALE
        scale = torch.where(settled, self.sigma / sigma, 1.0)
        shift = torch.where(settled, (self.mu - mu) / sigma, 0.0)
        for head in self._heads:
            head.weight.mul_(scale)
            head.bias.mul_(scale).add_(shift)
        self.mu.copy_(mu)
        self.sigma.copy_(sigma)

    def report(self, values: Tensor, targets: Tensor) -> Report:
        """Metrics, from the critics' normalised `values` and their unnormalised `targets`."""
        return {
            "value/critic": partial(self.unnormalize, values.detach()),
            "value/target": targets,
            "popart/mu": self.mu,
            "popart/sigma": self.sigma,
        }
