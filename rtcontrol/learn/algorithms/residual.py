"""TD3 on a bounded correction to a frozen policy (Johannink et al. 2019; Ankile et al. 2025), with PopArt.

The critics learn first: from the base alone, and then with noise. The actor starts at zero, and moves slowly.
"""

from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from rtcontrol.config.numbers import is_number
from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import bounded, regression_loss, td_target
from rtcontrol.learn.hyperparameters import (
    Fraction,
    ImitationSettings,
    LearningRate,
    NoiseSettings,
    NStep,
    Seconds,
    StepsOrZero,
    TargetSettings,
    Weight,
    Width,
)
from rtcontrol.learn.image_algorithm import ImageAlgorithm
from rtcontrol.learn.networks.actor_critic import Critics
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.networks.residual import ResidualActor
from rtcontrol.learn.networks.vision import VisionSettings
from rtcontrol.learn.replay.frames import ImageBatch
from rtcontrol.learn.replay.uniform import Batch
from rtcontrol.learn.report import Report

_NOISY_STEPS_FIRST = 600
"""Only noise shows the critics what a correction does. An actor that moved before it would follow their guesses."""


class ResidualSettings(TargetSettings, VisionSettings, ImitationSettings, NoiseSettings):
    lr: LearningRate = 1e-3
    hidden: list[Width] = Field(default=[128, 128], min_length=1, max_length=16)
    gamma: float = Field(default=0.97, ge=0, le=1)
    normalize_observations: bool = True
    tau: Fraction = 0.02
    n_step: NStep = 5
    warmup: StepsOrZero = 200
    """Steps before the first update. None is random."""
    base_steps: StepsOrZero = 0
    """For this many of the robots' steps the base acts alone, which gives its score."""
    actor_rate: Fraction = 0.1
    exploration_noise: Weight = 0.4
    """In bounds."""
    noise_seconds: Seconds = 0.05
    correction_cost: Weight = 0.03
    """Of the mean squared correction, in bounds, against the values' spread. What gains nothing then fades."""
    policy_delay: int = Field(default=2, ge=1, le=16)


class Residual(ImageAlgorithm):
    settings_type = ResidualSettings
    corrects_a_base = True
    takes_choices = True
    has_the_actor_of_bc = False
    defaults_for_cloning: ClassVar[dict[str, Any]] = {}
    settings: ResidualSettings
    actor: ResidualActor

    def __init__(self, settings: ResidualSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.period = settings.policy_delay
        self.actor = ResidualActor(spaces, settings, self.weight_generator, self.features).flatten(device)
        inputs = self.actor.input_size + spaces.action_size + spaces.continuous_size
        self.critic = Critics(inputs, settings, self.weight_generator, layer_norm=True).flatten(device)
        self.critic_target = self.critic.target_copy()
        self.popart = PopArt(self.critic, self.critic_target, enabled=settings.popart)
        self.actor_adam = Adam(settings, actor=self.actor)
        self.critic_adam = Adam(settings, critic=self.critic)
        self.add_encoder()

    @classmethod
    def defaults_for(cls, spaces: Spaces, values: dict[str, Any]) -> dict[str, Any]:
        base_steps = values.get("base_steps", 0)
        return {"critic_first_steps": base_steps + _NOISY_STEPS_FIRST} if is_number(base_steps) else {}

    def at_step(self, steps: int, level: int = 0) -> None:
        super().at_step(steps, level)
        settings = self.settings
        self.actor.exploration.data.fill_(settings.exploration_noise * (steps >= settings.base_steps))

    def update(self, batch: Batch | ImageBatch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        x, next_x = self.inputs(batch)

        # y = c·r + γᵏ(1 − d) mean Q′(x′, a′), where a′ is the next sum, with the robot's own noise
        with torch.no_grad():
            next_a = self.actor(next_x, self.noise())
            next_q = popart.unnormalize(self.critic_target(*self._for_critics(next_x, next_a)).mean(0))
            y = bounded(td_target(settings.reward_scale * batch.reward, batch.discount, next_q), settings)
        popart.update(y)

        q = self.critic(*self._for_critics(x, batch.action))
        critic_loss = regression_loss(q, popart.normalize(y))
        report = self.train_critics(self.critic_adam, critic_loss, x, getattr(batch, "image", None))

        # The actor maximises the mean Q, less the cost of its correction.
        if phase == self.period - 1:
            x = x.detach()
            residual = self.actor.residual(x)
            a = self.actor.corrected(x, residual)
            value = self.critic(*self._for_critics(x, a), frozen=True).mean()
            report |= self.train_actor(settings.correction_cost * residual.square().mean() - value)
            report["policy/correction"] = residual.detach().abs().mean()
        self.critic_target.move_towards(self.critic, settings.tau)
        return report | popart.report(q, y)

    def _for_critics(self, x: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Beside the sum goes the correction in it, which is too small a part of it to be told apart quickly."""
        residual = self.actor.residual_in(x, action).asinh()  # a person's can be many bounds
        return self.actor.inputs(x), action, residual


ALGORITHM = Residual
