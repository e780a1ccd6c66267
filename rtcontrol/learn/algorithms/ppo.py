"""Proximal policy optimisation (Schulman et al. 2017), with PopArt, for continuous, discrete and mixed actions."""

import math
from functools import cached_property
from pathlib import Path

import torch
from pydantic import Field, field_validator
from torch import Tensor, nn

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import Algorithm, regression_loss, same_shape
from rtcontrol.learn.extra_loss import ExtraLoss
from rtcontrol.learn.hyperparameters import Ceiling, LearningRate, Scale, StepsOrZero, Weight, Width
from rtcontrol.learn.networks.actor_critic import Actor, Critics
from rtcontrol.learn.networks.choices import draw_choices, entropy, join_parts, split_parts
from rtcontrol.learn.networks.mlp import MLP
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.replay.rollouts import RolloutBatch, Rollouts, RolloutSettings
from rtcontrol.learn.report import Report

_LOG_ROOT_TAU = math.log(math.tau) / 2


class PpoSettings(RolloutSettings):
    lr: LearningRate = 5e-4
    batch_size: int = Field(default=64, ge=1, le=65536)
    hidden: list[Width] = Field(default=[64, 64], min_length=1, max_length=16)
    warmup: StepsOrZero = 0
    max_gradient_norm: Ceiling | None = 0.5
    clip: Ceiling = 0.2
    value_weight: Weight = 0.5
    entropy_weight: Weight = 1e-4
    initial_std: Scale = 1.0
    extra_loss: str | None = None
    extra_loss_weight: Weight = 1.0

    @field_validator("extra_loss")
    @classmethod
    def _found_from_any_folder(cls, name: str | None) -> str | None:
        file, _, function = (name or "").rpartition(":")
        return f"{Path(file).expanduser().resolve()}:{function}" if file.endswith(".py") else name


class PpoActor(Actor):
    """A Gaussian whose σ does not depend on x, squashed by tanh, and a categorical for each discrete part.

    A draw is an action before tanh. Log-probabilities are of draws: in a ratio, tanh's correction cancels.
    """

    def __init__(self, spaces: Spaces, settings: PpoSettings, generator: torch.Generator) -> None:
        super().__init__()
        self.noise_size = spaces.action_size
        self._choices = spaces.choices
        self.mlp = MLP(
            [spaces.observation_size, *settings.hidden, spaces.action_size],
            generator,
            None,
            settings.precision,
        )
        for parameter in self.mlp.layers[-1].parameters():
            parameter.data *= 0.01  # so that it starts with no preference
        if spaces.continuous_size:
            self.log_std = nn.Parameter(torch.full((spaces.continuous_size,), math.log(settings.initial_std)))

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        return self.explore(x, noise)[0]

    def explore(self, x: Tensor, noise: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        """The extras are the draw, and then its log-probability."""
        outputs = self.mlp(x)
        (mean, logits) = split_parts(outputs, self._choices)
        (normal, draws) = split_parts(noise, self._choices)
        picks = draw_choices(logits, draws)
        samples = [] if mean is None or normal is None else [mean + self.log_std.exp() * normal]
        draw = join_parts(samples + picks)
        action = join_parts([sample.tanh() for sample in samples] + picks)
        return action, torch.cat((draw, self.measure(outputs, draw)[0].unsqueeze(1)), dim=1)

    def measure(self, outputs: Tensor, draw: Tensor) -> tuple[Tensor, Tensor]:
        """Under the MLP's `outputs`: the draws' log-probabilities (B,), and the mean entropy. Parts add."""
        (mean, logits) = split_parts(outputs, self._choices)
        (sample, picks) = split_parts(draw, self._choices)
        log_probs = []
        entropies = []
        if mean is not None and sample is not None:
            deviation = (sample - mean) / self.log_std.exp()
            log_probs.append(-0.5 * deviation * deviation - (self.log_std + _LOG_ROOT_TAU))
            entropies.append((self.log_std + (_LOG_ROOT_TAU + 0.5)).sum())
        for one, pick in zip(logits, picks, strict=True):
            log_probabilities = one.log_softmax(1)
            log_probs.append(log_probabilities * pick)
            entropies.append(entropy(log_probabilities).mean())
        return join_parts(log_probs).sum(1), sum(entropies[1:], entropies[0])

    def typical(self, x: Tensor) -> Tensor:
        """The action without noise, with each discrete part as its probabilities."""
        mean, logits = split_parts(self.mlp(x), self._choices)
        return join_parts(([] if mean is None else [mean.tanh()]) + [one.softmax(1) for one in logits])


class Ppo(Algorithm):
    settings_type = PpoSettings
    on_policy = takes_choices = True
    settings: PpoSettings
    actor: PpoActor

    def __init__(self, settings: PpoSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.actor = PpoActor(spaces, settings, self.weight_generator).flatten(device)
        self.critic = Critics(spaces.observation_size, settings, self.weight_generator, members=1).flatten(
            device
        )
        self.popart = PopArt(self.critic, enabled=settings.popart)
        self.adam = Adam(settings, actor=self.actor, critic=self.critic)
        self._clip = torch.tensor(settings.clip, device=device)
        self._extra_loss = ExtraLoss(settings.extra_loss) if settings.extra_loss else None
        self.recordable = self._extra_loss is None  # so that a user's function may do as it likes

    @staticmethod
    def rehearse(settings: PpoSettings, spaces: Spaces) -> None:
        if settings.extra_loss:
            algorithm = Ppo(settings, spaces, 0, torch.device("cpu"))
            assert algorithm._extra_loss is not None
            algorithm._extra_loss.rehearse(algorithm._typical_action, algorithm.sample())

    @cached_property
    def memory(self) -> Rollouts:
        return Rollouts(self.settings, self.spaces, self.device, self._value)

    def at_step(self, steps: int, level: int = 0) -> None:
        super().at_step(steps, level)
        self._clip.fill_(self.settings.clip * self.share_left(steps))

    def sample(self) -> RolloutBatch:
        return self.memory.sample()

    def update(self, batch: RolloutBatch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        x = self.normalizer(batch.observation)

        # The actor maximises min(ρA, clip(ρ, 1 ± ε)·A), with ρ = π(a|x) / the recorded probability.
        log_prob, mean_entropy = self.actor.measure(self.actor.mlp(x), batch.draw)
        same_shape(log_prob.shape, batch.log_prob.shape, batch.advantage.shape)
        log_ratio = log_prob - batch.log_prob
        ratio = log_ratio.clamp(max=20).exp()  # an infinity would become a NaN in the backward pass
        clipped = ratio.clamp(1 - self._clip, 1 + self._clip)
        actor_loss = -torch.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()

        popart.update(batch.value_target)
        v = self.critic(x)
        critic_loss = regression_loss(v, popart.normalize(batch.value_target))

        loss = actor_loss + settings.value_weight * critic_loss - settings.entropy_weight * mean_entropy
        report: Report = {
            "loss/actor": actor_loss,
            "loss/critic": critic_loss,
            "policy/entropy": mean_entropy,
        }
        if self._extra_loss:
            extra = report["loss/extra"] = self._extra_loss(self._typical_action, batch)
            loss = loss + settings.extra_loss_weight * extra
        report |= self.adam.minimize(loss)

        report["policy/kl"] = lambda: (ratio - 1 - log_ratio).mean()
        report["policy/clipped_share"] = lambda: (ratio != clipped).float().mean()
        return report | popart.report(v, batch.value_target)

    def _value(self, observation: Tensor) -> Tensor:
        return self.popart.unnormalize(self.critic(self.normalizer(observation))[0])

    def _typical_action(self, observation: Tensor) -> Tensor:
        return self.actor.typical(self.normalizer(observation))


ALGORITHM = Ppo
