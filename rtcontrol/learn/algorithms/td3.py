"""Twin delayed deterministic policy gradients (Fujimoto et al. 2018), with PopArt."""

import torch
from pydantic import Field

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


class Td3Settings(TargetSettings, ImitationSettings, HindsightSettings, NoiseSettings):
    n_step: NStep = 1
    exploration_noise: Weight = 0.1
    target_noise: Weight = 0.2
    target_noise_clip: float = Field(default=0.5, ge=0, le=1e30)
    policy_delay: int = Field(default=2, ge=1, le=16)


class Td3(ImitatingAlgorithm):
    settings_type = Td3Settings
    settings: Td3Settings
    actor: DeterministicActor

    def __init__(self, settings: Td3Settings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.period = settings.policy_delay
        inputs = spaces.observation_size + spaces.action_size
        actor = DeterministicActor(spaces, settings, self.weight_generator, settings.exploration_noise)
        self.actor = actor.flatten(device)
        self.actor_target = self.actor.target_copy()
        self.critic = Critics(inputs, settings, self.weight_generator).flatten(device)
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

        # y = c·r + γᵏ(1 − d) min Q′(x′, a′), with a′ = clip(μ′(x′) + clip(N(0, 0.2), ±0.5), ±1)
        with torch.no_grad():
            clip = settings.target_noise_clip
            smoothing = (settings.target_noise * self.noise()).clamp(-clip, clip)
            next_a = (self.actor_target.greedy(next_x) + smoothing).clamp(-1, 1)
            next_q = popart.unnormalize(self.critic_target(next_x, next_a).amin(0))
            y = bounded(td_target(settings.reward_scale * batch.reward, batch.discount, next_q), settings)
        popart.update(y)

        q = self.critic(x, batch.action)
        critic_loss = regression_loss(q, popart.normalize(y))
        report = self.critic_adam.minimize(critic_loss) | {"loss/critic": critic_loss}

        # The actor follows Q₁. It and the targets move only in the last update of each period.
        if phase == self.period - 1:
            actor_loss = -self.critic.first_frozen(x, self.actor.greedy(x)).mean()
            report |= self.train_actor(actor_loss)
            self.actor_target.move_towards(self.actor, settings.tau)
            self.critic_target.move_towards(self.critic, settings.tau)
        return report | popart.report(q, y)


ALGORITHM = Td3
