"""An algorithm with its memory: steps go in, and policies and checkpoints come out."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.errors import UserError
from rtcontrol.learn import algorithms
from rtcontrol.learn.accelerate.adam import fused_step_failure
from rtcontrol.learn.accelerate.capture import CaptureError, Update, capture, record_update
from rtcontrol.learn.accelerate.machine import pick_device, pick_precision
from rtcontrol.learn.export import PolicyNetwork
from rtcontrol.learn.first_values import first_values
from rtcontrol.learn.hyperparameters import AlgorithmSettings, NoiseSettings
from rtcontrol.learn.replay.memory import Memory, Transitions
from rtcontrol.learn.report import Report, summarize
from rtcontrol.learn.reward_watch import RewardWatch
from rtcontrol.policies.policy_file import Seen

_VERY_LARGE_GRADIENT = 1000
_MEMORY = "memory/"


class Trainer:
    def __init__(
        self, name: str, settings: AlgorithmSettings, spaces: Spaces, seed: int, device: str = "auto"
    ) -> None:
        self.device = pick_device(device)
        settings = settings.model_copy(update={"precision": pick_precision(settings, self.device)})
        self.settings = settings
        self.updates = self._robot_steps = self._top_level = 0
        weight_seed, self._seed = np.random.SeedSequence(seed % 2**64).generate_state(2).tolist()
        self.algorithm = algorithms.find(name)(settings, spaces, weight_seed, self.device)
        self.memory: Memory = self.algorithm.memory
        self._rewards = RewardWatch()
        self._extremes = np.empty((0, spaces.observation_size), np.float32)
        noise_scale = settings.noise_scale if isinstance(settings, NoiseSettings) else 1.0
        self.policy = PolicyNetwork(
            self.algorithm.normalizer, self.algorithm.encoder, self.algorithm.actor, spaces, noise_scale
        )
        self._networks = self.algorithm.network_tensors()
        self._optimizers = self.algorithm.optimizer_tensors()
        self._report: Report = {}
        self._loss_total = torch.zeros((), device=self.device)  # one non-finite loss spoils it for good
        self._steps: list[Update] = []
        self._recorded_for: tuple[bool, ...] | None = None
        self._records = self.algorithm.recordable
        self._capture_failure: str | None = None

    def add(self, stream: int, transitions: Transitions) -> None:
        self.algorithm.remember(stream, transitions)
        self._rewards.add(transitions)
        seen = np.concatenate((self._extremes, transitions.observation))
        self._extremes = np.stack((seen.min(0), seen.max(0)))
        self._top_level = max(self._top_level, int(transitions.top_level.max()))

    def seen(self) -> Seen | None:
        return (
            Seen(low=self._extremes[0].tolist(), high=self._extremes[1].tolist())
            if len(self._extremes)
            else None
        )

    def at_step(self, steps: int) -> None:
        self._robot_steps = steps
        self.algorithm.at_step(steps, self._top_level)

    def update(self) -> None:
        """Sample a batch and learn from it. The memory must have an update ready."""
        self.memory.prepare(self._seed + self.updates)
        self._begin_once()
        self.algorithm.at_update(self.updates)
        # The first demonstration, and the last of the earlier steps, change how a batch is drawn.
        kind = self._moves_only_the_actor, bool(self.algorithm.demonstrations), bool(self.algorithm.earlier)
        if kind != self._recorded_for:
            self._recorded_for = kind
            self._capture()
        # Seeded anew each time, the random state is two integers that mean the same on any device.
        self.algorithm.generator.manual_seed(self._seed + self.updates)
        self._report |= self._steps[self.updates % len(self._steps)]()
        self.updates += 1

    def eager_update(self, phase: int) -> Report:
        """What `update` records and replays, without its seeding and counting."""
        algorithm = self.algorithm
        if self._moves_only_the_actor:
            report = algorithm.clone()
        else:
            batch = self._batch()
            if not self.settings.fine_tuning:
                algorithm.normalizer.update(batch.observation)
            report = algorithm.update(batch, phase)
        for name, value in report.items():
            if isinstance(value, Tensor) and name.startswith("loss/"):
                report[name] = loss = value.detach()
                self._loss_total.add_(loss)
        return report

    def metrics(self) -> dict[str, float]:
        """The latest value of each metric. This waits for the device."""
        return self._summary() | ({"curriculum/level": self._top_level} if self._top_level else {})

    def diverged(self) -> str | None:
        """The reason, once a loss or a weight has been NaN or infinite."""
        totals = {"a loss": self._loss_total}
        for name, tensor in self._networks.items():
            totals[name.removeprefix("networks/")] = tensor.sum()
        finite = torch.stack(list(totals.values())).isfinite().tolist()
        for name, is_finite in zip(totals, finite, strict=True):
            if not is_finite:
                return (
                    f"{name} became NaN or infinite by update {self.updates:,}. Check the scale of rewards "
                    "and observations, lower algo.lr, or set algo.max_gradient_norm"
                )
        return None

    def warnings(self) -> list[str]:
        warnings = []
        if self._capture_failure:
            warnings.append(
                f"updates run eagerly, which is slower, as torch {torch.__version__} could not replay one: "
                f"{self._capture_failure}"
            )
        if failure := fused_step_failure(self.device):
            warnings.append(
                f"Adam runs unfused, which is slower, as the fused step of torch {torch.__version__} "
                f"failed its check: {failure}"
            )
        if self.metrics().get("gradient_norm/critic", 0) > _VERY_LARGE_GRADIENT:
            warnings.append(
                f"the critic's gradient has been longer than {_VERY_LARGE_GRADIENT:,}: "
                "check the scale of rewards and observations, or set algo.normalize_observations"
            )
        if self._robot_steps > (self.settings.decay_steps or math.inf):
            warnings.append(
                "the run is past algo.decay_steps, so nothing more is learned: raise it, and resume"
            )
        follows_offset = self.algorithm.only_clones or (self.settings.popart and not self.algorithm.on_policy)
        if not follows_offset and (offset := self._rewards.warning()):
            warnings.append(offset)
        return warnings

    def policy_graph(self) -> bytes:
        """ONNX, from `observation` (1, obs), `noise` (1, k) and `policy_weights()` to `action` (1, act)."""
        return self.policy.onnx_graph()

    def policy_weights(self) -> dict[str, np.ndarray]:
        return self.policy.weights()

    def torchscript(self) -> torch.jit.ScriptModule:
        """Observations (B, obs) to actions (B, act), without noise, on the CPU."""
        return self.policy.torchscript()

    def state(self) -> dict[str, Tensor]:
        """Everything but the steps, as CPU copies. The keys are a stored format."""
        tensors = self._networks | self._optimizers | self._counters()
        tensors |= {_MEMORY + name: tensor for name, tensor in self.memory.state().items()}
        return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        counters = self._counters()
        memory = {name.removeprefix(_MEMORY): state[name] for name in state if name.startswith(_MEMORY)}
        rest = {name: state[name] for name in state if not name.startswith(_MEMORY)}
        self._load(rest, self._networks | self._optimizers | counters)
        self.memory.load_state(memory)
        self.updates = int(counters["updates"])
        self._seed = int(counters["random_seed"])

    def load_networks(self, state: Mapping[str, Tensor]) -> None:
        """Start from another run's networks and statistics. The optimisers are fresh, unless this is fine-tuning."""
        kept = ("networks/", "adam/") if self.settings.fine_tuning else ("networks/",)
        theirs = {name: state[name] for name in state if name.startswith(kept)}
        fresh = {name: torch.zeros_like(tensor) for name, tensor in self._optimizers.items()}
        self._load(fresh | theirs, self._networks | self._optimizers)
        self.updates = 0

    def load_clone(self, state: Mapping[str, Tensor]) -> None:
        """Start from the policy of a `bc` run. The critics are new."""
        policy = {name: state[name] for name in state if name.startswith("networks/")}
        for name in list(policy):
            target = name.replace("/encoder.", "/encoder_target.")
            policy[target] = policy[name]
        parts = ("networks/actor.", "networks/encoder", "networks/normalizer.", "networks/batch_norm_actor.")
        self._load(
            policy, {name: tensor for name, tensor in self._networks.items() if name.startswith(parts)}
        )

    @property
    def _moves_only_the_actor(self) -> bool:
        return self.updates < self.algorithm.actor_only_updates

    def _summary(self) -> dict[str, float]:
        return summarize(self._report)

    def _batch(self) -> Any:
        return self.algorithm.sample()

    def _begin_once(self) -> None:
        if self.updates == self.algorithm.actor_only_updates and not self.algorithm.on_policy:
            self.algorithm.generator.manual_seed(self._seed)
            batch = self._batch()
            self.algorithm.begin(first_values(self.settings.reward_scale * batch.reward, batch.discount))

    def _capture(self) -> None:
        self._steps = [partial(self.eager_update, phase) for phase in range(self.algorithm.period)]
        if not self._records:
            return
        state = (
            self._networks
            | self._optimizers
            | self.memory.changed_by_updates()
            | {"the losses": self._loss_total}
        )
        try:
            self._steps = capture(self._steps, state, self.algorithm.generator, record_update)
        except CaptureError as error:
            self._capture_failure = str(error)

    def _counters(self) -> dict[str, Tensor]:
        return {"updates": torch.tensor(self.updates), "random_seed": torch.tensor(self._seed)}

    def _load(self, saved: Mapping[str, Tensor], live: Mapping[str, Tensor]) -> None:
        if problem := _mismatch(saved, live):
            raise UserError(
                f"the checkpoint does not fit this learner: {problem}. It needs the same algorithm, "
                "the same settings for its networks, such as algo.hidden and algo.normalize_observations, "
                "and the same observations and actions"
            )
        for name in live:
            if not saved[name].isfinite().all():
                raise UserError(
                    f"the checkpoint is damaged: '{name}' holds NaN or infinity. Use an earlier one"
                )
        for name, tensor in live.items():
            tensor.copy_(saved[name])  # in place, because a captured update points at these tensors
        self._loss_total.zero_()
        self._report = {}


def _mismatch(saved: Mapping[str, Tensor], live: Mapping[str, Tensor]) -> str | None:
    for name, tensor in live.items():
        if name not in saved:
            return f"it lacks '{name}'"
        if saved[name].shape != tensor.shape:
            return f"'{name}' has shape {tuple(saved[name].shape)} instead of {tuple(tensor.shape)}"
    return next((f"it has an unexpected '{name}'" for name in saved if name not in live), None)
