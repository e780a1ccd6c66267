"""Soft actor-critic (Haarnoja et al. 2018), with PopArt, for any kind of action, and with CURL for images."""

import torch
from pydantic import Field
from torch import Tensor

from rtcontrol.learn.adam import Adam
from rtcontrol.learn.algorithm import Algorithm, bounded, regression_loss, soft_value, td_target
from rtcontrol.learn.frame_replay import ImageBatch
from rtcontrol.learn.hyperparameters import Alpha, NStep, TargetSettings
from rtcontrol.learn.networks import Critics, StochasticActor
from rtcontrol.learn.popart import PopArt
from rtcontrol.learn.replay import Batch
from rtcontrol.learn.report import Report
from rtcontrol.learn.temperature import Temperature
from rtcontrol.learn.vision import Contrast, Encoder, VisionSettings, sizes_after_layers
from rtcontrol.robot.spaces import Spaces


class SacSettings(TargetSettings, VisionSettings):
    reward_scale: float = Field(default=5.0, gt=0)
    alpha: Alpha = "auto"
    choice_entropy: float = Field(default=0.3, gt=0, lt=1)
    """The entropy that a discrete part's α is learned towards, as a share of that of a uniform choice."""
    n_step: NStep = 1


class Sac(Algorithm):
    settings_type = SacSettings
    takes_choices = takes_images = True
    settings: SacSettings
    actor: StochasticActor

    def __init__(self, settings: SacSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        features = settings.features if spaces.frame else 0
        inputs = spaces.observation_size + features + spaces.action_size
        self.actor = StochasticActor(spaces, settings, self.weight_generator, features).flatten(device)
        self.critic = Critics(inputs, settings, self.weight_generator).flatten(device)
        self.critic_target = self.critic.target_copy()
        self.popart = PopArt(self.critic, self.critic_target, enabled=settings.popart)
        self.temperature = Temperature(settings.alpha, spaces, settings.choice_entropy).flatten(device)
        self.actor_adam = Adam(settings, actor=self.actor)
        self.critic_adam = Adam(settings, critic=self.critic)
        self.temperature_adam = Adam(settings, temperature=self.temperature)
        if spaces.image_shape:
            self.encoder = Encoder(spaces.image_shape, settings, self.weight_generator).flatten(device)
            self.encoder_target = self.encoder.target_copy()
            self.contrast = Contrast(settings.features).flatten(device)
            faster = settings.model_copy(update={"lr": settings.encoder_lr})
            self.encoder_adam = Adam(faster, encoder=self.encoder, contrast=self.contrast)

    @staticmethod
    def rehearse(settings: SacSettings, spaces: Spaces) -> None:
        if spaces.image_shape:
            sizes_after_layers(spaces.image_shape, settings)

    def update(self, batch: Batch | ImageBatch, phase: int) -> Report:
        settings, popart, alpha = self.settings, self.popart, self.temperature()
        x, next_x = self.normalizer(batch.observation), self.normalizer(batch.next_observation)
        if isinstance(batch, ImageBatch):
            seen, next_seen, contrastive_loss = self._look(batch)
            x, next_x = torch.cat((x, seen), dim=1), torch.cat((next_x, next_seen), dim=1)

        # y = c·r + γᵏ(1 − d)[min Q′(x′, a′) − α log π(a′|x′)]
        with torch.no_grad():
            next_a, next_log_prob = self.actor.sample(next_x, self.noise())
            next_q = popart.unnormalize(self.critic_target(next_x, next_a).amin(0))
            next_value = soft_value(next_q, alpha, next_log_prob)
            y = bounded(td_target(settings.reward_scale * batch.reward, batch.discount, next_value), settings)
        popart.update(y)

        q = self.critic(x, batch.action)
        critic_loss = regression_loss(q, popart.normalize(y))
        if self.encoder:  # it takes one step, down both losses, and none down the actor's
            loss, x = critic_loss + settings.contrastive_weight * contrastive_loss, x.detach()
            report = self.critic_adam.minimize(loss, self.encoder_adam) | {
                "loss/contrastive": contrastive_loss
            }
            self.encoder_target.move_towards(self.encoder, settings.encoder_tau)
        else:
            report = self.critic_adam.minimize(critic_loss)

        # The actor minimises α log π − min Q, in the critics' normalised units.
        a, log_prob = self.actor.sample(x, self.noise())
        policy_q = self.critic(x, a, frozen=True).min(0).values
        actor_loss = -soft_value(policy_q, alpha / popart.sigma, log_prob).mean()
        report |= self.actor_adam.minimize(actor_loss)

        report |= self.temperature.tune(log_prob, self.temperature_adam)
        self.critic_target.move_towards(self.critic, settings.tau)
        report |= {"loss/critic": critic_loss, "loss/actor": actor_loss}
        return report | popart.report(q, y)

    def _look(self, batch: ImageBatch) -> tuple[Tensor, Tensor, Tensor]:
        """The features of a random crop of each image and of each next image, and the contrastive loss."""
        encoder, target = self.encoder, self.encoder_target
        assert encoder
        seen = encoder.encode(encoder.random_crops(batch.image, self.generator))
        next_seen = target.encode(target.random_crops(batch.next_image, self.generator))
        if not self.settings.contrastive_weight:
            return seen, next_seen, seen.new_zeros(())
        return (
            seen,
            next_seen,
            self.contrast(seen, target.encode(target.random_crops(batch.image, self.generator))),
        )


ALGORITHM = Sac
