"""Observation normalisation, which travels inside the exported policy."""

import torch
from torch import Tensor, nn

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.networks.moments import Moments

# Together these keep a feature that was constant in training from swamping the others when it moves.
_LOWEST_STD = 1e-3
_CLIP = 10.0


class Normalizer(nn.Module):
    """Standardises each feature by the statistics of sampled batches. Unless `enabled`, it has no state."""

    damping: Tensor

    def __init__(self, spaces: Spaces, enabled: bool) -> None:
        super().__init__()
        size = spaces.observation_size
        self._enabled = enabled
        self._left_alone = spaces.action_size if spaces.base else 0
        """A base's action, which a correction is added to."""
        if enabled:
            self.moments = Moments(size)
            self.mean = nn.Parameter(torch.zeros(size), requires_grad=False)
            self.std = nn.Parameter(torch.ones(size), requires_grad=False)
            # The past actions together weigh as much as one. At full weight a long queue drowns out the sensors.
            damping = torch.ones(size)
            ages = {copy.age for copy in spaces.action_copies}
            for copy in spaces.action_copies:
                damping[copy.start : copy.start + spaces.action_size] = len(ages) ** 0.5
            self.register_buffer("damping", damping, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if not self._enabled:
            return x
        standard = ((x - self.mean) / self.std).clamp(-_CLIP, _CLIP)
        if kept := self._left_alone:
            return torch.cat((standard[..., :-kept], x[..., -kept:]), dim=-1)
        return standard

    def steps(self, past: Tensor) -> Tensor:
        """The same for the x that each of these steps begins with."""
        if not self._enabled:
            return past
        size = int(self.mean.shape[0])
        return torch.cat((self(past[:, :, :size]), past[:, :, size:]), dim=2)

    def update(self, observations: Tensor) -> None:
        if self._enabled:
            self.moments.update(observations)
            self.mean.copy_(self.moments.mean)
            self.std.copy_(self.moments.std(_LOWEST_STD, 1e18)).mul_(self.damping)
