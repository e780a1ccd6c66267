"""Networks that normalise their layers over the batch, which is that of all ranks."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.distributed import ranks
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.networks.actor_critic import Network, StochasticActor
from rtcontrol.learn.networks.mlp import MLP, Layer, hidden_dtype_of

_MEMBERS = 2
_EPSILON = 1e-3
_RUNNING_RATE = 0.01
_FIRST_OUTPUT_SCALE = 0.1


def batch_mean(values: Tensor) -> Tensor:
    """From (members, B, ...) to (members, 1, ...), over the batch of all ranks."""
    mean = values.mean(1, keepdim=True)
    ranks.average(mean)
    return mean


class BatchNormCritics(Network):
    """Two value functions. They return (2, B), in PopArt's normalised units. Only `shift` moves a batch's mean."""

    def __init__(self, inputs: int, settings: AlgorithmSettings, generator: torch.Generator) -> None:
        super().__init__()
        self.add_module("mlp", _BatchNormMLP([inputs, *settings.hidden, 1], generator, settings.precision))

    def forward(self, *inputs: Tensor, frozen: bool = False) -> Tensor:
        """A `frozen` pass uses the running statistics, and lets gradients through to the inputs only."""
        return self.mlp(torch.cat(inputs, dim=1).expand(_MEMBERS, -1, -1), frozen).squeeze(-1)

    def lowest_frozen(self, *inputs: Tensor) -> Tensor:
        """The least of the members' values, (B,), with gradients through to the inputs only."""
        return self(*inputs, frozen=True).min(0).values

    def shift(self, offset: Tensor) -> None:
        """Add (2, 1) to the values."""
        self.mlp.layers[-1].bias.add_(offset)


class _BatchNormMLP(nn.Module):
    def __init__(self, sizes: list[int], generator: torch.Generator, precision: str) -> None:
        super().__init__()
        self.layers = [Layer((_MEMBERS,), inputs, outputs, generator) for inputs, outputs in pairwise(sizes)]
        self.norms = [_BatchNorm(_MEMBERS, width) for width in sizes[:-1]]
        for module in self.norms[-1], self.layers[-1]:  # no gradient moves the output's mean
            bias = module.bias.detach()
            del module.bias
            module.register_buffer("bias", bias)
        for index, (norm, layer) in enumerate(zip(self.norms, self.layers, strict=True)):
            self.add_module(f"norm{index}", norm)
            self.add_module(f"layer{index}", layer)
        self._hidden_dtype = hidden_dtype_of(precision)

    def forward(self, x: Tensor, frozen: bool) -> Tensor:
        last = len(self.layers) - 1
        for index, (norm, layer) in enumerate(zip(self.norms, self.layers, strict=True)):
            dtype = self._hidden_dtype if 0 < index < last else torch.float32
            weight, bias = (p.detach() if frozen else p for p in (layer.weight, layer.bias))
            x = torch.baddbmm(bias.unsqueeze(1).to(dtype), norm(x, frozen).to(dtype), weight.mT.to(dtype))
            if index < last:
                x = x.float().relu_()
        return x


class BatchNormActor(StochasticActor):
    """The form in which an actor learns. It cannot act on one observation, so it is folded into a plain one."""

    def __init__(
        self, spaces: Spaces, settings: AlgorithmSettings, generator: torch.Generator, features: int
    ) -> None:
        super().__init__(spaces, settings, generator, features)
        self.add_module("mlp", _FoldableMLP(self.mlp.layers, frozen=settings.fine_tuning))

    def fold_into(self, plain: StochasticActor) -> None:
        """Give `plain` the outputs that this one has under its running statistics."""
        assert isinstance(self.mlp, _FoldableMLP)
        self.mlp.fold_into(plain.mlp)


class _FoldableMLP(nn.Module):
    """Each hidden layer is a product, a normalisation and a ReLU."""

    def __init__(self, layers: list[Layer], frozen: bool) -> None:
        """`frozen` keeps the normalisations as they are. Another robot's statistics would change the policy at once."""
        super().__init__()
        self._frozen = frozen
        self.layers = layers
        *hidden, output = layers
        self.norms = [_BatchNorm(1, len(layer.weight)) for layer in hidden]
        for index, (layer, norm) in enumerate(zip(hidden, self.norms, strict=True)):
            del layer.bias  # the normalisation would take it away again
            self.add_module(f"layer{index}", layer)
            self.add_module(f"norm{index}", norm)
        self.add_module(f"layer{len(hidden)}", output)
        # Normalised features are large, and a new policy should have no preference.
        output.weight.data.mul_(_FIRST_OUTPUT_SCALE)
        output.bias.data.zero_()

    def forward(self, x: Tensor) -> Tensor:
        *hidden, output = self.layers
        for layer, norm in zip(hidden, self.norms, strict=True):
            x = norm(nn.functional.linear(x, layer.weight).unsqueeze(0), self._frozen).relu().squeeze(0)
        return nn.functional.linear(x, output.weight, output.bias)

    @torch.no_grad()
    def fold_into(self, plain: MLP) -> None:
        for layer, norm, folded in zip(self.layers, self.norms, plain.layers, strict=False):
            scale, shift = norm.running_affine()
            torch.mul(layer.weight, scale.view(-1, 1), out=folded.weight)
            folded.bias.copy_(shift.view(-1))
        plain.layers[-1].weight.copy_(self.layers[-1].weight)
        plain.layers[-1].bias.copy_(self.layers[-1].bias)


class _BatchNorm(nn.Module):
    mean: Tensor
    variance: Tensor

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        shape = (members, 1, width)
        self.gain = nn.Parameter(torch.ones(shape))
        self.bias = nn.Parameter(torch.zeros(shape))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.ones(shape))

    def forward(self, x: Tensor, frozen: bool) -> Tensor:
        if not frozen:
            return _OverBatch.apply(x, self.gain, self.bias, self)
        scale, shift = self.running_affine()
        return torch.addcmul(shift, x, scale)

    def running_affine(self) -> tuple[Tensor, Tensor]:
        """The scale and the shift that it amounts to under its running statistics."""
        scale = self.gain.detach() * (self.variance + _EPSILON).rsqrt()
        return scale, self.bias.detach() - scale * self.mean


class _OverBatch(torch.autograd.Function):
    """torch's SyncBatchNorm runs only on a GPU."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gain: Tensor, bias: Tensor, running: _BatchNorm) -> Tensor:
        mean = batch_mean(x)
        centred = x - mean
        variance = batch_mean(centred.square())
        running.mean.lerp_(mean, _RUNNING_RATE)
        running.variance.lerp_(variance, _RUNNING_RATE)
        inverse_std = (variance + _EPSILON).rsqrt_()
        standard = centred.mul_(inverse_std)
        ctx.save_for_backward(standard, gain * inverse_std)
        return torch.addcmul(bias, standard, gain)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        standard, scale = ctx.saved_tensors
        of_gain = (gradient * standard).sum(1, keepdim=True)
        of_bias = gradient.sum(1, keepdim=True)
        if not ctx.needs_input_grad[0]:
            return None, of_gain, of_bias, None
        slope, mean = of_gain / gradient.shape[1], of_bias / gradient.shape[1]
        ranks.average(slope, mean)
        return (gradient - mean).addcmul_(standard, slope, value=-1).mul_(scale), of_gain, of_bias, None
