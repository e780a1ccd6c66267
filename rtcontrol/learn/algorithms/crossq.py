"""CrossQ (Bhatt et al. 2024), with PopArt: SAC with batch-normalised critics, and no target networks."""

from typing import ClassVar

import torch
from pydantic import Field

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import regression_loss, soft_value, td_target
from rtcontrol.learn.batch_norm_algorithm import BatchNormAlgorithm, BatchNormSettings
from rtcontrol.learn.hyperparameters import Alpha, ChoiceEntropy, LearningRate, NoiseSettings, NStep
from rtcontrol.learn.networks.batch_norm import BatchNormCritics, batch_mean
from rtcontrol.learn.networks.choices import value_with_exact_choices
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.networks.temperature import Temperature
from rtcontrol.learn.replay.frames import ImageBatch
from rtcontrol.learn.replay.uniform import Batch
from rtcontrol.learn.report import Report

_MOMENTUM = 0.5
_STEP_SIZE = 8.0
"""Of what one step earns, in the critics' units. At 1 their moves are coarser, and learning is less steady."""


class CrossQSettings(BatchNormSettings, NoiseSettings):
    lr: LearningRate = 1e-3
    normalize_observations: bool = True
    """In place of the paper's batch normalisation of the actor's input."""
    policy_delay: int = Field(default=3, ge=1, le=16)
    alpha: Alpha = "auto"
    choice_entropy: ChoiceEntropy = 0.3
    n_step: NStep = 1


class CrossQ(BatchNormAlgorithm):
    settings_type = CrossQSettings
    takes_choices = True
    settings: CrossQSettings
    settings_of_older_runs: ClassVar = {"batch_norm": False}

    def __init__(self, settings: CrossQSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.period = settings.policy_delay
        self.add_actor(_MOMENTUM)
        inputs = spaces.observation_size + self.features + spaces.action_size
        self.critic = BatchNormCritics(inputs, settings.for_critics(), self.weight_generator).flatten(device)
        self.popart = PopArt(self.critic, enabled=settings.popart)
        self.temperature = Temperature(settings.alpha, spaces, settings.choice_entropy).flatten(device)
        self.critic_adam = Adam(settings, _MOMENTUM, critic=self.critic)
        self.temperature_adam = Adam(settings, temperature=self.temperature)
        self.add_encoder()

    def update(self, batch: Batch | ImageBatch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        alpha = self.alpha_of(self.temperature)
        x, next_x = self.inputs(batch)
        with torch.no_grad():
            next_a, next_log_prob = self.actor.sample(next_x, self.noise())
            next_entropy = soft_value(torch.zeros_like(batch.reward), alpha, next_log_prob)
            earned = td_target(settings.reward_scale * batch.reward, batch.discount, next_entropy)
        # σ follows the spread of one step's earnings, and μ stays where it began. Were they y's, then without
        # a target network the critics' own drift would raise σ, and with it their steps and their drift.
        surplus = (earned - (1 - batch.discount) * popart.mu).double()
        popart.update(popart.mu + torch.cat((surplus, -surplus)) / _STEP_SIZE)

        # One pass over (x, a) and (x′, a′), so that the same statistics normalise both.
        q, next_q = self.critic(torch.cat((x, next_x)), torch.cat((batch.action, next_a))).chunk(2, dim=1)

        # y = c·r + γᵏ(1 − d)[min Q(x′, a′) − α log π(a′|x′)]
        y = td_target(earned, batch.discount, popart.unnormalize(next_q.detach().amin(0)))

        # The mean error goes straight into the output's bias. Descending it would lower Q(x, a) by raising
        # Q(x′, a′), as batch normalisation fixes the mean of the two, and the actor would chase that.
        target = popart.normalize(y)
        offset = batch_mean(target - q.detach())
        # In steps' earnings, so that the gradient's warning and CURL's weight mean what they do for `sac`.
        critic_loss = regression_loss(q + offset, target) / _STEP_SIZE**2
        report = self.train_critics(self.critic_adam, critic_loss, x, getattr(batch, "image", None))
        self.critic.shift(offset)

        # The actor minimises α log π − min Q, with the critics' running statistics.
        if phase == self.period - 1:
            x = x.detach()
            a, log_prob = self.learning_actor.sample(x, self.noise())
            policy_q = value_with_exact_choices(self.critic.lowest_frozen, x, a, self.spaces.choices)
            actor_loss = -soft_value(policy_q, alpha / popart.sigma, log_prob).mean()
            report |= self.train_actor(actor_loss)
            report |= self.temperature.tune(log_prob, self.temperature_adam)
        return report | popart.report(q, y)


ALGORITHM = CrossQ
