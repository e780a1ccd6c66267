"""What benchmarks/learning.py runs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

PEER = "Stable-Baselines3"

Score = Callable[[int, int], list[float]]
"""(episodes, the first one's seed) → their returns, without noise."""


@dataclass(frozen=True)
class Entry:
    """One row of a table, run once for each seed."""

    task: str
    algo: str
    steps: int
    label: str
    settings: dict[str, Any] = field(default_factory=dict)
    """Our `algo.` keys, or the peer's arguments. `demonstrations` is how many episodes to give as --demos."""
    delay: int = 0
    latency_ms: float = 0
    """Each command is late by up to this much more."""
    every: int | None = None
    """Steps between the curve's points, whose last is then the result. Or else 10 points, and a final score."""
    episodes: int = 10
    """For each point."""
    level: float | None = None
    """The run ends once two successive points are above this, and the result is the step of the first."""

    @property
    def is_peer(self) -> bool:
        return self.label.startswith(PEER)


def _published(task: str, algo: str, steps: int, peer: dict[str, Any], ours: dict[str, Any]) -> list[Entry]:
    return [
        Entry(task, algo, steps, f"{PEER}, published settings", peer),
        Entry(task, algo, steps, "rtcontrol, the same settings", ours),
        Entry(task, algo, steps, "rtcontrol, defaults"),
    ]


def _defaults(task: str, algo: str, steps: int) -> list[Entry]:
    return [Entry(task, algo, steps, f"{PEER}, defaults"), Entry(task, algo, steps, "rtcontrol, defaults")]


# The peer's settings are RL Baselines3 Zoo's, of April 2026. Ours say the same in our keys. What the peer has no
# setting for stays at our default: PopArt, and dqn's double targets, dueling head, priorities and 3-step returns.
_DQN = _published(
    "CartPole-v1",
    "dqn",
    50_000,
    {
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1000,
        "gamma": 0.99,
    }
    | {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128, "net_arch": [256, 256]}
    | {"exploration_fraction": 0.16, "exploration_final_eps": 0.04},
    # The peer makes 128 updates at a time, and copies its target only between them.
    {"lr": 2.3e-3, "batch_size": 64, "replay_size": 100_000, "warmup": 1000, "gamma": 0.99}
    | {"target_period": 128, "tau": 1, "updates_per_step": 0.5, "hidden": [256, 256]}
    | {"exploration_steps": 8000, "epsilon": 0.04},
)
_PPO_DISCRETE = _published(
    "CartPole-v1",
    "ppo",
    100_000,
    {"n_envs": 8, "n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
    | {
        "ent_coef": 0.0,
        "learning_rate": 1e-3,
        "clip_range": 0.2,
        "decaying": ["learning_rate", "clip_range"],
    },
    {"rollout_steps": 256, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "epochs": 20}
    | {"entropy_weight": 0, "lr": 1e-3, "clip": 0.2, "decay_steps": 100_000, "hidden": [64, 64]},
)
_DDPG = _published(
    "Pendulum-v1",
    "ddpg",
    20_000,
    {"gamma": 0.98, "buffer_size": 200_000, "learning_starts": 10_000, "noise_std": 0.1}
    | {"learning_rate": 1e-3, "net_arch": [400, 300]},
    {"gamma": 0.98, "replay_size": 200_000, "warmup": 10_000, "exploration_noise": 0.1}
    | {"lr": 1e-3, "hidden": [400, 300]},
)
_PPO_CONTINUOUS = _published(
    "Pendulum-v1",
    "ppo",
    100_000,
    {"n_envs": 4, "n_steps": 1024, "gae_lambda": 0.95, "gamma": 0.9, "n_epochs": 10, "ent_coef": 0.0}
    | {"learning_rate": 1e-3, "clip_range": 0.2, "use_sde": True, "sde_sample_freq": 4},
    {"rollout_steps": 4096, "batch_size": 64, "gae_lambda": 0.95, "gamma": 0.9, "epochs": 10}
    | {"entropy_weight": 0, "lr": 1e-3, "clip": 0.2, "hidden": [64, 64]},
)

_WITHOUT_A_CLONE = {"sac": {"clone_updates": 0, "imitation_weight": 0}, "dqn": {"clone_updates": 0}}
_SPARSE, _BOUNDS, _IMITATION = (
    "support.environments:KeyAndDoor-v0",
    {"v_min": 0, "v_max": 1},
    {"imitation_weight": 1},
)

_AS_HISTORY_SAC = {"lr": 5e-4, "gamma": 0.98, "batch_size": 128, "hidden": [128, 128]}
_CAMERA = "support.environments:ChaseByCamera-v0"
_SMALL_SAC = {
    "lr": 1e-3,
    "gamma": 0.9,
    "tau": 0.02,
    "batch_size": 64,
    "hidden": [128, 128],
    "warmup_hold_seconds": 0,
}
_SMALL_ENCODER = {"conv_channels": 16, "conv_strides": [2, 2], "features": 32}

_TINY = {"hidden": [64, 64], "batch_size": 128, "lr": 1e-3, "gamma": 0.95}


def _beside_peer(task: str, steps: int, delay: int, warmups: tuple[int, ...], **measure: Any) -> list[Entry]:
    """The peer with our own short warm-up and with each of `warmups`, of which its best counts, and then ours."""
    held = {"learning_starts": 250, "warmup_hold_seconds": 0.1}
    peers = {"250, held": held} | {f"{count}": {"learning_starts": count} for count in warmups}
    return [
        *(
            Entry(task, "sac", steps, f"{PEER}, warm-up {name}", settings, delay, **measure)
            for name, settings in peers.items()
        ),
        Entry(task, "dcac", steps, "rtcontrol, defaults", {}, delay, **measure),
    ]


# 100 is the peer's own default, and 10,000 is RL Baselines3 Zoo's for MuJoCo's walkers.
_SHORT_WARMUPS, _LONG_WARMUPS = (100, 1000), (2000, 10_000)
_OFTEN, _SELDOM = {"every": 500, "episodes": 50}, {"every": 10_000, "episodes": 5}


def _in_half_the_steps(task: str, steps: int) -> list[Entry]:
    *peers, ours = _beside_peer(task, steps, 1, (100, 2000), every=4000, episodes=20)
    return [*peers, replace(ours, steps=steps // 2)]


SUITES = {
    "delay": [
        *_beside_peer("Pendulum-v1", 20_000, 1, _SHORT_WARMUPS, level=-200, **_OFTEN),
        *_beside_peer("Pendulum-v1", 20_000, 5, _SHORT_WARMUPS, level=-250, **_OFTEN),
        *_beside_peer("Pendulum-v1", 20_000, 1, _SHORT_WARMUPS, level=-250, latency_ms=200, **_OFTEN),
        Entry("Pendulum-v1", "crossq", 20_000, "rtcontrol, defaults", {}, 1, level=-200, **_OFTEN),
        # An episode has 200 steps, so this is the level of the first row.
        Entry(
            "support.environments:PendulumPlus1000-v0",
            "dcac",
            20_000,
            "rtcontrol, defaults",
            {},
            1,
            level=199_800,
            **_OFTEN,
        ),
        # 4,500 steps are 90 s.
        Entry("pendulum", "dcac", 4500, "rtcontrol, defaults", {}, 1, every=500, episodes=10),
        # A return of 200 is 0.5 m/s for a whole episode, and 24,000 steps are 20 minutes.
        Entry("quadruped", "dcac", 24_000, "rtcontrol, defaults", {}, 1, every=1200, episodes=2, level=200),
    ],
    "locomotion": [
        *_beside_peer("HalfCheetah-v5", 50_000, 1, _LONG_WARMUPS, **_SELDOM),
        *_beside_peer("HalfCheetah-v5", 50_000, 3, _LONG_WARMUPS, **_SELDOM),
        *_beside_peer("Hopper-v5", 30_000, 1, _LONG_WARMUPS, **_SELDOM),
    ],
    # These two were chosen after the defaults were settled.
    "half-steps": [*_in_half_the_steps("Reacher-v5", 16_000), *_in_half_the_steps("Walker2d-v5", 16_000)],
    "size": [
        Entry("HalfCheetah-v5", "dcac", 6000, f"rtcontrol, {size}", {"size": size}, 1, every=1000, episodes=5)
        for size in ("small", "large")
    ],
    "crossq": [
        Entry("HalfCheetah-v5", algo, 20_000, f"rtcontrol, {label}", settings, every=5000, episodes=5)
        for algo, label, settings in (
            ("sac", "defaults", {}),
            ("crossq", "a plain actor", {"batch_norm": False}),
            ("crossq", "defaults", {}),
        )
    ],
    "published": [*_DQN, *_PPO_DISCRETE, *_DDPG, *_PPO_CONTINUOUS],
    # No default was chosen by looking at these tasks.
    "unseen": [
        *_defaults("Acrobot-v1", "dqn", 30_000),
        *_defaults("Acrobot-v1", "ppo", 30_000),
        *_defaults("InvertedPendulum-v5", "ppo", 30_000),
    ],
    "mixed": [
        Entry("support.environments:Sorter-v0", "sac", 10_000, "rtcontrol, 2×64", {"hidden": [64, 64]}),
        Entry("support.environments:Sorter-v0", "ppo", 30_000, "rtcontrol, defaults"),
    ],
    "memory": [
        Entry(
            "support.environments:PendulumWithoutVelocity-v0", "history-sac", 15_000, "rtcontrol, defaults"
        ),
        Entry(
            "support.environments:PendulumWithoutVelocity-v0",
            "sac",
            15_000,
            "as history-sac's",
            _AS_HISTORY_SAC,
        ),
    ],
    "camera": [
        Entry("support.environments:Chase-v0", "sac", 6000, "from state", _SMALL_SAC),
        Entry(_CAMERA, "sac", 6000, "CURL", _SMALL_SAC | _SMALL_ENCODER),
        Entry(
            _CAMERA,
            "sac",
            6000,
            "random crops alone",
            _SMALL_SAC | _SMALL_ENCODER | {"contrastive_weight": 0},
        ),
    ],
    "demonstrations": [
        Entry(
            f"support.environments:{task}-v0",
            algo,
            10_000,
            f"{count} demonstrations",
            _TINY | {"demonstrations": count} | _WITHOUT_A_CLONE[algo],
        )
        for task, algo in (("SmoothKeyAndDoor", "sac"), ("FarKeyAndDoor", "dqn"), ("VastKeyAndDoor", "dqn"))
        for count in (0, 20)
    ],
    "sparse": [
        Entry(_SPARSE, "dqn", 10_000, label, {"hidden": [64, 64]} | settings)
        for label, settings in (
            ("neither", {}),
            ("bounds", _BOUNDS),
            ("imitation", _IMITATION),
            ("imitation at weight 0.01", {"imitation_weight": 0.01}),
            ("bounds and imitation", _BOUNDS | _IMITATION),
        )
    ],
}
