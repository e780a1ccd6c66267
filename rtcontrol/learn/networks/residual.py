"""An actor that adds a bounded correction to the action of a base policy."""

import numpy as np
import torch
from torch import Tensor, nn

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.networks.actor_critic import Actor
from rtcontrol.learn.networks.mlp import MLP


class ResidualActor(Actor):
    """a = b + bound · r, with the base's action b from x, and r within ±1. The base's choices stand as they are."""

    visible: Tensor
    bound: Tensor
    low: Tensor
    high: Tensor

    def __init__(
        self, spaces: Spaces, settings: AlgorithmSettings, generator: torch.Generator, features: int
    ) -> None:
        """`features`: how many values an encoder joins to x."""
        super().__init__()
        assert spaces.base
        self.noise_size = spaces.action_size
        self._size = spaces.continuous_size
        self._base_start = spaces.observation_size - spaces.action_size
        visible = np.setdiff1d(np.arange(spaces.observation_size + features), spaces.base.hidden)
        self.input_size = len(visible)
        self.register_buffer("visible", torch.from_numpy(visible), persistent=False)
        for name in ("bound", "low", "high"):
            self.register_buffer(name, torch.tensor(getattr(spaces.base, name)), persistent=False)
        self.mlp = MLP(
            [self.input_size, *settings.hidden, self._size], generator, precision=settings.precision
        )
        for parameter in self.mlp.layers[-1].parameters():  # so that it starts as the base exactly
            parameter.data.zero_()
        # Among the weights, so that the learner can change it. It has no gradient, so no optimiser does.
        self.exploration = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        return self.corrected(x, self.residual(x) + self.exploration * noise[:, : self._size])

    def inputs(self, x: Tensor) -> Tensor:
        """x without the terms that are only the base's."""
        return x if self.input_size == x.shape[1] else x.index_select(1, self.visible)

    def residual(self, x: Tensor) -> Tensor:
        return self.mlp(self.inputs(x)).tanh()

    def corrected(self, x: Tensor, residual: Tensor) -> Tensor:
        """The sum. It goes no further past the action's clip than the base's own action does."""
        base = x[:, self._base_start : self._base_start + self.noise_size]
        values = base[:, : self._size]
        total = values + self.bound * residual.clamp(-1.0, 1.0)
        total = total.maximum(values.minimum(self.low)).minimum(values.maximum(self.high))
        return total if self._size == self.noise_size else torch.cat((total, base[:, self._size :]), dim=1)

    def residual_in(self, x: Tensor, action: Tensor) -> Tensor:
        """What an action adds to the base's, in bounds. A person's may be far past ±1."""
        return (action[:, : self._size] - x[:, self._base_start : self._base_start + self._size]) / self.bound

    def imitation_loss(self, x: Tensor, action: Tensor) -> Tensor:
        return (self.residual(x) - self.residual_in(x, action).clamp(-1.0, 1.0)).square().sum(1).mean()
