"""Deep deterministic policy gradients (Lillicrap et al. 2016), with PopArt."""

import torch

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import bounded, regression_loss, td_target
from rtcontrol.learn.hyperparameters import (
    HindsightSettings,
    ImitationSettings,
    NoiseSettings,
    NStep,
    TargetSettings,
    Weight,
)
from rtcontrol.learn.imitation import ImitatingAlgorithm
from rtcontrol.learn.networks.actor_critic import Critics, DeterministicActor
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.replay.uniform import Batch
from rtcontrol.learn.report import Report


class DdpgSettings(TargetSettings, ImitationSettings, HindsightSettings, NoiseSettings):
    n_step: NStep = 1
    exploration_noise: Weight = 0.1


class Ddpg(ImitatingAlgorithm):
    settings_type = DdpgSettings
    settings: DdpgSettings
    actor: DeterministicActor

    def __init__(self, settings: DdpgSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        inputs = spaces.observation_size + spaces.action_size
        generator = self.weight_generator
        self.actor = DeterministicActor(spaces, settings, generator, settings.exploration_noise).flatten(
            device
        )
        self.critic = Critics(inputs, settings, generator, members=1).flatten(device)
        self.actor_target = self.actor.target_copy()
        self.critic_target = self.critic.target_copy()
        self.popart = PopArt(self.critic, self.critic_target, enabled=settings.popart)
        self.actor_adam = Adam(settings, actor=self.actor)
        self.critic_adam = Adam(settings, critic=self.critic)

    def clone(self) -> Report:
        report = super().clone()
        self.actor_target.move_towards(self.actor, 1.0)
        return report

    def update(self, batch: Batch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        x, next_x = self.normalizer(batch.observation), self.normalizer(batch.next_observation)

        # y = c·r + γᵏ(1 − d) Q′(x′, μ′(x′))
        with torch.no_grad():
            next_q = popart.unnormalize(self.critic_target(next_x, self.actor_target.greedy(next_x))[0])
            y = bounded(td_target(settings.reward_scale * batch.reward, batch.discount, next_q), settings)
        popart.update(y)

        q = self.critic(x, batch.action)
        critic_loss = regression_loss(q, popart.normalize(y))
        report = self.critic_adam.minimize(critic_loss)

        actor_loss = -self.critic(x, self.actor.greedy(x), frozen=True).mean()
        report |= self.train_actor(actor_loss)

        self.actor_target.move_towards(self.actor, settings.tau)
        self.critic_target.move_towards(self.critic, settings.tau)
        return report | {"loss/critic": critic_loss} | popart.report(q, y)


ALGORITHM = Ddpg
