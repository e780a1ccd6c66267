"""The actions in flight, as they appear in x."""

import torch
from torch import Tensor

from rtcontrol.config.spaces import Spaces


def why_not_redrawable(spaces: Spaces) -> str | None:
    """Why a stored transition does not hold for any other action, if it does not."""
    if spaces.holds_actions:
        return "needs actions of one period, as a longer one reaches the next state: drop max_action_seconds"
    if spaces.delay < 1:
        return "needs a delay of at least 1, so that a new action cannot reach the next state: use --delay 1"
    if not any(copy.age == 0 for copy in spaces.action_copies):
        return "needs the newest action in the observation: set action_history to at least 1"
    return None


class ActionQueue:
    def __init__(self, spaces: Spaces, device: torch.device) -> None:
        self._copies = [
            (
                copy,
                None if set(copy.scale) == {1} else torch.tensor(copy.scale, device=device),
                None if copy.bounds is None else torch.tensor(copy.bounds, device=device),
            )
            for copy in sorted(spaces.action_copies, key=lambda copy: copy.start)
        ]

    def with_newest(self, observation: Tensor, *actions: Tensor) -> Tensor:
        """x as it would be had the last steps chosen `actions`, newest first. Gradients flow to them."""
        pieces = []
        done = 0
        for copy, scale, bounds in self._copies:
            if copy.age < len(actions):
                value = actions[copy.age] if scale is None else scale * actions[copy.age]
                if bounds is not None:
                    value = value.clamp(bounds[0], bounds[1])
                pieces += [
                    observation[:, done : copy.start],
                    value if copy.clip is None else value.clamp(-copy.clip, copy.clip),
                ]
                done = copy.start + value.shape[1]
        return torch.cat([piece for piece in (*pieces, observation[:, done:]) if piece.shape[1]], dim=1)
