"""Actors and critics. Each keeps its weights in one flat buffer, so that one operation moves them all."""

import copy
import math
from collections.abc import Iterator
from typing import TypeVar

import torch
from torch import Tensor, nn

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.learn.networks.choices import (
    draw_choices,
    entropy,
    gumbel,
    join_parts,
    one_hot_of_best,
    split_parts,
    with_logit_penalty,
)
from rtcontrol.learn.networks.mlp import MLP
from rtcontrol.learn.networks.squash import LOG_STD_RANGE, squashed_sample

NetworkT = TypeVar("NetworkT", bound="Network")
_CLONE_LOG_STD = math.log(0.2)
"""What a clone explores with. The spread of the demonstrations would be no guide: a script's can be 0."""
_SPREAD_WEIGHT = 0.1


class Network(nn.Module):
    """After `flatten`, every parameter is a view of `values`, and its `.grad` a view of `gradients`."""

    mlp: MLP
    values: Tensor
    gradients: Tensor

    def flatten(self: NetworkT, device: torch.device, trainable: bool = True) -> NetworkT:
        self.to(device)
        self.values = torch.cat([parameter.detach().flatten() for parameter in self.parameters()])
        for name, view in list(self.split(self.values)):
            owner, _, attribute = name.rpartition(".")
            setattr(self.get_submodule(owner), attribute, nn.Parameter(view, requires_grad=trainable))
        self.gradients = torch.zeros_like(self.values) if trainable else self.values.new_empty(0)
        if trainable:
            for name, view in self.split(self.gradients):
                self.get_parameter(name).grad = view
        return self

    def split(self, flat: Tensor) -> Iterator[tuple[str, Tensor]]:
        """Views of a buffer that is laid out like `values`, under their parameters' names."""
        start = 0
        for name, parameter in self.named_parameters():
            yield name, flat[start : start + parameter.numel()].view(parameter.shape)
            start += parameter.numel()

    def target_copy(self: NetworkT) -> NetworkT:
        return copy.deepcopy(self).flatten(self.values.device, trainable=False)

    def move_towards(self, online: "Network", tau: float | Tensor) -> None:
        self.values.lerp_(online.values, tau)

    @torch.no_grad()
    def normalize_weights(self) -> None:
        """Scale each hidden unit's incoming weights to length 1.

        Behind a normalisation, weights only grow, and the same learning rate then turns them less and less.
        """
        for layer in self.mlp.layers[:-1]:
            layer.weight.div_(torch.linalg.vector_norm(layer.weight, dim=-1, keepdim=True))


class Actor(Network):
    """What runs on the robot: `forward(x, noise)` is the action, and zero noise gives the greedy one.

    x is (B, obs), noise is (B, noise_size) from the standard normal, and the action is (B, act) in [-1, 1].
    """

    noise_size: int
    window = 1
    """How many steps it reads. Above 1, `forward` takes a third argument: a `WindowBatch`'s past."""

    def explore(self, x: Tensor, noise: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        """The action and, if its algorithm needs them, extras (B, act + 1) for the robot to record with it."""
        return (self(x, noise, *past),)

    def imitation_loss(self, x: Tensor, action: Tensor) -> Tensor:
        """How far its greedy actions are from these."""
        raise NotImplementedError


class StochasticActor(Actor):
    """π(a|x): a diagonal Gaussian, squashed by tanh, and a categorical for each discrete part."""

    def __init__(
        self, spaces: Spaces, settings: AlgorithmSettings, generator: torch.Generator, features: int = 0
    ) -> None:
        """`features`: how many values an encoder joins to x."""
        super().__init__()
        self.noise_size = spaces.action_size
        self._choices = spaces.choices
        sizes = [
            spaces.observation_size + features,
            *settings.hidden,
            spaces.continuous_size + spaces.action_size,
        ]
        self.mlp = MLP(sizes, generator, precision=settings.precision)

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        (gaussian, logits), (normal, draws) = (
            split_parts(part, self._choices) for part in (self.mlp(x), noise)
        )
        parts = draw_choices(logits, draws)
        if gaussian is not None and normal is not None:
            mean, log_std = gaussian.split(int(normal.shape[1]), dim=1)
            parts.insert(0, (mean + log_std.clamp(*LOG_STD_RANGE).exp() * normal).tanh())
        return join_parts(parts)

    def sample(self, x: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The same action (B, act), with gradients, and log π (B, terms).

        The continuous values make one term. Each discrete part makes another, which is its exact expectation.
        """
        (gaussian, logits), (normal, draws) = (
            split_parts(part, self._choices) for part in (self.mlp(x), noise)
        )
        parts = [] if gaussian is None or normal is None else [squashed_sample(gaussian, normal)]
        for one, draw in zip(map(with_logit_penalty, logits), draws, strict=True):
            scores = one + gumbel(draw)
            soft = scores.softmax(1)  # straight through: its gradient, with the one-hot's value
            parts.append((one_hot_of_best(scores) + (soft - soft.detach()), -entropy(one.log_softmax(1))))
        return join_parts([action for action, _ in parts]), join_parts(
            [term.unsqueeze(1) for _, term in parts]
        )

    def imitation_loss(self, x: Tensor, action: Tensor) -> Tensor:
        """The squared error of the continuous values, and the cross-entropy of each discrete part."""
        gaussian, logits = split_parts(self.mlp(x), self._choices)
        values, chosen = split_parts(action, self._choices)
        terms = [-one_hot * group.log_softmax(1) for group, one_hot in zip(logits, chosen, strict=True)]
        if gaussian is not None and values is not None:
            mean, log_std = gaussian.chunk(2, dim=1)
            terms.append((mean.tanh() - values).square())
            terms.append(_SPREAD_WEIGHT * (log_std - _CLONE_LOG_STD).square())
        return join_parts(terms).sum(1).mean()


class DeterministicActor(Actor):
    """μ(x), which explores by adding Gaussian noise."""

    def __init__(
        self, spaces: Spaces, settings: AlgorithmSettings, generator: torch.Generator, exploration: float
    ) -> None:
        super().__init__()
        self.noise_size = spaces.action_size
        self._exploration = exploration
        sizes = [spaces.observation_size, *settings.hidden, spaces.action_size]
        self.mlp = MLP(sizes, generator, precision=settings.precision)

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        return (self.greedy(x) + self._exploration * noise).clamp(-1.0, 1.0)

    def greedy(self, x: Tensor) -> Tensor:
        return self.mlp(x).tanh()

    def imitation_loss(self, x: Tensor, action: Tensor) -> Tensor:
        return (self.greedy(x) - action).square().sum(1).mean()


class Critics(Network):
    """An ensemble of value functions. They return (members, B), in PopArt's normalised units."""

    def __init__(
        self,
        inputs: int,
        settings: AlgorithmSettings,
        generator: torch.Generator,
        members: int = 2,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        self.mlp = MLP([inputs, *settings.hidden, 1], generator, members, settings.precision, layer_norm)

    def forward(self, *inputs: Tensor, frozen: bool = False) -> Tensor:
        return self.mlp(*inputs, frozen=frozen).squeeze(-1)

    def lowest_frozen(self, *inputs: Tensor) -> Tensor:
        """The least of the members' values, (B,), with gradients through to the inputs only."""
        return self(*inputs, frozen=True).min(0).values

    def first_frozen(self, *inputs: Tensor) -> Tensor:
        """The first member alone, (B,), with gradients through to the inputs only."""
        return self.mlp(*inputs, members=1).flatten()
