"""Normalisation of an ensemble's hidden layers, (members, B, width), each with its backward pass."""

from typing import Any

import torch
from torch import Tensor, nn

from rtcontrol.learn import ranks

_EPSILON = 1e-5
_RUNNING_RATE = 0.01


class Norm(nn.Module):
    def forward(self, product: Tensor, bias: Tensor, learns: bool) -> tuple[Tensor, Any]:
        """From x·Wᵀ, which it may overwrite: the input of the ReLU, and what `backward` needs."""
        raise NotImplementedError

    def backward(self, gradient: Tensor, saved: Any, learns: bool) -> tuple[Tensor, Tensor | None]:
        """The gradients of the product and, if it `learns`, of the bias."""
        raise NotImplementedError


class LayerNorm(Norm):
    """Over each row. It has no gain of its own: after a ReLU, the next layer's weights are one."""

    def forward(self, product: Tensor, bias: Tensor, learns: bool) -> tuple[Tensor, Any]:
        z = product.add_(bias.unsqueeze(1))
        output, mean, inverse_std = torch.native_layer_norm(z, z.shape[-1:], None, None, _EPSILON)
        return output, (z, mean, inverse_std)

    def backward(self, gradient: Tensor, saved: Any, learns: bool) -> tuple[Tensor, Tensor | None]:
        z, mean, inverse_std = saved
        gradient, _, _ = torch.ops.aten.native_layer_norm_backward(
            gradient, z, z.shape[-1:], mean, inverse_std, None, None, [True, False, False]
        )
        return gradient, gradient.sum(1) if learns else None


class BatchNorm(Norm):
    """Over the batch of all ranks, with the bias added afterwards. A frozen pass uses the running statistics."""

    mean: Tensor
    variance: Tensor

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(members, 1, width))
        self.register_buffer("variance", torch.ones(members, 1, width))

    def forward(self, product: Tensor, bias: Tensor, learns: bool) -> tuple[Tensor, Any]:
        centred = product.sub_(mean := _batch_mean(product) if learns else self.mean)
        variance = _batch_mean(centred * centred) if learns else self.variance
        if learns:
            self.mean.lerp_(mean, _RUNNING_RATE)
            self.variance.lerp_(variance, _RUNNING_RATE)
        inverse_std = (variance + _EPSILON).rsqrt_()
        standard = centred.mul_(inverse_std)
        return standard + bias.unsqueeze(1), (standard, inverse_std)

    def backward(self, gradient: Tensor, saved: Any, learns: bool) -> tuple[Tensor, Tensor | None]:
        standard, inverse_std = saved
        if not learns:
            return gradient.mul_(inverse_std), None
        total, slope = gradient.sum(1), _batch_mean(gradient * standard)
        mean = total.unsqueeze(1) / gradient.shape[1]
        ranks.average(mean)
        return gradient.sub_(mean).addcmul_(standard, slope, value=-1).mul_(inverse_std), total


def _batch_mean(values: Tensor) -> Tensor:
    mean = values.mean(1, keepdim=True)
    ranks.average(mean)
    return mean
