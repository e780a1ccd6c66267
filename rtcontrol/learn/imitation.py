"""Cloning demonstrations, and holding an actor near them while its critics know too little to lead it."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.control.step import Outcome
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import Algorithm
from rtcontrol.learn.distributed import ranks
from rtcontrol.learn.hyperparameters import CLONE_UPDATES, CloneSettings, ImitationSettings
from rtcontrol.learn.networks.actor_critic import Actor
from rtcontrol.learn.networks.temperature import Temperature
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.uniform import Replay, room_for
from rtcontrol.learn.report import Report

_HIGHEST_FIRST_ALPHA = 0.01
"""As a share of the values' spread."""
_LONGEST_SUCCESS = 1000
"""Of a longer episode, only this many last steps are imitated."""


class ImitatingAlgorithm(Algorithm):
    """With neither `clone_updates` nor an `imitation_weight` it adds nothing."""

    defaults_for_cloning: ClassVar[dict[str, Any]] = {"clone_updates": CLONE_UPDATES, "imitation_weight": 1}
    fine_tunes = True
    actor_adam: Adam

    def __init__(self, settings: Any, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.examples: Replay | None = None
        self._unfinished: dict[int, Transitions] = {}
        self._input_noise = _input_noise(settings, spaces).to(device)
        self._critics_share = torch.ones((), device=device)
        self._slack = torch.ones((), device=device)
        """What the imitation's weight has been divided by."""

    @property
    def learning_actor(self) -> Actor:
        """The one whose draws have gradients."""
        return self.actor

    @property
    def actor_only_updates(self) -> int:
        return int(self.settings.clone_updates)

    def make_room_for_examples(self, steps: int) -> None:
        capacity = room_for(steps, self.spaces) + max(1, self.settings.replay_size // 10)
        self.examples = self.make_replay(self.replay_shape()._replace(capacity=capacity))

    def imitate(self, stream: int, transitions: Transitions) -> None:
        if self.examples is not None:
            self.examples.add(stream, transitions)

    def remember(self, stream: int, transitions: Transitions) -> None:
        super().remember(stream, transitions)
        if self.examples is not None and self.settings.imitate_successes:
            self._imitate_successes(stream, transitions)

    def at_update(self, updates: int) -> None:
        settings: ImitationSettings = self.settings
        if settings.imitation_weight:
            progress = max(0, updates - settings.clone_updates) / settings.imitation_updates
            self._critics_share.fill_(min(1.0, progress))
            self._slack.fill_(max(1.0, progress))

    def alpha_of(self, temperature: Temperature) -> Tensor:
        """α would rise without end against an imitation that keeps the entropy low, and then drown the rewards."""
        if self.settings.imitation_weight:
            temperature.keep_below(_HIGHEST_FIRST_ALPHA * self._slack * self.popart.sigma)
        return temperature()

    def clone(self) -> Report:
        examples = self._draw_examples()
        self.normalizer.update(examples.observation)
        loss = self.imitation_loss(examples)
        return self.move_actor(loss, with_encoder=True) | {"loss/imitation": loss}

    def train_actor(self, loss: Tensor) -> Report:
        """One step down the algorithm's own `loss`, and down the imitation loss if that has a weight."""
        if not (self.settings.imitation_weight and self.examples):
            return self.move_actor(loss) | {"loss/actor": loss}
        imitation = self.imitation_loss(self._draw_examples())
        total = self._critics_share * loss + self.settings.imitation_weight * imitation / self._slack
        return self.move_actor(total, with_encoder=True) | {"loss/actor": loss, "loss/imitation": imitation}

    def move_actor(self, loss: Tensor, with_encoder: bool = False) -> Report:
        return self.actor_adam.minimize(loss)

    def imitation_loss(self, examples: Any) -> Tensor:
        """The actor's error, and a Gaussian prior on its weights, which counts for more against few and noisy steps.

        Those would be learned by heart without it, while any fixed penalty blurs exact demonstrations.
        """
        actor = self.learning_actor
        error = actor.imitation_loss(self.example_inputs(examples), examples.action)
        size = torch.stack([layer.weight.square().sum() for layer in actor.mlp.layers]).sum()
        count = (self.memory if self.examples is None else self.examples).length.float()
        if ranks.count() > 1:
            count = ranks.broadcast(count)
        return error + self.settings.clone_penalty * error.detach() / count * size

    def example_inputs(self, examples: Any) -> Tensor:
        """x as the actor takes it, with noise on the past actions."""
        x = self.normalizer(examples.observation)
        noise = torch.randn(x.shape, generator=self.generator, device=self.device)
        return x.addcmul(noise, self._input_noise)

    def _imitate_successes(self, stream: int, new: Transitions) -> None:
        steps = self._unfinished.pop(stream).joined(new) if stream in self._unfinished else new
        for number in np.unique(steps.episode):
            episode = steps.rows(np.flatnonzero(steps.episode == number)[-_LONGEST_SUCCESS:])
            if episode.outcome[-1] == Outcome.SUCCESS:
                episode.follows[0] = False
                self.imitate(stream, episode)
            elif number == steps.episode[-1]:
                self._unfinished[stream] = episode

    def _draw_examples(self) -> Any:
        assert self.examples is not None
        examples = self.examples.sample(self.settings.batch_size, 1, self.generator)
        return ranks.share_out(examples) if ranks.count() > 1 else examples


def _input_noise(settings: CloneSettings, spaces: Spaces) -> Tensor:
    noise = torch.zeros(spaces.observation_size)
    for copy in spaces.action_copies:
        noise[copy.start : copy.start + spaces.action_size] = settings.clone_action_noise
    return noise
