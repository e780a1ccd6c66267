"""Running statistics that live on the device."""

import torch
from torch import Tensor, nn

from rtcontrol.learn.distributed import ranks

_SLOWEST_RATE = 3e-4


class Moments(nn.Module):
    """The mean and second moment of the batches seen, averaged at the rate β = max(1/(n+1), 3e-4).

    They are float64: in float32, ν − μ² is rounding error once the mean is a thousand times the spread.
    """

    count: Tensor
    mean: Tensor
    second_moment: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("second_moment", torch.ones(shape, dtype=torch.float64))

    def update(self, batch: Tensor) -> None:
        batch = batch.double()
        rate = self.count.add_(1).reciprocal().clamp_(min=_SLOWEST_RATE)
        mean = batch.mean(0)
        second_moment = batch.square().mean(0)
        ranks.average(mean, second_moment)
        self.mean.lerp_(mean, rate)
        self.second_moment.lerp_(second_moment, rate)

    def std(self, low: float, high: float) -> Tensor:
        # Clamped before the root, because rounding can leave the variance below zero.
        return (self.second_moment - self.mean.square()).clamp_(low**2, high**2).sqrt_()
