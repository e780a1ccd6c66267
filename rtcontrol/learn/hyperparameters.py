"""The settings that all algorithms share, and the types of those that several do."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from rtcontrol.settings import Settings

# Every number has two limits. They are far from any sensible value, and keep an update within float32.
_TINY = 1e-12
_HUGE = 1e9
_UNLIMITED = 1e30
"""For a limit, which a user may set so far out that it never acts."""

CLONE_UPDATES = 3000
"""The default, where there is something to clone."""


def _number_or_auto(value: Any) -> Any:
    # One message, where a union would give one for each of its members.
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if value != "auto" and not (is_number and 0 <= value <= _HUGE):
        raise ValueError(f"should be 'auto' or a number from 0 to {_HUGE:g}, not {value!r:.60}")
    return value


Alpha = Annotated[float | Literal["auto"], BeforeValidator(_number_or_auto)]
NStep = Annotated[int, Field(ge=1, le=100)]
ChoiceEntropy = Annotated[float, Field(ge=_TINY, lt=1)]
"""The entropy that a discrete part's α is learned towards, as a share of that of a uniform choice."""
Seconds = Annotated[float, Field(ge=0, le=3600)]
LearningRate = Annotated[float, Field(ge=_TINY, le=1)]
Fraction = Annotated[float, Field(ge=_TINY, le=1)]
Scale = Annotated[float, Field(ge=_TINY, le=_HUGE)]
Weight = Annotated[float, Field(ge=0, le=_HUGE)]
Ceiling = Annotated[float, Field(ge=_TINY, le=_UNLIMITED)]
Return = Annotated[float, Field(ge=-_UNLIMITED, le=_UNLIMITED)]
Steps = Annotated[int, Field(ge=1, le=10**15)]
StepsOrZero = Annotated[int, Field(ge=0, le=10**15)]
Width = Annotated[int, Field(ge=1, le=16384)]


class AlgorithmSettings(Settings):
    lr: LearningRate = 3e-4
    decay_steps: Steps | None = None
    """The robots' steps over which `lr` falls to 0."""
    settle_steps: Steps | None = None
    """After this many of the robots' steps, `lr` falls as 1/√steps, down to a quarter."""
    critic_first_steps: StepsOrZero = 0
    """For this many of the robots' steps the actor stays as it is, and only the critics learn."""
    actor_rate: Fraction = 1.0
    """The share of their learning rates that the actor and α have."""
    fine_tuning: bool = False
    """Whether `--init-from` takes the optimisers too, and leaves the statistics of the actor's inputs as they are."""
    fade_steps: StepsOrZero = 0
    """The robots' steps over which the replay of `--init-from` falls from half of each batch to none."""
    batch_size: int = Field(default=256, ge=1, le=65536)
    hidden: list[Width] = Field(default=[256, 256], min_length=1, max_length=16)
    gamma: float = Field(default=0.99, ge=0, le=1)
    warmup: StepsOrZero = 1000
    """Steps of random actions before the first update."""
    warmup_episodes: StepsOrZero = 0
    """Actions stay random until this many episodes have ended too, but for at most 16 times `warmup`."""
    warmup_hold_seconds: Seconds = 0.1
    """How long each of those random actions is held."""
    updates_per_step: Scale = 1.0
    replay_size: Steps = 1_000_000
    max_replay_gb: Ceiling | None = None
    """None for most of the device's memory."""
    reward_scale: Scale = 1.0
    """c, which multiplies every reward."""
    normalize_observations: bool = False
    popart: bool = True
    max_gradient_norm: Ceiling | None = None
    """Each network's gradient is scaled down to this length."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the products between hidden layers during an update. Weights and acting stay in float32."""

    @property
    def has_changing_rates(self) -> bool:
        return bool(self.decay_steps or self.settle_steps or self.critic_first_steps or self.actor_rate < 1)


class CloneSettings(AlgorithmSettings):
    clone_penalty: Weight = 4.0
    """On the actor's squared weights, in units of its error over the number of steps."""
    clone_action_noise: Weight = 1.0
    """On the past actions in x. A clone that can rely on them repeats them, and ignores its sensors."""


class ImitationSettings(CloneSettings):
    """Of an algorithm that can start from a clone of its demonstrations."""

    clone_updates: StepsOrZero = 0
    """Updates of the actor alone, before the robot gets its first weights."""
    imitation_weight: Weight = 0.0
    imitation_updates: Steps = 2000
    """Over this many later updates the critics gain their say. Then the imitation's weight falls as 1/updates."""
    imitate_successes: bool = False
    """Whether the robot's own successful episodes join the steps to imitate."""


class NoiseSettings(AlgorithmSettings):
    """Of an algorithm that explores by normal noise, and can learn from steps that had other noise."""

    noise_seconds: Seconds = 0.0
    """The time constant of the robot's noise."""
    noise_scale: Weight = 1.0
    """A factor on the robot's noise, for continuous values. The updates draw theirs in full."""


class HindsightSettings(AlgorithmSettings):
    hindsight: int = Field(default=0, ge=0, le=64)
    """How many copies of each step join replay, under goals that its episode reached later."""


class TargetSettings(AlgorithmSettings):
    """Of an algorithm that bootstraps from target networks."""

    tau: Fraction = 0.005
    reward_bound: Ceiling | None = None
    """R, the largest size of one step's reward before scaling. Targets are clamped to ±cR/(1 − γ)."""

    @model_validator(mode="after")
    def _bound_is_finite(self) -> "TargetSettings":
        if self.reward_bound is not None and self.gamma == 1:
            raise ValueError("reward_bound needs gamma below 1")
        return self
