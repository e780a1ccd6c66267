"""What an algorithm is to the trainer: some networks, and a rule that updates them from a batch."""

from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.distributed import ranks
from rtcontrol.learn.first_values import FirstValues
from rtcontrol.learn.hyperparameters import AlgorithmSettings, TargetSettings
from rtcontrol.learn.networks.actor_critic import Actor
from rtcontrol.learn.networks.normalizer import Normalizer
from rtcontrol.learn.networks.popart import PopArt
from rtcontrol.learn.networks.vision import Encoder
from rtcontrol.learn.replay.earlier import EarlierSteps
from rtcontrol.learn.replay.frames import FrameReplay
from rtcontrol.learn.replay.memory import RowFilter, Transitions
from rtcontrol.learn.replay.uniform import Replay, ReplayShape, room_for
from rtcontrol.learn.report import Report


class Algorithm(nn.Module):
    """Every module and every Adam that is set as an attribute goes into the checkpoint."""

    settings_type: ClassVar[type[AlgorithmSettings]]
    on_policy: ClassVar[bool] = False
    """Whether it learns only from its own draws, so that random actions would be of no use to it."""
    takes_choices: ClassVar[bool] = False
    takes_images: ClassVar[bool] = False
    only_clones: ClassVar[bool] = False
    """Whether it reads no reward, so that it has nothing to learn from a robot's own steps."""
    fine_tunes: ClassVar[bool] = False
    """Whether it has an actor to slow, and a plain replay for an earlier run's to join."""
    corrects_a_base: ClassVar[bool] = False
    has_the_actor_of_bc: ClassVar[bool] = False
    defaults_for_demonstrations: ClassVar[dict[str, Any]] = {}
    """Where there are any, or a person can take over."""
    defaults_for_cloning: ClassVar[dict[str, Any]] = {}
    """For a new run with `--demos`. Without any, the algorithm does not start from a clone."""
    settings_of_older_runs: ClassVar[dict[str, Any]] = {}
    """For each setting that a stored run can lack, the value that does what was done before it existed."""
    actor: Actor
    popart: PopArt
    encoder: Encoder | None
    actor_adam: Any = None
    """None where the actor has no optimiser of its own."""
    temperature_adam: Any = None
    encoder_adam: Any = None
    period: int = 1
    """The rule repeats after this many updates; `phase` counts through them."""
    recordable: bool = True

    def __init__(self, settings: Any, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__()
        self.settings = settings
        self.spaces = spaces
        self.device = device
        self.n_step: int = getattr(settings, "n_step", 1)
        """The longest run of transitions that one row of a batch may sum."""
        self.encoder = None
        self.demonstrations: Any = None
        self.earlier: EarlierSteps | None = None
        self._row_filter = RowFilter()
        self.weight_generator = torch.Generator().manual_seed(seed)  # on the CPU, to start alike anywhere
        self.generator = torch.Generator(device)
        self.normalizer = Normalizer(spaces, settings.normalize_observations).to(device)

    @classmethod
    def mismatch(cls, spaces: Spaces) -> str | None:
        """Why this algorithm cannot train such a robot, if it cannot."""
        if spaces.frame and not cls.takes_images:
            return "cannot learn from a camera"
        if spaces.choices and not cls.takes_choices:
            return "needs continuous actions, and this robot's have choices"
        return None

    @classmethod
    def defaults_for(cls, spaces: Spaces, values: dict[str, Any]) -> dict[str, Any]:
        """The defaults that depend on the robot, or on the `values` that were chosen."""
        return {}

    @staticmethod
    def rehearse(settings: Any, spaces: Spaces) -> None:
        """Raise UserError for what is wrong with the settings beyond their types."""

    @cached_property
    def memory(self) -> Any:
        """A `Memory`."""
        return self.make_replay(self.replay_shape())

    def make_replay(self, shape: ReplayShape) -> Replay:
        return (FrameReplay if self.spaces.frame else Replay)(shape)

    def replay_shape(self) -> ReplayShape:
        settings = self.settings
        return ReplayShape(
            settings.replay_size, settings.gamma, self.spaces, self.device, settings.max_replay_gb
        )

    def remember(self, stream: int, transitions: Transitions) -> None:
        """A person's steps join the demonstrations as well."""
        self.memory.add(stream, transitions)
        if not self.on_policy and len(
            (persons := self._row_filter.keep(stream, transitions, transitions.by_person)).reward
        ):
            self.demonstrate(stream, persons)
            self.imitate(stream, persons)

    def make_room_for_demonstrations(self, steps: int) -> None:
        """For this many, and for a tenth of `replay_size` more that a person takes over."""
        capacity = room_for(steps, self.spaces) + max(1, self.settings.replay_size // 10)
        self.demonstrations = self.make_replay(self.replay_shape()._replace(capacity=capacity))

    def demonstrate(self, stream: int, transitions: Transitions) -> None:
        if self.demonstrations is None:
            self.make_room_for_demonstrations(0)
        self.demonstrations.add(stream, transitions)

    def make_room_for_earlier_steps(self, steps: int) -> Replay:
        capacity = min(room_for(steps, self.spaces), self.settings.replay_size)
        memory = self.make_replay(self.replay_shape()._replace(capacity=capacity))
        self.earlier = EarlierSteps(memory, self.settings.fade_steps, self.device)
        return memory

    def make_room_for_examples(self, steps: int) -> None:
        """For this many steps to `imitate`."""

    def imitate(self, stream: int, transitions: Transitions) -> None:
        """Keep these demonstrated steps as ones to act like."""

    @property
    def actor_only_updates(self) -> int:
        """How many of a run's first updates are `clone`, and not `update`."""
        return 0

    def clone(self) -> Report:
        """One update of the actor alone, towards the steps to imitate. It is recorded as `update` is."""
        raise NotImplementedError

    def at_update(self, updates: int) -> None:
        """Move what follows a schedule on to this many updates."""

    def at_step(self, steps: int, level: int = 0) -> None:
        """Move what follows a schedule on to this many steps of the robots, and to their curriculum's level."""
        settings = self.settings
        if settings.has_changing_rates:
            share = self.share_left(steps) * self._settled_share(steps)
            for adam in self._adams():
                adam.slow_to(share)
            # α would run away against an actor that cannot answer it, and a trained encoder is part of the policy.
            of_encoder = self.encoder_adam if settings.fine_tuning else None
            for adam in filter(None, (self.actor_adam, self.temperature_adam, of_encoder)):
                adam.slow_to(share * settings.actor_rate * (steps >= settings.critic_first_steps))
        if self.earlier:
            self.earlier.at_step(steps)
            if steps >= settings.fade_steps:
                self.earlier = None

    def share_left(self, steps: int) -> float:
        return max(0.0, 1 - steps / self.settings.decay_steps) if self.settings.decay_steps else 1.0

    def sample(self) -> Any:
        """The batch for an update, and recorded with it. Half is demonstrations, once there are any (RLPD)."""
        size = self.settings.batch_size
        shown = self.settings.batch_size // 2 if self.demonstrations else 0
        own = self.draw_from(self.memory, size - shown)
        if self.earlier:
            earlier = self.draw_from(self.earlier.memory, size - shown)
            own = self.earlier.mixed(own, earlier, self.generator)
        if not shown:
            return own
        return type(own)(*map(torch.cat, zip(own, self.draw_from(self.demonstrations, shown), strict=True)))

    def draw_from(self, memory: Any, size: int) -> Any:
        return memory.sample(size, self.n_step, self.generator)

    def begin(self, values: FirstValues) -> None:
        """Called before a run's first update, unless it is on-policy. The networks may be another run's."""
        self.popart.begin(*values)

    def update(self, batch: Any, phase: int) -> Report:
        """One update.

        It is recorded once and replayed, so it may keep state only in its modules, its Adams and its memory,
        and may neither read a tensor's value on the host nor vary a shape.
        """
        raise NotImplementedError

    def noise(self) -> Tensor:
        """Fresh standard normal draws, (B, act)."""
        shape = self.settings.batch_size // ranks.count(), self.spaces.action_size
        return torch.randn(shape, generator=self.generator, device=self.device)

    def network_tensors(self) -> dict[str, Tensor]:
        return {f"networks/{name}": tensor for name, tensor in self.state_dict().items()}

    def optimizer_tensors(self) -> dict[str, Tensor]:
        return {f"adam/{name}": tensor for adam in self._adams() for name, tensor in adam.tensors().items()}

    def _settled_share(self, steps: int) -> float:
        """It never reaches 0, since nobody knows how long a robot will train."""
        start = self.settings.settle_steps
        return max(0.25, (start / steps) ** 0.5) if start and steps > start else 1.0

    def _adams(self) -> list[Adam]:
        return [value for value in vars(self).values() if isinstance(value, Adam)]


def same_shape(*shapes: torch.Size) -> None:
    """A (B,) against a (B, 1) would broadcast to (B, B), and learn nonsense in silence."""
    if len(set(shapes)) > 1:
        raise ValueError(f"shapes differ: {[tuple(shape) for shape in shapes]}")


def td_target(reward: Tensor, discount: Tensor, next_value: Tensor) -> Tensor:
    """r + γᵏ(1 − d)·v′, all (B,)."""
    same_shape(reward.shape, discount.shape, next_value.shape)
    return torch.addcmul(reward, discount, next_value)


def regression_loss(values: Tensor, target: Tensor) -> Tensor:
    """The sum over critics of each one's mean squared error. `values` is (members, B) and `target` (B,)."""
    same_shape(values.shape[1:], target.shape)
    errors = (values - target).flatten()
    return errors.dot(errors) / target.shape[0]


def soft_value(value: Tensor, alpha: Tensor, log_prob: Tensor) -> Tensor:
    """v − Σ α log π, from v (B,), α (terms,) and log π (B, terms)."""
    same_shape(value.shape + alpha.shape, log_prob.shape)
    return torch.addmv(value, log_prob, alpha, alpha=-1)


def bounded(target: Tensor, settings: TargetSettings) -> Tensor:
    """Within ±cR/(1 − γ), if a `reward_bound` R is stated."""
    if settings.reward_bound is None:
        return target
    bound = settings.reward_scale * settings.reward_bound / (1 - settings.gamma)
    bound = min(bound, torch.finfo(target.dtype).max)
    return target.clamp(-bound, bound)
