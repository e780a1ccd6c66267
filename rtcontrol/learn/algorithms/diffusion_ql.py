"""Diffusion Q-learning (Wang et al. 2023), with a diversified ensemble of critics (An et al. 2021) and PopArt."""

import torch
from pydantic import Field
from torch import Tensor, nn

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.algorithm import Algorithm, bounded, regression_loss, td_target
from rtcontrol.learn.distributed import ranks
from rtcontrol.learn.hyperparameters import LearningRate, NStep, TargetSettings, Weight, Width
from rtcontrol.learn.networks.actor_critic import Actor, Critics
from rtcontrol.learn.networks.choices import one_hot_of_best
from rtcontrol.learn.networks.diffusion import Diffusion
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.replay.uniform import Batch
from rtcontrol.learn.report import Report

_CANDIDATES = 50
_PRODUCTS_AT_50_HZ = 45e6
"""Multiplications for one action: under 5 ms of one core, a quarter of the period."""
# An action changes the value far less than the state does. So any fixed weight comes to swamp the fit, and the
# critics then give up the true slope by the action in order to differ.
_DIVERSITY_SHARE_OF_LOSS = 0.01
_NO_SLOPE = 1e-20
_MOST_CANDIDATES = 200
_AVERAGE_EVERY = 5
_AVERAGE_RATE = 0.005
_COPIED_UPDATES = 1000


class DiffusionQlSettings(TargetSettings):
    lr: LearningRate = 1e-3
    normalize_observations: bool = True
    """Or in a narrow log all critics take the action for a measure of the state, and agree on a false slope."""
    hidden: list[Width] = Field(default=[128, 128, 128], min_length=1, max_length=16)
    n_step: NStep = 1
    diffusion_steps: int = Field(default=5, ge=1, le=50)
    eta: Weight = 1.0
    critics: int = Field(default=5, ge=1, le=100)
    diversity: Weight = 1.0
    target_draws: int = Field(default=1, ge=1, le=20)
    candidates: int | None = Field(default=None, ge=1, le=_MOST_CANDIDATES)


class BestCandidate(Actor):
    """Draws some actions, and takes the one that the least hopeful critic likes best.

    A diffusion model without noise would land between its modes. So for zero noise it uses a fixed draw.
    """

    def __init__(
        self, diffusion: Diffusion, critic: Critics, spaces: Spaces, count: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.diffusion = diffusion
        self._count = count
        self._size = spaces.action_size
        self.critic = critic if count > 1 else None
        self.noise_size = count * diffusion.steps * spaces.action_size
        # Enough for any count, so that a checkpoint does not fix it.
        draw = torch.randn(1, _MOST_CANDIDATES * self.noise_size // count, generator=generator)
        self.fixed_draw = nn.Parameter(draw, requires_grad=False)

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        noise = torch.where(
            noise.abs().sum(1, keepdim=True) > 0, noise, self.fixed_draw[:, : self.noise_size]
        )
        x = x.unsqueeze(1).expand(-1, self._count, -1).reshape(-1, int(x.shape[1]))
        actions = self.diffusion(
            x, noise.reshape(-1, self.diffusion.steps * self._size).split(self._size, dim=1)
        )
        if self.critic is None:
            return actions
        values = _outputs_by_column(self.critic, torch.cat((x, actions), dim=1))[-1].amin(0)
        best = one_hot_of_best(values.reshape(-1, self._count))
        return (best.unsqueeze(2) * actions.reshape(-1, self._count, self._size)).sum(1)


def _outputs_by_column(critic: Critics, inputs: Tensor) -> list[Tensor]:
    """Each layer's (members, outputs, B). This way round, an exported graph need not transpose its weights."""
    outputs = [inputs.t()]
    for index, layer in enumerate(critic.mlp.layers):
        outputs.append(
            layer.weight @ (outputs[-1].relu() if index else outputs[-1]) + layer.bias.unsqueeze(2)
        )
    return outputs[1:]


def _slopes(critic: Critics, x: Tensor, action: Tensor) -> Tensor:
    """∂Qᵢ/∂a as (members, act, B)."""
    with torch.no_grad():
        outputs = _outputs_by_column(critic, torch.cat((x, action), dim=1))
    # The backward pass, written out so that it can be differentiated. A ReLU's gate has no gradient of its own.
    gradient = torch.ones_like(outputs[-1])
    layers = critic.mlp.layers
    for layer, before in zip(reversed(layers[1:]), reversed(outputs[:-1]), strict=True):
        gradient = torch.ops.aten.threshold_backward(layer.weight.mT @ gradient, before, 0)
    return layers[0].weight[:, :, x.shape[1] :].mT @ gradient


def alignment(critic: Critics, x: Tensor, action: Tensor) -> Tensor:
    """The mean of Σ_{i≠j} ⟨gᵢ, gⱼ⟩ / (N − 1), with gᵢ the unit-length ∂Qᵢ/∂a."""
    slopes = _slopes(critic, x, action)
    units = slopes * (slopes.square().sum(1, keepdim=True) + 1e-10).rsqrt()
    return (units.sum(0).square().sum(0) - units.square().sum((0, 1))).mean() / (len(units) - 1)


@torch.no_grad()
def pull(critic: Critics, x: Tensor, action: Tensor) -> Tensor:
    """(B, act): the way to better actions, of about length 1 where the critics agree on it.

    Where the log does not show what another action would earn, they differ, and the pull fades.
    Neither the rewards' unit nor a constant in them changes it.
    """
    slopes = _slopes(critic, x, action)
    mean_slope = slopes.mean(0)
    mean_square = slopes.square().sum(1).mean(0) + _NO_SLOPE
    agreement = mean_slope.square().sum(0) / mean_square
    batch_mean_square = mean_square.mean()
    ranks.average(batch_mean_square)
    return (mean_slope * agreement * batch_mean_square.rsqrt()).t()


class DiffusionQl(Algorithm):
    settings_type = DiffusionQlSettings
    settings: DiffusionQlSettings
    updates: Tensor

    def __init__(
        self, settings: DiffusionQlSettings, spaces: Spaces, seed: int, device: torch.device
    ) -> None:
        super().__init__(settings, spaces, seed, device)
        inputs = spaces.observation_size + spaces.action_size
        generator = self.weight_generator
        self.diffusion = Diffusion(spaces, settings.hidden, settings.diffusion_steps, generator).flatten(
            device
        )
        self.critic = Critics(inputs, settings, generator, settings.critics).flatten(device)
        self.diffusion_average = self.diffusion.target_copy()
        self.critic_target = self.critic.target_copy()
        # Cloning must not choose by value. Otherwise, as many as fit into the period with room to spare.
        each = settings.diffusion_steps * self.diffusion.gradients.numel() + self.critic.gradients.numel()
        allowed = _PRODUCTS_AT_50_HZ * min(1, 50 / spaces.rate_hz)
        fitting = min(_CANDIDATES, max(1, int(allowed / each))) if settings.eta else 1
        self.actor = BestCandidate(
            self.diffusion, self.critic, spaces, settings.candidates or fitting, generator
        ).to(device)
        self.popart = PopArt(self.critic, self.critic_target, enabled=settings.popart)
        self.actor_adam = Adam(settings, actor=self.diffusion)
        self.critic_adam = Adam(settings, critic=self.critic)
        self.register_buffer("updates", torch.zeros((), dtype=torch.float64, device=device))

    def update(self, batch: Batch, phase: int) -> Report:
        settings = self.settings
        popart = self.popart
        x, next_x = self.normalizer(batch.observation), self.normalizer(batch.next_observation)

        # y = c·r + γᵏ(1 − d) minᵢ Q′ᵢ(x′, a′), with a′ from the policy's moving average, or the best of several
        with torch.no_grad():
            draws = [
                self.critic_target(next_x, self._draw(self.diffusion_average, next_x))
                for _ in range(settings.target_draws)
            ]
            next_q = popart.unnormalize(torch.stack(draws).amax(0).amin(0))
            y = bounded(td_target(settings.reward_scale * batch.reward, batch.discount, next_q), settings)
        popart.update(y)

        q = self.critic(x, batch.action)
        loss = regression_loss(q, popart.normalize(y))
        report: Report = {"loss/critic": loss}
        if settings.diversity and settings.critics > 1:
            diversity_loss = report["loss/diversity"] = alignment(self.critic, x, batch.action)
            fit = loss.detach().clone()
            ranks.average(fit)
            loss = loss + settings.diversity * _DIVERSITY_SHARE_OF_LOSS * fit * diversity_loss
        report |= self.critic_adam.minimize(loss)

        # The policy minimises the denoising loss − η·⟨π(x), pull⟩.
        loss = report["loss/denoising"] = self.diffusion.denoising_loss(
            x, batch.action, self.noise(), self.noise()[:, :1]
        )
        if settings.eta:
            action = self._draw(self.diffusion, x)
            loss = loss - settings.eta * (action * pull(self.critic, x, action)).sum(1).mean()
        report |= self.actor_adam.minimize(loss) | {"loss/actor": loss}

        self.critic_target.move_towards(self.critic, settings.tau)
        self.updates.add_(1)
        is_due = (
            self.updates % _AVERAGE_EVERY == 0
        )  # on the device, so that one recording serves every update
        rate = (self.updates <= _COPIED_UPDATES).float().clamp(min=_AVERAGE_RATE)
        self.diffusion_average.move_towards(self.diffusion, rate * is_due)
        return report | popart.report(q, y)

    def network_tensors(self) -> dict[str, Tensor]:
        """The actor only borrows its networks, and which ones depends on the settings."""
        borrowed = "networks/actor.diffusion.", "networks/actor.critic."
        return {
            name: tensor
            for name, tensor in super().network_tensors().items()
            if not name.startswith(borrowed)
        }

    def _draw(self, diffusion: Diffusion, x: Tensor) -> Tensor:
        return diffusion(x, [self.noise() for _ in range(diffusion.steps)])


ALGORITHM = DiffusionQl
