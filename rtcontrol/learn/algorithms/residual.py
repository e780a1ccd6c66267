"""TD3 on a bounded correction to a frozen policy (Johannink et al. 2019; Ankile et al. 2025), with PopArt.

The critics learn first, from the base and a little noise. The actor then starts at zero, and moves slowly.
"""

from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import bounded, regression_loss, td_target
from rtcontrol.learn.hyperparameters import (
    Fraction,
    ImitationSettings,
    LearningRate,
    NStep,
    Scale,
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

_PLAIN_SECONDS = 10
_CRITIC_FIRST_SECONDS = 60
_RELEASE_SECONDS = 240


class ResidualSettings(TargetSettings, VisionSettings, ImitationSettings):
    lr: LearningRate = 1e-3
    hidden: list[Width] = Field(default=[128, 128], min_length=1, max_length=16)
    gamma: float = Field(default=0.97, ge=0, le=1)
    normalize_observations: bool = True
    tau: Fraction = 0.02
    n_step: NStep = 5
    actor_rate: Fraction = 0.1
    exploration_noise: Weight = 0.35
    """In bounds."""
    release_steps: StepsOrZero = 0
    """Over this many of the robots' steps the noise grows to its size, and the cost falls from `first_cost`."""
    first_cost: Scale = 3.0
    noise_seconds: Seconds = 0.05
    correction_cost: Scale = 0.03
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
        inputs = self.actor.input_size + spaces.action_size
        self.critic = Critics(inputs, settings, self.weight_generator, layer_norm=True).flatten(device)
        self.critic_target = self.critic.target_copy()
        self.popart = PopArt(self.critic, self.critic_target, enabled=settings.popart)
        self.actor_adam = Adam(settings, actor=self.actor)
        self.critic_adam = Adam(settings, critic=self.critic)
        self._cost = torch.tensor(settings.correction_cost, device=device)
        self.add_encoder()

    @classmethod
    def defaults_for(cls, spaces: Spaces, values: dict[str, Any]) -> dict[str, Any]:
        return {
            "warmup": round(_PLAIN_SECONDS * spaces.rate_hz),
            "critic_first_steps": round(_CRITIC_FIRST_SECONDS * spaces.rate_hz),
            "release_steps": round(_RELEASE_SECONDS * spaces.rate_hz),
        }

    def at_step(self, steps: int, level: int = 0) -> None:
        super().at_step(steps, level)
        settings = self.settings
        released = min(1.0, steps / settings.release_steps) if settings.release_steps else 1.0
        self.actor.exploration.data.fill_(settings.exploration_noise * released * (steps >= settings.warmup))
        self._cost.fill_(settings.first_cost ** (1 - released) * settings.correction_cost**released)

    def update(self, batch: Batch | ImageBatch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        x, next_x = self.inputs(batch)

        # y = c·r + γᵏ(1 − d) min Q′(x′, a′), where a′ is the next sum, with the robot's own noise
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
            value = (
                self.critic(*self._for_critics(x, self.actor.corrected(x, residual)), frozen=True)
                .amin(0)
                .mean()
            )
            report |= self.train_actor(self._cost * residual.square().mean() - value)
            report["policy/correction"] = residual.detach().abs().mean()
        self.critic_target.move_towards(self.critic, settings.tau)
        return report | popart.report(q, y)

    def _for_critics(self, x: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The sum, as its distance from the base's action in x.

        Given as it is, it would be nearly that action again. The critics would then credit it with what the base's
        action only tells of the state, and the actor would follow that false slope.
        """
        distance = self.actor.residual_in(x, action).asinh()  # a person's is many bounds
        return self.actor.inputs(x), distance, action[:, self.spaces.continuous_size :]


ALGORITHM = Residual
