"""α, the weight of entropy against reward."""

import torch
from torch import Tensor, nn

from rtcontrol.learn.adam import Adam
from rtcontrol.learn.hyperparameters import Alpha
from rtcontrol.learn.networks import Network
from rtcontrol.learn.report import Report


class Temperature(Network):
    """A fixed number, or with "auto" learned from 1 so that the policy's entropy goes to −dim(a)."""

    def __init__(self, alpha: Alpha, action_size: int) -> None:
        super().__init__()
        self._fixed = None if alpha == "auto" else float(alpha)
        self._target_entropy = -action_size
        self.log_alpha = nn.Parameter(torch.zeros(()))

    def forward(self) -> Tensor:
        log_alpha = self.log_alpha.detach()
        return log_alpha.exp() if self._fixed is None else torch.full_like(log_alpha, self._fixed)

    def tune(self, log_prob: Tensor, optimizer: Adam) -> Report:
        """If α is learned, take one step down log α · (entropy − target)."""
        entropy = -log_prob.detach().mean()
        if self._fixed is None:
            torch.sub(entropy.unsqueeze(0), self._target_entropy, out=self.gradients)
            optimizer.step()
        return {"policy/entropy": entropy, "policy/alpha": self.forward}
