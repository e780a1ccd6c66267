"""The replay of the run that is being fine-tuned. It steadies the critics until the new robot has steps enough."""

from typing import Any

import torch
from torch import Tensor

from rtcontrol.learn.replay.uniform import Replay

_FIRST_SHARE = 0.5


class EarlierSteps:
    def __init__(self, memory: Replay, fade_steps: int, device: torch.device) -> None:
        self.memory = memory
        self._fade_steps = fade_steps
        self._share = torch.zeros((), device=device)
        """Of a batch. It is in a tensor, so that a recorded update sees it change."""

    def at_step(self, steps: int) -> None:
        self._share.fill_(_FIRST_SHARE * max(0.0, 1 - steps / self._fade_steps))

    def mixed(self, own: Any, earlier: Any, generator: torch.Generator) -> Any:
        """From two batches of one size, each row of which is the earlier one's by the present chance."""
        is_earlier = torch.rand(len(own.reward), generator=generator, device=self._share.device) < self._share

        def choose(old: Tensor, new: Tensor) -> Tensor:
            return torch.where(is_earlier.view(-1, *[1] * (new.dim() - 1)), old, new)

        return type(own)(*map(choose, earlier, own))
