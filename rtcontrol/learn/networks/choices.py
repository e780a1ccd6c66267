"""The discrete parts of an action, as one-hot groups that follow its continuous values."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_LOGIT_PENALTY = 1e-3


def split_parts(values: Tensor, choices: Sequence[int]) -> tuple[Tensor | None, list[Tensor]]:
    """The columns before the groups, if there are any, and each group's."""
    rest = int(values.shape[1]) - sum(choices)
    sizes = [rest, *choices] if rest else list(choices)
    parts = list(values.split(sizes, dim=1)) if len(sizes) > 1 else [values]
    return (parts[0], parts[1:]) if rest else (None, parts)


def join_parts(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(tuple(parts), dim=1)


def one_hot_of_best(scores: Tensor) -> Tensor:
    places = torch.arange(int(scores.shape[1]), device=scores.device)
    return (places == scores.argmax(1, keepdim=True)).to(scores.dtype)


def gumbel(noise: Tensor) -> Tensor:
    """From standard normal draws. Added to logits, it makes their best a categorical draw; zeros leave the mode."""
    uniform = (0.5 + 0.5 * torch.erf(noise / math.sqrt(2))).clamp(1e-7, 1 - 1e-7)
    return -(-uniform.log()).log()


def draw_choices(logits: Sequence[Tensor], noise: Sequence[Tensor]) -> list[Tensor]:
    return [one_hot_of_best(group + gumbel(draws)) for group, draws in zip(logits, noise, strict=True)]


def with_each_choice(action: Tensor, choices: Sequence[int]) -> list[Tensor]:
    """For each place of each one-hot, the action with that choice and all else as it is."""
    alternatives = []
    start = action.shape[1] - sum(choices)
    for count in choices:
        for one_hot in torch.eye(count, device=action.device):
            group = one_hot.expand(len(action), -1)
            alternatives.append(torch.cat((action[:, :start], group, action[:, start + count :]), dim=1))
        start += count
    return alternatives


def value_with_exact_choices(
    value: Callable[[Tensor, Tensor], Tensor], x: Tensor, action: Tensor, choices: Sequence[int]
) -> Tensor:
    """`value(x, action)`, (B,), whose gradient by each place of a one-hot is the value of that choice.

    A critic is trained only at the one-hots, so its own slope there can point to the worse choice.
    """
    if not choices:
        return value(x, action)
    size = action.shape[1] - sum(choices)
    fixed = action.detach()
    alternatives = with_each_choice(fixed, choices)
    with torch.no_grad():
        values = value(x.repeat(len(alternatives), 1), torch.cat(alternatives)).view(len(alternatives), -1)
    drawn = value(x, torch.cat((action[:, :size], fixed[:, size:]), dim=1))
    return drawn + ((action - fixed)[:, size:] * values.T).sum(1)


def entropy(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.exp() * log_probabilities).sum(1)


class _LogitPenalty(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor) -> Tensor:
        ctx.save_for_backward(logits)
        return logits.view_as(logits)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (logits,) = ctx.saved_tensors
        return gradient.add(logits, alpha=2 * _LOGIT_PENALTY / logits.numel())


def with_logit_penalty(logits: Tensor) -> Tensor:
    """The same logits. A loss that reaches them gains 0.001 of their mean square.

    A choice's gradient vanishes with its probability, so without that an early mistake would be for good.
    """
    return _LogitPenalty.apply(logits)
