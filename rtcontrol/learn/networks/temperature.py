"""α, the weight of entropy against reward."""

import math

import torch
from torch import Tensor, nn

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.hyperparameters import Alpha
from rtcontrol.learn.networks.actor_critic import Network
from rtcontrol.learn.report import Report


class Temperature(Network):
    """One α for each term of log π: a fixed number, or with "auto" learned from `start` towards an entropy.

    That is `entropy` for each continuous value, and `choice_entropy` of its highest for each discrete part.
    """

    target_entropy: Tensor

    def __init__(
        self,
        alpha: Alpha,
        spaces: Spaces,
        choice_entropy: float = 0.0,
        entropy: float = -1.0,
        start: float = 1.0,
    ) -> None:
        super().__init__()
        self._fixed = None if alpha == "auto" else float(alpha)
        targets = [entropy * spaces.continuous_size] if spaces.continuous_size else []
        targets += [choice_entropy * math.log(count) for count in spaces.choices]
        self.register_buffer("target_entropy", torch.tensor(targets), persistent=False)
        self.log_alpha = nn.Parameter(torch.full((len(targets),), math.log(start)))
        self._first_log_alpha = math.log(start)

    def begin(self, unit: Tensor) -> None:
        """Count `start` in this unit, unless α has moved from it."""
        log_alpha = self.log_alpha.detach()
        log_alpha.add_(torch.where(log_alpha == self._first_log_alpha, unit.log(), 0.0))

    def keep_below(self, ceiling: Tensor) -> None:
        """A fixed α stays as it is."""
        log_alpha = self.log_alpha.detach()
        log_alpha.copy_(log_alpha.minimum(ceiling.log()))

    def forward(self) -> Tensor:
        log_alpha = self.log_alpha.detach()
        return log_alpha.exp() if self._fixed is None else torch.full_like(log_alpha, self._fixed)

    def tune(self, log_prob: Tensor, optimizer: Adam) -> Report:
        """If α is learned, take one step down log α · (entropy − target)."""
        entropy = -log_prob.detach().mean(0)
        if self._fixed is None:
            torch.sub(entropy, self.target_entropy, out=self.gradients)
            optimizer.step()
        return {"policy/entropy": entropy.squeeze(), "policy/alpha": lambda: self().squeeze()}
