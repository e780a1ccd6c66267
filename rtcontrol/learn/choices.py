"""The discrete parts of an action, as one-hot groups that follow its continuous values."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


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


def entropy(log_probabilities: Tensor) -> Tensor:
    return -(log_probabilities.exp() * log_probabilities).sum(1)
