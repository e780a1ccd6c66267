"""ReLU networks with a hand-written backward pass, alone or as an ensemble that runs as batched products.

To autograd a whole network is one node. It adds the weights' gradients straight into `.grad`, and computes
nothing for frozen weights or for inputs that need no gradient.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

_NORM_EPSILON = 1e-5


def hidden_dtype_of(precision: str) -> torch.dtype:
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


class Layer(nn.Module):
    """`weight` is (*ensemble, outputs, inputs) and `bias` (*ensemble, outputs), drawn as nn.Linear does."""

    def __init__(
        self, ensemble: Sequence[int], inputs: int, outputs: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        bound = inputs**-0.5
        weight, bias = torch.empty(*ensemble, outputs, inputs), torch.empty(*ensemble, outputs)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound, generator=generator))
        self.bias = nn.Parameter(bias.uniform_(-bound, bound, generator=generator))


class MLP(nn.Module):
    """Maps (B, sizes[0]) to (B, sizes[-1]), or to (members, B, sizes[-1]) as an ensemble."""

    def __init__(
        self,
        sizes: Sequence[int],
        generator: torch.Generator,
        members: int | None = None,
        precision: str = "float32",
        layer_norm: bool = False,
    ) -> None:
        """`layer_norm`: for an ensemble, before each ReLU. It needs no gain: the next layer's weights are one."""
        super().__init__()
        ensemble = () if members is None else (members,)
        self.layers = [Layer(ensemble, inputs, outputs, generator) for inputs, outputs in pairwise(sizes)]
        for index, layer in enumerate(self.layers):
            self.add_module(f"layer{index}", layer)
        self._layer_norm = layer_norm
        self._hidden_dtype = hidden_dtype_of(precision)

    def forward(self, *inputs: Tensor, frozen: bool = False, members: int | None = None) -> Tensor:
        """The inputs are joined side by side. An ensemble's may be (members, B, ·), one for each member.

        With `frozen`, gradients pass through to the inputs but not into the weights. `members` runs only that
        many of an ensemble's first members, and implies `frozen`.
        """
        weights: list[Tensor] = [layer.weight for layer in self.layers]
        biases: list[Tensor] = [layer.bias for layer in self.layers]
        if members is not None:
            weights = [weight.detach()[:members] for weight in weights]
            biases = [bias.detach()[:members] for bias in biases]
        dtype = self._hidden_dtype if self.training else torch.float32
        layers = _Layers(weights, biases, self._layer_norm, dtype)
        if not torch.is_grad_enabled():
            return _activations(inputs, layers)[0][-1]
        # One weight goes in as a tensor, so that autograd knows whether this node has anything to learn.
        return _Fused.apply(layers, None if frozen else weights[0], *inputs)


class _Layers(NamedTuple):
    weights: list[Tensor]
    biases: list[Tensor]
    layer_norm: bool
    hidden_dtype: torch.dtype


def _activations(inputs: Sequence[Tensor], layers: _Layers) -> tuple[list[Tensor], list[Any]]:
    """Each layer's input and then the output, and each norm's input and statistics.

    The first layer and the output keep the precision of the inputs.
    """
    weights, biases, layer_norm, hidden_dtype = layers
    x = inputs[0] if len(inputs) == 1 else torch.cat(tuple(inputs), dim=-1)
    if weights[0].dim() == 3:
        x = x.expand(weights[0].shape[0], -1, -1)
    activations = []
    saved = []
    last = len(weights) - 1
    for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if hidden_dtype != torch.float32 and index > 0:
            dtype = hidden_dtype if index < last else weight.dtype
            x = x.to(dtype)
            weight = weight.to(dtype)
            bias = bias if layer_norm else bias.to(dtype)
        activations.append(x)
        if layer_norm and index < last:
            z = torch.bmm(x, weight.mT).to(bias.dtype).add_(bias.unsqueeze(1))
            gain = z.new_ones(z.shape[-1])  # without one, the CPU's kernel is not vectorised
            x, *statistics = torch.native_layer_norm(z, z.shape[-1:], gain, None, _NORM_EPSILON)
            saved.append((z, *statistics))
        elif weight.dim() == 3 and weight.shape[1] == 1:
            x = torch.baddbmm(bias.unsqueeze(1), weight, x.mT).mT  # BLAS is faster at a row than at a column
        elif weight.dim() == 3:
            x = torch.baddbmm(bias.unsqueeze(1), x, weight.mT)
        else:
            x = nn.functional.linear(x, weight, bias)
        if index < last:
            x = x.relu_()
    return [*activations, x], saved


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layers: _Layers, anchor: Tensor | None, *inputs: Tensor) -> Tensor:
        activations, ctx.saved_by_norms = _activations(inputs, layers)
        # Saved this way, weights that change before the backward pass raise an error.
        ctx.save_for_backward(*activations[:-1], *layers.weights)
        ctx.layers = layers
        ctx.widths = [part.shape[-1] for part in inputs]
        ctx.shared = inputs[0].dim() < layers.weights[0].dim()
        return activations[-1]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, biases, _, _ = ctx.layers
        activations = ctx.saved_tensors
        learns, *inputs_wanted = ctx.needs_input_grad[1:]
        gradient = gradient.contiguous()
        for index in reversed(range(len(weights))):
            x = activations[index]
            weight = weights[index]
            of_bias = None
            if index < len(ctx.saved_by_norms):
                gradient = _norm_gradient(gradient.to(weight.dtype), *ctx.saved_by_norms[index])
                of_bias = gradient.sum(1) if learns else None  # before it is rounded
            if gradient.dtype != x.dtype or weight.dtype != x.dtype:
                gradient = gradient.to(x.dtype)
                weight = weight.to(x.dtype)
            if learns:
                _add_weight_gradient(_gradient_of(weights[index]), gradient, x)
                _gradient_of(biases[index]).add_(gradient.sum(-2) if of_bias is None else of_bias)
            if index > 0:
                if weight.shape[-2] == 1:
                    gradient = torch.mul(gradient, weight, out=torch.empty_like(x))
                else:
                    gradient = _product(gradient, weight)
                torch.ops.aten.threshold_backward.grad_input(gradient, x, 0, grad_input=gradient)
        input_gradients = []
        start = 0
        for width, wanted in zip(ctx.widths, inputs_wanted, strict=True):
            input_gradients.append(
                _input_gradient(gradient, weights[0].narrow(-1, start, width), ctx.shared) if wanted else None
            )
            start += width
        return None, None, *input_gradients


def _norm_gradient(gradient: Tensor, z: Tensor, mean: Tensor, inverse_std: Tensor) -> Tensor:
    return torch.ops.aten.native_layer_norm_backward(
        gradient, z, z.shape[-1:], mean, inverse_std, None, None, [True, False, False]
    )[0]


def _product(left: Tensor, right: Tensor) -> Tensor:
    return torch.bmm(left, right) if left.dim() == 3 else torch.mm(left, right)


def _gradient_of(parameter: Tensor) -> Tensor:
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad


def _add_weight_gradient(total: Tensor, gradient: Tensor, x: Tensor) -> None:
    if x.shape[-1] < gradient.shape[-1] or x.dtype != total.dtype:
        total.add_(_product(x.mT, gradient).mT)  # BLAS is far faster at a wide result than at a tall one
    elif total.dim() == 3:
        total.baddbmm_(gradient.mT, x)
    else:
        total.addmm_(gradient.mT, x)


def _input_gradient(gradient: Tensor, weight: Tensor, shared: bool) -> Tensor:
    product = _product(weight.mT, gradient.mT).mT  # for few inputs, the layout that BLAS is fast at
    return product.sum(0) if shared else product
