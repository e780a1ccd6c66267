"""A denoising diffusion model over actions, conditioned on x."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.networks.actor_critic import Network
from rtcontrol.learn.networks.choices import one_hot_of_best
from rtcontrol.learn.networks.mlp import Layer


class _Mish(torch.autograd.Function):
    """x·tanh(log(1 + eˣ)) from one exponential. On the CPU, torch's own costs more than the layer before it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        # With u = 1/(1 + eˣ), the sigmoid of −x, the tanh is 2/(1 + u²) − 1.
        u = x.neg().sigmoid_()
        r = (u * u).add_(1).reciprocal_()
        gate = r.mul(2).sub_(1)
        ctx.save_for_backward(x, u, r, gate)
        return x * gate

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        x, u, r, gate = ctx.saved_tensors
        slope = (u * r).square_()  # the gate's is 4u²r²(1 − u)
        slope.addcmul_(slope, u, value=-1)
        return torch.addcmul(gate, slope, x, value=4).mul_(gradient)


class MishMLP(nn.Module):
    def __init__(self, sizes: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        self.layers = [Layer((), inputs, outputs, generator) for inputs, outputs in pairwise(sizes)]
        for index, layer in enumerate(self.layers):
            self.add_module(f"layer{index}", layer)

    def forward(self, x: Tensor) -> Tensor:
        mish = _Mish.apply if self.training and x.is_cpu else nn.functional.mish
        for index, layer in enumerate(self.layers):
            x = nn.functional.linear(mish(x) if index else x, layer.weight, layer.bias)
        return x


class Diffusion(Network):
    """It predicts the noise in an action. The step enters as a one-hot, there being so few."""

    kept: Tensor

    def __init__(self, spaces: Spaces, hidden: Sequence[int], steps: int, generator: torch.Generator) -> None:
        super().__init__()
        self.steps = steps
        self.mlp = MishMLP(
            [spaces.observation_size + spaces.action_size + steps, *hidden, spaces.action_size], generator
        )  # type: ignore[assignment]
        # The variance-preserving schedule, which ends near pure noise however few the steps.
        self._alphas = [math.exp(-0.1 / steps - 4.95 * (2 * t - 1) / steps**2) for t in range(1, steps + 1)]
        self._kept = list(accumulate(self._alphas, mul, initial=1.0))
        self.register_buffer("kept", torch.tensor(self._kept[1:]), persistent=False)

    def forward(self, x: Tensor, noise: Sequence[Tensor]) -> Tensor:
        """Actions, from `steps` standard normal draws (B, act). Gradients pass through every step."""
        action = noise[0]
        places = torch.arange(self.steps, device=x.device)
        for t in reversed(range(self.steps)):
            alpha = self._alphas[t]
            kept_before = self._kept[t]
            kept = self._kept[t + 1]
            predicted = self.mlp(
                torch.cat((x, action, (places == t).to(x.dtype).expand(x.shape[0], -1)), dim=1)
            )
            clean = ((action - math.sqrt(1 - kept) * predicted) / math.sqrt(kept)).clamp(-1, 1)
            if t == 0:
                break
            # The posterior of the step before, given the clean action.
            mean = (
                math.sqrt(kept_before) * (1 - alpha) * clean + math.sqrt(alpha) * (1 - kept_before) * action
            )
            action = mean / (1 - kept) + math.sqrt((1 - alpha) * (1 - kept_before) / (1 - kept)) * noise[t]
        return clean

    def denoising_loss(self, x: Tensor, action: Tensor, noise: Tensor, step_noise: Tensor) -> Tensor:
        """`step_noise` (B, 1) is standard normal too, and picks each row's step uniformly."""
        share = 0.5 + 0.5 * torch.erf(step_noise / math.sqrt(2))
        step = one_hot_of_best(-(share * self.steps - 0.5 - torch.arange(self.steps, device=x.device)).abs())
        kept = (step @ self.kept).unsqueeze(1)
        noisy = kept.sqrt() * action + (1 - kept).sqrt() * noise
        return (self.mlp(torch.cat((x, noisy, step), dim=1)) - noise).square().mean()
