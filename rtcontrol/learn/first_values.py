"""Where the critics begin, so that neither a constant in the rewards nor their unit matters.

Critics that begin at 0 spend hundreds of updates climbing to the level of the returns, and the policy follows
their errors on the way. The rewards themselves stay as they are, so a bonus for staying alive keeps its worth.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from rtcontrol.learn.distributed import ranks

_LONGEST_HORIZON = 1e4
"""In steps, for a discount of 1."""
_ROUNDING = 1e-6
"""Of a float32, as a share of its size."""


class FirstValues(NamedTuple):
    level: Tensor
    """The one value for all states that makes the TD errors' mean 0."""
    spread: Tensor
    """The standard deviation of those errors, or 1 where all rewards are alike."""


def first_values(reward: Tensor, discount: Tensor) -> FirstValues:
    """From a batch's rewards, and its γᵏ(1 − d)."""
    reward = reward.double()
    fading = torch.ones_like(reward) - discount
    mean_reward = reward.mean()
    mean_fading = fading.mean()
    ranks.average(mean_reward, mean_fading)
    level = mean_reward / mean_fading.clamp(min=1 / _LONGEST_HORIZON)

    errors = reward - fading * level
    variance = errors.square().mean()
    ranks.average(variance)
    spread = variance.sqrt()
    return FirstValues(
        level.float(), torch.where(spread > _ROUNDING * mean_reward.abs(), spread, 1.0).float()
    )
