"""Soft actor-critic (Haarnoja et al. 2018), with PopArt, for any kind of action, and with CURL for images."""

import torch

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import bounded, regression_loss, soft_value, td_target
from rtcontrol.learn.hyperparameters import (
    Alpha,
    ChoiceEntropy,
    HindsightSettings,
    ImitationSettings,
    NoiseSettings,
    NStep,
    Scale,
    TargetSettings,
)
from rtcontrol.learn.image_algorithm import ImageAlgorithm
from rtcontrol.learn.networks.actor_critic import Critics, StochasticActor
from rtcontrol.learn.networks.choices import value_with_exact_choices
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.networks.temperature import Temperature
from rtcontrol.learn.networks.vision import VisionSettings
from rtcontrol.learn.replay.frames import ImageBatch
from rtcontrol.learn.replay.uniform import Batch
from rtcontrol.learn.report import Report


class SacSettings(TargetSettings, VisionSettings, ImitationSettings, HindsightSettings, NoiseSettings):
    reward_scale: Scale = 5.0
    alpha: Alpha = "auto"
    choice_entropy: ChoiceEntropy = 0.3
    n_step: NStep = 1


class Sac(ImageAlgorithm):
    settings_type = SacSettings
    takes_choices = True
    settings: SacSettings
    actor: StochasticActor

    def __init__(self, settings: SacSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        inputs = spaces.observation_size + self.features + spaces.action_size
        self.actor = StochasticActor(spaces, settings, self.weight_generator, self.features).flatten(device)
        self.critic = Critics(inputs, settings, self.weight_generator).flatten(device)
        self.critic_target = self.critic.target_copy()
        self.popart = PopArt(self.critic, self.critic_target, enabled=settings.popart)
        self.temperature = Temperature(settings.alpha, spaces, settings.choice_entropy).flatten(device)
        self.actor_adam = Adam(settings, actor=self.actor)
        self.critic_adam = Adam(settings, critic=self.critic)
        self.temperature_adam = Adam(settings, temperature=self.temperature)
        self.add_encoder()

    def update(self, batch: Batch | ImageBatch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        alpha = self.alpha_of(self.temperature)
        x, next_x = self.inputs(batch)

        # y = c·r + γᵏ(1 − d)[min Q′(x′, a′) − α log π(a′|x′)]
        with torch.no_grad():
            next_a, next_log_prob = self.actor.sample(next_x, self.noise())
            next_q = popart.unnormalize(self.critic_target(next_x, next_a).amin(0))
            next_value = soft_value(next_q, alpha, next_log_prob)
            y = bounded(td_target(settings.reward_scale * batch.reward, batch.discount, next_value), settings)
        popart.update(y)

        q = self.critic(x, batch.action)
        critic_loss = regression_loss(q, popart.normalize(y))
        report = self.train_critics(self.critic_adam, critic_loss, x, getattr(batch, "image", None))

        # The actor minimises α log π − min Q, in the critics' normalised units.
        x = x.detach()
        a, log_prob = self.actor.sample(x, self.noise())
        policy_q = value_with_exact_choices(self.critic.lowest_frozen, x, a, self.spaces.choices)
        actor_loss = -soft_value(policy_q, alpha / popart.sigma, log_prob).mean()
        report |= self.train_actor(actor_loss)

        report |= self.temperature.tune(log_prob, self.temperature_adam)
        self.critic_target.move_towards(self.critic, settings.tau)
        return report | popart.report(q, y)


ALGORITHM = Sac
