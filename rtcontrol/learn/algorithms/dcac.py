"""Delay-correcting actor-critic (Bouteiller et al. 2021), with PopArt and normalised critics.

For n steps a new action changes nothing but its own places in x. So a stored run of n steps holds for any
actions, and with fresh ones from the policy its n-step return is on-policy.
"""

from typing import Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.action_queue import ActionQueue, why_not_redrawable
from rtcontrol.learn.algorithm import bounded, regression_loss, soft_value, td_target
from rtcontrol.learn.batch_norm_algorithm import BatchNormAlgorithm, BatchNormSettings
from rtcontrol.learn.first_values import FirstValues
from rtcontrol.learn.hyperparameters import (
    Alpha,
    ChoiceEntropy,
    Fraction,
    LearningRate,
    NoiseSettings,
    NStep,
    Scale,
    Seconds,
    Steps,
    StepsOrZero,
    TargetSettings,
    Width,
)
from rtcontrol.learn.networks.actor_critic import Critics, StochasticActor
from rtcontrol.learn.networks.choices import with_each_choice
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.networks.temperature import Temperature
from rtcontrol.learn.replay.stretches import Stretches, stretches
from rtcontrol.learn.report import Report

_FIRST_ALPHA = 0.05
"""As a share of the rewards' spread."""
_SLOW_ROBOT_HZ = 30
_FOR_A_SLOW_ROBOT = {"gamma": 0.98, "n_step": 2}
_FROM_A_CLONE = {"lr": 1e-3, "entropy": -1.0, "choice_entropy": 0.05}
"""A clone needs correcting, and no search: a gripper that opens at random drops what it holds."""
_LARGE = {"hidden": [256] * 4, "critic_hidden": [512] * 4, "lr": 3e-4}
"""XQC's. Networks this deep fail to learn at the small ones' rate."""


class DcacSettings(TargetSettings, BatchNormSettings, NoiseSettings):
    size: Literal["small", "large"] = "small"
    """Which defaults the networks have."""
    lr: LearningRate = 2e-3
    settle_steps: Steps | None = 4000
    batch_size: int = Field(default=256, ge=1, le=65536)
    hidden: list[Width] = Field(default=[128, 128], min_length=1, max_length=16)
    warmup: StepsOrZero = 250
    warmup_episodes: StepsOrZero = 3
    updates_per_step: Scale = 2.0
    reward_scale: Scale = 5.0
    normalize_observations: bool = True
    tau: Fraction = 0.05
    layer_norm: bool = True
    unit_weights: bool = True
    """Keep the critics' hidden weights at length 1."""
    early_share: float = Field(default=0.25, ge=0, le=1)
    """Of a batch, drawn near the starts of episodes. A robot that falls over spends the rest of one on its back."""
    policy_delay: int = Field(default=2, ge=1, le=16)
    alpha: Alpha = "auto"
    first_alpha: Scale | None = None
    """None for a share of the rewards' spread."""
    alpha_lr: LearningRate = 3e-3
    entropy: float = Field(default=-0.5, ge=-100, lt=0.69)
    """What α is learned towards, for each continuous value. A uniform draw has the most: log 2."""
    choice_entropy: ChoiceEntropy = 0.3
    noise_seconds: Seconds = 0.05
    n_step: NStep = 4
    """A target starts with n_step − 1 steps whose actions stay as they were stored."""
    max_redrawn_steps: NStep = 8
    exact_choices: bool = False
    """Whether the actor's slope by a choice is the critics' value of that choice, and not their own slope."""


class Dcac(BatchNormAlgorithm):
    settings_type = DcacSettings
    takes_choices = True
    settings: DcacSettings
    settings_of_older_runs: ClassVar = {
        "warmup_episodes": 0,
        "settle_steps": None,
        "size": "small",
        "batch_norm": False,
        "unit_weights": False,
        "early_share": 0,
    }

    def __init__(self, settings: DcacSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.period = settings.policy_delay
        self.queue = ActionQueue(spaces, device)
        remembered = 1 + max(copy.age for copy in spaces.action_copies)
        self.redrawn_steps = min(spaces.delay + spaces.lag, remembered, settings.max_redrawn_steps)
        self._values_choices = settings.exact_choices and bool(spaces.choices)
        self.add_actor()
        inputs = spaces.observation_size + self.features
        critic = Critics(
            inputs, settings.for_critics(), self.weight_generator, layer_norm=settings.layer_norm
        )
        self.critic = critic.flatten(device)
        if settings.unit_weights:
            self.critic.normalize_weights()
        self.critic_target = self.critic.target_copy()
        self.popart = PopArt(self.critic, self.critic_target, enabled=settings.popart)
        self.temperature = Temperature(
            settings.alpha,
            spaces,
            settings.choice_entropy,
            settings.entropy,
            settings.first_alpha or _FIRST_ALPHA,
        ).flatten(device)
        self.critic_adam = Adam(settings, critic=self.critic)
        self.temperature_adam = Adam(
            settings.model_copy(update={"lr": settings.alpha_lr}), temperature=self.temperature
        )
        self.add_encoder()

    @classmethod
    def mismatch(cls, spaces: Spaces) -> str | None:
        return why_not_redrawable(spaces)

    @classmethod
    def defaults_for(cls, spaces: Spaces, values: dict[str, Any]) -> dict[str, Any]:
        defaults: dict[str, Any] = {}
        if spaces.rate_hz < _SLOW_ROBOT_HZ:
            defaults |= _FOR_A_SLOW_ROBOT
        if values.get("imitation_weight"):
            defaults |= _FROM_A_CLONE
        if values.get("imitation_weight") or values.get("hindsight"):
            defaults["exact_choices"] = True
        if values.get("size") == "large":
            defaults |= _LARGE
        if "warmup" in values:  # whoever chose a number of random steps does not expect more
            defaults["warmup_episodes"] = 0
        if "lr" in values:  # nor does whoever chose a rate expect another
            defaults["settle_steps"] = None
        return defaults

    def begin(self, values: FirstValues) -> None:
        super().begin(values)
        if self.settings.first_alpha is None:
            self.temperature.begin(values.spread)

    def draw_from(self, memory: Any, size: int) -> Stretches:
        early = int(size * self.settings.early_share)
        rows = memory.draw(size - early, self.generator)
        if early:
            rows = torch.cat((rows, memory.draw_early(early, self.generator)))
        return stretches(memory, rows, self.n_step - 1, self.redrawn_steps)

    def update(self, batch: Stretches, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        alpha = self.alpha_of(self.temperature)
        moves_actor = phase == self.period - 1
        with torch.set_grad_enabled(moves_actor):
            last_x, log_probs, first_log_prob, actions = self._redraw(
                batch, self.learning_actor if moves_actor else self.actor
            )

        # y = Σ γⁱ[c·rᵢ − α log π(aᵢ*|xᵢ*)] + γⁿ(1 − d) min V′(xₙ*)
        with torch.no_grad():
            last_v = popart.unnormalize(self.critic_target(last_x).amin(0))
            y = td_target(settings.reward_scale * batch.reward, batch.discount, last_v)
            y = bounded(soft_value(y, alpha, log_probs), settings)
        popart.update(y)

        # The actor maximises the same with the online V, through every redraw but not into V's weights.
        report: Report = {}
        if moves_actor:
            policy_v = self.critic.lowest_frozen(last_x)
            if self._values_choices:
                policy_v = policy_v + self._pull_on_choices(batch, actions, last_x)
            policy_v = batch.discount * policy_v
            actor_loss = -soft_value(policy_v, alpha / popart.sigma, log_probs).mean()
            report = self.train_actor(actor_loss)
            report |= self.temperature.tune(first_log_prob, self.temperature_adam)

        image = batch.images[:, 0] if self.encoder else None
        x = self._input(batch.observation, image)
        v = self.critic(x)
        report |= self.train_critics(self.critic_adam, regression_loss(v, popart.normalize(y)), x, image)
        if settings.unit_weights:
            self.critic.normalize_weights()
        self.critic_target.move_towards(self.critic, settings.tau)
        return report | popart.report(v, y)

    def _redraw(
        self, batch: Stretches, actor: StochasticActor
    ) -> tuple[Tensor, Tensor, Tensor, list[Tensor]]:
        """xₙ*, Σ γⁱ log π(aᵢ*|xᵢ*), the first log π alone, and the actions, newest first."""

        def state(step: int, actions: list[Tensor]) -> Tensor:
            if self._values_choices:
                size = self.spaces.continuous_size
                actions = [torch.cat((one[:, :size], one[:, size:].detach()), dim=1) for one in actions]
            observation = (
                self.queue.with_newest(batch.states[:, step], *actions) if step else batch.states[:, 0]
            )
            return self._input(observation, batch.images[:, 1 + step] if self.encoder else None, learns=False)

        action, first_log_prob = actor.sample(state(0, []), self.noise())
        actions = [action]
        log_probs = batch.weights[:, :1] * first_log_prob
        x = state(1, actions)
        for step in range(1, self.redrawn_steps):
            action, log_prob = actor.sample(x, self.noise())
            actions = [action, *actions]
            weight = batch.weights[:, step : step + 1]
            log_probs = log_probs.addcmul(weight, log_prob)
            x = torch.where(weight > 0, state(step + 1, actions), x)  # a run that has ended stays where it is
        return x, log_probs, first_log_prob, actions

    def _pull_on_choices(self, batch: Stretches, actions: list[Tensor], last_x: Tensor) -> Tensor:
        """0, (B,), whose gradient by each place of a redrawn one-hot is the last state's V with that choice.

        The critics' own slope between two one-hots can point away from each, and a gripper then chatters.
        """
        features = last_x[:, self.spaces.observation_size :]
        with torch.no_grad():
            states = [
                self._last_state(batch, [*actions[:age], other, *actions[age + 1 :]])
                for age, action in enumerate(actions)
                for other in with_each_choice(action, self.spaces.choices)
            ]
            x = self.normalizer(torch.cat(states))
            values = self.critic(x, features.repeat(len(states), 1)).amin(0).view(len(states), -1)
        one_hots = torch.cat([action[:, self.spaces.continuous_size :] for action in actions], dim=1)
        return ((one_hots - one_hots.detach()) * values.T).sum(1)

    def _last_state(self, batch: Stretches, actions: list[Tensor]) -> Tensor:
        """Of each run, had it taken these actions, before any normalisation."""
        state = self.queue.with_newest(batch.states[:, 1], actions[-1])
        for step in range(1, self.redrawn_steps):
            later = self.queue.with_newest(batch.states[:, step + 1], *actions[-1 - step :])
            state = torch.where(batch.weights[:, step : step + 1] > 0, later, state)
        return state

    def _input(self, observation: Tensor, image: Tensor | None, learns: bool = True) -> Tensor:
        x = self.normalizer(observation)
        if self.encoder is None or image is None:
            return x
        with torch.set_grad_enabled(learns):
            seen = self.look(self.encoder, image)
        return torch.cat((x, seen), dim=1)


ALGORITHM = Dcac
