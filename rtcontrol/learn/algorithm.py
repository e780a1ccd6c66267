"""What an algorithm is to the trainer: some networks, and a rule that updates them from a batch."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from rtcontrol.learn.adam import Adam
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.networks import Actor
from rtcontrol.learn.normalizer import Normalizer
from rtcontrol.learn.replay import Batch
from rtcontrol.learn.report import Report
from rtcontrol.robot.spaces import Spaces


class Algorithm(nn.Module):
    """Every module and every Adam that is set as an attribute goes into the checkpoint."""

    settings_type: ClassVar[type[AlgorithmSettings]]
    actor: Actor
    n_step: int = 1
    """The longest run of transitions that one row of a batch may sum."""
    period: int = 1
    """The rule repeats after this many updates; `phase` counts through them."""

    def __init__(self, settings: Any, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.weight_generator = torch.Generator().manual_seed(seed)  # on the CPU, to start alike anywhere
        self.generator = torch.Generator(device)
        self.normalizer = Normalizer(spaces.observation_size, settings.normalize_observations).to(device)
        self._noise_shape = (settings.batch_size, spaces.action_size)

    @staticmethod
    def misfit(spaces: Spaces) -> str | None:
        """Why this algorithm cannot train such a robot, if it cannot."""
        return None

    def update(self, batch: Batch, phase: int) -> Report:
        """One update.

        It is recorded once and replayed, so it may keep state only in its modules and Adams,
        and may neither read a tensor's value on the host nor vary a shape.
        """
        raise NotImplementedError

    def noise(self) -> Tensor:
        """Fresh standard normal draws, (B, act)."""
        return torch.randn(self._noise_shape, generator=self.generator, device=self.device)

    def network_tensors(self) -> dict[str, Tensor]:
        return {f"networks/{name}": tensor for name, tensor in self.state_dict().items()}

    def optimizer_tensors(self) -> dict[str, Tensor]:
        optimizers = [value for value in vars(self).values() if isinstance(value, Adam)]
        return {f"adam/{name}": tensor for adam in optimizers for name, tensor in adam.tensors().items()}


def same_shape(*shapes: torch.Size) -> None:
    """A (B,) against a (B, 1) would broadcast to (B, B), and learn nonsense in silence."""
    if len(set(shapes)) > 1:
        raise ValueError(f"shapes differ: {[tuple(shape) for shape in shapes]}")


def td_target(reward: Tensor, discount: Tensor, next_value: Tensor) -> Tensor:
    """r + γᵏ(1 − d)·v′, all (B,)."""
    same_shape(reward.shape, discount.shape, next_value.shape)
    return torch.addcmul(reward, discount, next_value)


def regression_loss(values: Tensor, target: Tensor) -> Tensor:
    """The sum over critics of each one's mean squared error. `values` is (members, B) and `target` (B,)."""
    same_shape(values.shape[1:], target.shape)
    errors = (values - target).flatten()
    return errors.dot(errors) / target.shape[0]


def soft_value(value: Tensor, alpha: Tensor, log_prob: Tensor) -> Tensor:
    """v − α log π, both (B,)."""
    same_shape(value.shape, log_prob.shape)
    return torch.addcmul(value, alpha, log_prob, value=-1)
