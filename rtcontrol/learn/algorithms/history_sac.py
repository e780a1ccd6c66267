"""Soft actor-critic over the last K steps, read by Transformers (CTSAC, 2025), with PopArt."""

import torch
from pydantic import Field, model_validator
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import Algorithm, bounded, regression_loss, soft_value, td_target
from rtcontrol.learn.hyperparameters import (
    Ceiling,
    Fraction,
    LearningRate,
    NoiseSettings,
    NStep,
    Scale,
    TargetSettings,
    Weight,
    Width,
)
from rtcontrol.learn.networks.actor_critic import Critics, StochasticActor
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.networks.transformer import Transformer
from rtcontrol.learn.replay.uniform import ReplayShape
from rtcontrol.learn.replay.windows import WindowBatch, WindowReplay
from rtcontrol.learn.report import Report


class HistorySacSettings(TargetSettings, NoiseSettings):
    lr: LearningRate = 5e-4
    gamma: float = Field(default=0.98, ge=0, le=1)
    tau: Fraction = 0.02
    batch_size: int = Field(default=128, ge=1, le=65536)
    hidden: list[Width] = Field(default=[128, 128], min_length=1, max_length=16)
    reward_scale: Scale = 5.0
    max_gradient_norm: Ceiling | None = 0.5
    n_step: NStep = 1
    policy_delay: int = Field(default=2, ge=1, le=16)
    window: int = Field(default=10, ge=2, le=1000)
    width: Width = 32
    heads: Width = 2
    layers: int = Field(default=1, ge=1, le=16)
    alpha: Weight = 0.3
    alpha_decay: Weight = 3e-4

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> "HistorySacSettings":
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class Reader(Transformer):
    """From a window to what an MLP reads: the newest x itself, and the Transformer's summary."""

    def __init__(
        self, spaces: Spaces, settings: HistorySacSettings, members: int, generator: torch.Generator
    ) -> None:
        inputs = spaces.observation_size + spaces.action_size
        super().__init__(
            inputs, settings.window, settings.width, settings.heads, settings.layers, members, generator
        )
        self._action_size = spaces.action_size

    def read(self, x: Tensor, past: Tensor) -> Tensor:
        """(members, B, obs + width). The newest step's action is yet to be chosen, and reads as zeros."""
        ones = torch.ones_like(x[:, :1])
        newest = torch.cat((x, (0 * ones).expand(-1, self._action_size), ones), dim=1)
        steps = torch.cat((past, newest.unsqueeze(1)), dim=1)
        present = steps[:, :, -1:]
        summary = self(steps[:, :, :-1] * present, present[:, :, 0])
        return torch.cat((x.expand(int(summary.shape[0]), -1, -1), summary), dim=2)


class HistoryActor(StochasticActor):
    def __init__(self, spaces: Spaces, settings: HistorySacSettings, generator: torch.Generator) -> None:
        super().__init__(spaces, settings, generator, settings.width)
        self.window = settings.window
        self.reader = Reader(spaces, settings, 1, generator)

    def forward(self, x: Tensor, noise: Tensor, *past: Tensor) -> Tensor:
        return super().forward(self.reader.read(x, *past)[0], noise)


class HistoryCritics(Critics):
    def __init__(
        self, spaces: Spaces, settings: HistorySacSettings, generator: torch.Generator, of_action: bool
    ) -> None:
        """Two Qs, or one V. Each member reads the window with a Transformer of its own."""
        members, inputs = (
            1 + of_action,
            spaces.observation_size + settings.width + of_action * spaces.action_size,
        )
        super().__init__(inputs, settings, generator, members)
        self.reader = Reader(spaces, settings, members, generator)


class HistorySac(Algorithm):
    settings_type = HistorySacSettings
    fine_tunes = True
    settings: HistorySacSettings
    actor: HistoryActor
    level: Tensor
    updates_at_level: Tensor

    def __init__(self, settings: HistorySacSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.period = settings.policy_delay
        self.actor = HistoryActor(spaces, settings, self.weight_generator).flatten(device)
        self.critic = HistoryCritics(spaces, settings, self.weight_generator, of_action=True).flatten(device)
        self.value = HistoryCritics(spaces, settings, self.weight_generator, of_action=False).flatten(device)
        self.value_target = self.value.target_copy()
        self.popart = PopArt(self.critic, self.value, self.value_target, enabled=settings.popart)
        self.actor_adam = Adam(settings, actor=self.actor)
        self.critic_adam = Adam(settings, critic=self.critic, value=self.value)
        self.register_buffer("level", torch.zeros((), device=device))
        self.register_buffer("updates_at_level", torch.zeros((), dtype=torch.float64, device=device))

    def make_replay(self, shape: ReplayShape) -> WindowReplay:
        return WindowReplay(shape, self.settings.window)

    def at_step(self, steps: int, level: int = 0) -> None:
        super().at_step(steps, level)
        self.updates_at_level.mul_(self.level == level)
        self.level.fill_(level)

    def update(self, batch: WindowBatch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        normalizer = self.normalizer
        h = normalizer(batch.observation), normalizer.steps(batch.past)
        next_h = normalizer(batch.next_observation), normalizer.steps(batch.next_past)
        moves_policy = phase == self.period - 1

        # α = α₀ / (1 + k·n)
        alpha = (settings.alpha / (1 + settings.alpha_decay * self.updates_at_level)).float().view(1)
        self.updates_at_level.add_(1)

        # y_Q = c·r + γᵏ(1 − d) V′(h′)
        with torch.no_grad():
            next_v = popart.unnormalize(self.value_target(self.value_target.reader.read(*next_h))[0])
            y = bounded(td_target(settings.reward_scale * batch.reward, batch.discount, next_v), settings)
        popart.update(y)

        # y_V = min Q(h, ã) − α log π(ã|h), with only the last action redrawn. The actor maximises the same.
        read_by_q = self.critic.reader.read(*h)
        with torch.set_grad_enabled(moves_policy):
            a, log_prob = self.actor.sample(self.actor.reader.read(*h)[0], self.noise())
            policy_q = self.critic(read_by_q.detach(), a.expand(2, -1, -1), frozen=True).min(0).values
            soft_q = soft_value(policy_q, alpha / popart.sigma, log_prob)
        report: Report = {"policy/alpha": alpha[0], "policy/entropy": lambda: -log_prob.mean()}
        if moves_policy:
            actor_loss = -soft_q.mean()
            report |= self.actor_adam.minimize(actor_loss) | {"loss/actor": actor_loss}

        q = self.critic(read_by_q, batch.action.expand(2, -1, -1))
        critic_loss = regression_loss(q, popart.normalize(y))
        value_loss = regression_loss(self.value(self.value.reader.read(*h)), soft_q.detach())
        report |= self.critic_adam.minimize(critic_loss + value_loss)
        if moves_policy:
            self.value_target.move_towards(self.value, settings.tau)
        return report | {"loss/critic": critic_loss, "loss/value": value_loss} | popart.report(q, y)


ALGORITHM = HistorySac
