"""Real-time actor-critic (Ramstedt and Pal 2019), with PopArt.

Under a delay, a new action changes nothing in the next state but its own place in the queue. So a stored
transition holds for any action, and a state value V is all the critic that the actor needs.
"""

import torch

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.action_queue import ActionQueue, why_not_redrawable
from rtcontrol.learn.algorithm import Algorithm, bounded, regression_loss, soft_value, td_target
from rtcontrol.learn.hyperparameters import (
    Alpha,
    HindsightSettings,
    NoiseSettings,
    Scale,
    TargetSettings,
)
from rtcontrol.learn.networks.actor_critic import Critics, StochasticActor
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.networks.temperature import Temperature
from rtcontrol.learn.replay.uniform import Batch
from rtcontrol.learn.report import Report


class RtacSettings(TargetSettings, HindsightSettings, NoiseSettings):
    reward_scale: Scale = 5.0
    alpha: Alpha = 1.0


class Rtac(Algorithm):
    settings_type = RtacSettings
    settings: RtacSettings
    actor: StochasticActor

    def __init__(self, settings: RtacSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.queue = ActionQueue(spaces, device)
        self.actor = StochasticActor(spaces, settings, self.weight_generator).flatten(device)
        self.critic = Critics(spaces.observation_size, settings, self.weight_generator).flatten(device)
        self.critic_target = self.critic.target_copy()
        self.popart = PopArt(self.critic, self.critic_target, enabled=settings.popart)
        self.temperature = Temperature(settings.alpha, spaces).flatten(device)
        self.adam = Adam(settings, actor=self.actor, critic=self.critic)
        self.temperature_adam = Adam(settings, temperature=self.temperature)

    @classmethod
    def mismatch(cls, spaces: Spaces) -> str | None:
        return super().mismatch(spaces) or why_not_redrawable(spaces)

    def update(self, batch: Batch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        alpha = self.temperature()

        # Draw a ~ π(x) and put it into the stored next state.
        x = self.normalizer(batch.observation)
        a, log_prob = self.actor.sample(x, self.noise())
        next_x = self.normalizer(self.queue.with_newest(batch.next_observation, a))

        # y = c·r − α log π(a|x) + γ(1 − d) min V′(s′, a)
        with torch.no_grad():
            next_v = popart.unnormalize(self.critic_target(next_x).amin(0))
            y = td_target(settings.reward_scale * batch.reward, batch.discount, next_v)
            y = bounded(soft_value(y, alpha, log_prob), settings)
        popart.update(y)

        v = self.critic(x)
        critic_loss = regression_loss(v, popart.normalize(y))

        # The actor minimises α log π(a|x) − γ(1 − d) min V(s′, a), through a but not into V's weights.
        policy_v = batch.discount * self.critic(next_x, frozen=True).min(0).values
        actor_loss = -soft_value(policy_v, alpha / popart.sigma, log_prob).mean()
        report = self.adam.minimize(0.2 * actor_loss + 0.8 * critic_loss)

        report |= self.temperature.tune(log_prob, self.temperature_adam)
        self.critic_target.move_towards(self.critic, settings.tau)
        report |= {"loss/critic": critic_loss, "loss/actor": actor_loss}
        return report | popart.report(v, y)


ALGORITHM = Rtac
