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

from rtcontrol.learn.norms import Norm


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
        norms: Sequence[Norm] = (),
    ) -> None:
        """`norms`: for an ensemble, one for each hidden layer, before its ReLU."""
        super().__init__()
        ensemble = () if members is None else (members,)
        self.layers = [Layer(ensemble, inputs, outputs, generator) for inputs, outputs in pairwise(sizes)]
        for index, layer in enumerate(self.layers):
            self.add_module(f"layer{index}", layer)
        self.norms = list(norms)
        for index, norm in enumerate(norms):
            self.add_module(f"norm{index}", norm)
        self._hidden_dtype: torch.dtype = getattr(torch, precision)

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
        return _run(_Layers(weights, biases, self.norms, dtype), inputs, frozen)

    def hidden(self, *inputs: Tensor) -> Tensor:
        """Of a network with norms: the last layer's input. That layer may change before the backward pass."""
        weights, biases = (
            [getattr(layer, kind) for layer in self.layers[:-1]] for kind in ("weight", "bias")
        )
        return _run(_Layers(weights, biases, self.norms, self._hidden_dtype, guarded=False), inputs)

    def head(self, hidden: Tensor) -> Tensor:
        return _run(_Layers([self.layers[-1].weight], [self.layers[-1].bias], [], torch.float32), [hidden])


class _Layers(NamedTuple):
    weights: list[Tensor]
    biases: list[Tensor]
    norms: list[Norm]
    hidden_dtype: torch.dtype
    guarded: bool = True
    """Whether a change to any weight of the network before the backward pass is an error."""


def _run(layers: _Layers, inputs: Sequence[Tensor], frozen: bool = False) -> Tensor:
    if not torch.is_grad_enabled():
        return _activations(inputs, layers, learns=False)[0][-1]
    # One weight goes in as a tensor, so that autograd knows whether this node has anything to learn.
    return _Fused.apply(layers, None if frozen else layers.weights[0], *inputs)


def _activations(inputs: Sequence[Tensor], layers: _Layers, learns: bool) -> tuple[list[Tensor], list[Any]]:
    """Each layer's input and then the output, and what the norms saved.

    The first layer and the output keep the precision of the inputs.
    """
    weights, biases, norms, hidden_dtype, _ = layers
    x = inputs[0] if len(inputs) == 1 else torch.cat(tuple(inputs), dim=-1)
    if weights[0].dim() == 3:
        x = x.expand(weights[0].shape[0], -1, -1)
    activations, saved = [], []
    last = len(norms) or len(weights) - 1
    for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if hidden_dtype != torch.float32 and index > 0:
            dtype = hidden_dtype if index < last else weight.dtype
            x, weight, bias = x.to(dtype), weight.to(dtype), bias if norms else bias.to(dtype)
        activations.append(x)
        if index < len(norms):
            x, kept = norms[index](torch.bmm(x, weight.mT).to(bias.dtype), bias, learns)
            saved.append(kept)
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
        activations, ctx.saved_by_norms = _activations(inputs, layers, ctx.needs_input_grad[1])
        # Saved this way, weights that change before the backward pass raise an error.
        ends_with_relu = len(layers.norms) == len(layers.weights)
        ctx.save_for_backward(
            *activations[: len(layers.weights) + ends_with_relu], *(layers.weights if layers.guarded else ())
        )
        ctx.layers = layers
        ctx.widths = [part.shape[-1] for part in inputs]
        ctx.shared = inputs[0].dim() < layers.weights[0].dim()
        return activations[-1]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, biases, norms, _, _ = ctx.layers
        activations = ctx.saved_tensors
        learns, *inputs_wanted = ctx.needs_input_grad[1:]
        gradient = gradient.contiguous()
        if len(norms) == len(weights):  # it ends with a ReLU
            gradient = torch.ops.aten.threshold_backward.default(gradient, activations[len(weights)], 0)
        for index in reversed(range(len(weights))):
            x, weight, of_bias = activations[index], weights[index], None
            if index < len(norms):
                gradient, of_bias = norms[index].backward(
                    gradient.to(weight.dtype), ctx.saved_by_norms[index], learns
                )
            if gradient.dtype != x.dtype or weight.dtype != x.dtype:
                gradient, weight = gradient.to(x.dtype), weight.to(x.dtype)
            if learns:
                _add_weight_gradient(_gradient_of(weights[index]), gradient, x)
                _gradient_of(biases[index]).add_(gradient.sum(-2) if of_bias is None else of_bias)
            if index > 0:
                if weight.shape[-2] == 1:
                    gradient = torch.mul(gradient, weight, out=torch.empty_like(x))
                else:
                    gradient = _product(gradient, weight)
                torch.ops.aten.threshold_backward.grad_input(gradient, x, 0, grad_input=gradient)
        input_gradients, start = [], 0
        for width, wanted in zip(ctx.widths, inputs_wanted, strict=True):
            input_gradients.append(
                _input_gradient(gradient, weights[0].narrow(-1, start, width), ctx.shared) if wanted else None
            )
            start += width
        return None, None, *input_gradients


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
    product = _product(gradient, weight.mT.contiguous().mT)  # for few inputs, the layout that BLAS is fast at
    return product.sum(0) if shared else product
