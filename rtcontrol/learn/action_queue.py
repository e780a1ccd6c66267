"""The actions in flight, as they appear in x."""

import torch
from torch import Tensor

from rtcontrol.robot.spaces import Spaces


class ActionQueue:
    def __init__(self, spaces: Spaces, device: torch.device) -> None:
        self._copies = [(copy, torch.tensor(copy.scale, device=device)) for copy in spaces.action_copies]

    def with_newest(self, next_observation: Tensor, action: Tensor) -> Tensor:
        """xₜ₊₁ as it would be had step t chosen `action`. Gradients flow to the action."""
        result = next_observation.clone()
        for copy, scale in self._copies:
            value = scale * action
            if copy.clip is not None:
                value = value.clamp(-copy.clip, copy.clip)
            result[:, copy.start : copy.start + action.shape[1]] = value
        return result
