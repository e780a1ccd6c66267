"""Double DQN (van Hasselt et al. 2016), with a dueling head, prioritised replay, value bounds and imitation."""

import math
from typing import Any, ClassVar

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import Algorithm, bounded, same_shape, td_target
from rtcontrol.learn.hyperparameters import (
    CLONE_UPDATES,
    Ceiling,
    HindsightSettings,
    NStep,
    Return,
    Steps,
    StepsOrZero,
    TargetSettings,
    Weight,
)
from rtcontrol.learn.networks.actor_critic import Actor, Network
from rtcontrol.learn.networks.choices import one_hot_of_best
from rtcontrol.learn.networks.mlp import MLP
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.prioritized import PrioritizedReplay, RankedBatch
from rtcontrol.learn.replay.successes import Examples, Successes
from rtcontrol.learn.replay.uniform import ReplayShape
from rtcontrol.learn.report import Report


class DqnSettings(TargetSettings, HindsightSettings):
    batch_size: int = Field(default=128, ge=1, le=65536)
    max_gradient_norm: Ceiling | None = 3.0
    n_step: NStep = 3
    target_period: Steps = 1
    double: bool = True
    dueling: bool = True
    epsilon: float = Field(default=0.05, ge=0, le=1)
    exploration_steps: Steps = 5000
    """The robots' steps over which ε falls from 1 to `epsilon`."""
    priority_exponent: float = Field(default=0.6, ge=0, le=1)
    importance_exponent: float = Field(default=0.5, ge=0, le=1)
    v_min: Return | None = None
    v_max: Return | None = None
    """The most that a whole episode can earn, before scaling."""
    clone_updates: StepsOrZero = 0
    """Ordinary updates on the demonstrations alone, before the robot gets its first weights."""
    imitation_weight: Weight = 0.0
    imitation_margin: Weight = 0.5
    success_return: Return | None = None

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> "DqnSettings":
        if self.v_min is not None and self.v_max is not None and self.v_min > self.v_max:
            raise ValueError("v_min must not be above v_max")
        return self


class ActionValues(Network):
    """Q(x, ·), (B, choices), in PopArt's normalised units."""

    def __init__(self, spaces: Spaces, settings: DqnSettings, generator: torch.Generator) -> None:
        super().__init__()
        self._dueling = settings.dueling
        sizes = [spaces.observation_size, *settings.hidden, settings.dueling + spaces.action_size]
        self.mlp = MLP(sizes, generator, precision=settings.precision)

    def forward(self, x: Tensor) -> Tensor:
        outputs = self.mlp(x)
        if not self._dueling:
            return outputs
        value, advantages = outputs.split([1, outputs.shape[1] - 1], dim=1)
        return advantages + (value - advantages.mean(1, keepdim=True))


class EpsilonGreedy(Actor):
    """The first value of the noise decides whether to explore, and the others which choice to try."""

    def __init__(self, mlp: MLP, choices: int) -> None:
        super().__init__()
        self.mlp = mlp
        self._choices = choices
        self.noise_size = 1 + choices
        self.epsilon = nn.Parameter(torch.ones(1), requires_grad=False)

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        coin, random_scores = noise.split([1, self._choices], dim=1)
        explores = torch.erf(coin.abs() / math.sqrt(2)) > 1 - self.epsilon
        # A dueling head's first output adds alike to every choice.
        return one_hot_of_best(torch.where(explores, random_scores, self.mlp(x)[:, -self._choices :]))


class Dqn(Algorithm):
    settings_type = DqnSettings
    takes_choices = True
    defaults_for_demonstrations: ClassVar[dict[str, Any]] = {"imitation_weight": 1}
    defaults_for_cloning: ClassVar[dict[str, Any]] = {"clone_updates": CLONE_UPDATES}
    settings: DqnSettings
    actor: EpsilonGreedy
    since_target_moved: Tensor

    def __init__(self, settings: DqnSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.critic = ActionValues(spaces, settings, self.weight_generator).flatten(device)
        self.critic_target = self.critic.target_copy()
        self.actor = EpsilonGreedy(self.critic.mlp, spaces.action_size).to(device)
        self.popart = PopArt(self.critic, self.critic_target, enabled=settings.popart)
        self.adam = Adam(settings, critic=self.critic)
        self.register_buffer("since_target_moved", torch.zeros((), device=device))
        self.make_room_for_demonstrations(0)

    @classmethod
    def mismatch(cls, spaces: Spaces) -> str | None:
        fits = spaces.choices == (spaces.action_size,)
        return (
            super().mismatch(spaces)
            if fits
            else "needs an action that is one set of choices and nothing else"
        )

    def make_replay(self, shape: ReplayShape) -> PrioritizedReplay:
        return PrioritizedReplay(shape, self.settings.priority_exponent)

    def remember(self, stream: int, transitions: Transitions, shown: bool = False) -> None:
        self.memory.add(stream, transitions)
        if self.settings.imitation_weight:
            self.successes.add(stream, transitions, shown)

    def make_room_for_demonstrations(self, steps: int) -> None:
        settings = self.settings
        room = steps + max(1, settings.replay_size // 10) if settings.imitation_weight else 0
        self.successes = Successes(room, settings.gamma, settings.success_return, self.spaces, self.device)

    def demonstrate(self, stream: int, transitions: Transitions) -> None:
        """They feed the imitation loss, and compete for their priority in replay."""
        self.remember(stream, transitions, shown=True)

    def at_step(self, steps: int, level: int = 0) -> None:
        super().at_step(steps, level)
        least = self.settings.epsilon
        share = 0.0 if self.settings.clone_updates else max(0.0, 1 - steps / self.settings.exploration_steps)
        scheduled = least + (1 - least) * share
        # It never rises again, or networks from another run would start by acting at random.
        self.actor.epsilon.clamp_(least, scheduled)

    def sample(self) -> RankedBatch:
        settings = self.settings
        batch = self.memory.sample_ranked(
            settings.batch_size, self.n_step, settings.importance_exponent, self.generator
        )
        if settings.imitation_weight:
            return batch._replace(examples=self.successes.sample(settings.batch_size, self.generator))
        return batch

    def update(self, batch: RankedBatch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        c = self.settings.reward_scale
        x, next_x = self.normalizer(batch.observation), self.normalizer(batch.next_observation)

        # y = c·r + γᵏ(1 − d) Q′(x′, argmax Q(x′, ·)), then within v_min and v_max − the reward so far
        with torch.no_grad():
            next_q = self.critic_target(next_x)
            best = (self.critic(next_x) if settings.double else next_q).argmax(1, keepdim=True)
            next_value = popart.unnormalize(next_q.gather(1, best).squeeze(1))
            y = bounded(td_target(c * batch.reward, batch.discount, next_value), settings)
            if settings.v_max is not None:
                y = y.minimum(c * (settings.v_max - batch.earned))
            if settings.v_min is not None:
                y = y.maximum(c * torch.full_like(y, settings.v_min))
        popart.update(y)

        q = (self.critic(x) * batch.action).sum(1)
        same_shape(q.shape, y.shape, batch.weight.shape)
        errors = q - popart.normalize(y)
        loss = (batch.weight * errors).dot(errors) / len(errors)
        report: Report = {"loss/critic": loss, "policy/epsilon": self.actor.epsilon[0]}
        if batch.examples:
            imitation = report["loss/imitation"] = self._imitation_loss(batch.examples)
            loss = loss + settings.imitation_weight * imitation
        report |= self.adam.minimize(loss)

        self.memory.rank(batch.rows, errors.detach())
        is_due = self.since_target_moved.add_(1).remainder_(settings.target_period) == 0
        self.critic_target.move_towards(self.critic, settings.tau * is_due)
        return report | popart.report(q, y)

    def _imitation_loss(self, examples: Examples) -> Tensor:
        """(Q(x, aₑ) − the return to go)² + maxₐ[Q(x, a) + margin·1(a ≠ aₑ)] − Q(x, aₑ), or 0 without a success."""
        settings = self.settings
        c = self.settings.reward_scale
        q = self.critic(self.normalizer(examples.observation))
        chosen = (q * examples.action).sum(1)
        same_shape(chosen.shape, examples.return_to_go.shape)
        regression = (chosen - self.popart.normalize(c * examples.return_to_go)).square()
        margins = c * settings.imitation_margin / self.popart.sigma * (1 - examples.action)
        return (examples.exists * (regression + (q + margins).max(1).values - chosen)).mean()


ALGORITHM = Dqn
