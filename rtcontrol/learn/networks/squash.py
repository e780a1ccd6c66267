"""A draw from a tanh-Gaussian and its log-probability, as a single node for autograd."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

LOG_STD_RANGE = -20.0, 2.0


def squashed_sample(parameters: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """From (B, 2·act) means then log σ, and (B, act) standard normal draws: a (B, act) and log π(a) (B,)."""
    return _SquashedSample.apply(parameters, noise)


class _SquashedSample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, parameters: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, free_log_std = parameters.chunk(2, dim=1)
        log_std = free_log_std.contiguous().clamp(*LOG_STD_RANGE)
        deviation = log_std.exp().mul_(noise)
        z = mean + deviation
        action = z.tanh()
        # −log π = Σ log σ + ε²/2 + log(2π)/2 + log(1 − tanh² z). As 2(log 2 − logaddexp(z, −z)), the last
        # term stays finite where tanh z rounds to ±1.
        surprise = log_std.addcmul_(noise, noise, value=0.5).sub_(torch.logaddexp(z, -z), alpha=2).sum(1)
        constant = noise.shape[1] * (math.log(2 * math.pi) / 2 + 2 * math.log(2))
        ctx.save_for_backward(action, deviation, free_log_std)
        return action, surprise.add_(constant).neg_()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_action: Tensor, d_log_prob: Tensor) -> tuple[Tensor, None]:
        action, deviation, free_log_std = ctx.saved_tensors
        d_log_prob = d_log_prob.unsqueeze(1)
        d_z = torch.ops.aten.tanh_backward.default(d_action, action).addcmul_(d_log_prob, action, value=2)
        d_log_std = (d_z * deviation).sub_(d_log_prob)
        d_log_std = torch.ops.aten.hardtanh_backward.default(d_log_std, free_log_std, *LOG_STD_RANGE)
        return torch.cat((d_z, d_log_std), dim=1), None
