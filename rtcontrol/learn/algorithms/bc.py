"""Behaviour cloning: the actor of `sac` and `dcac`, fitted to demonstrated actions. It reads no reward."""

from typing import Any, ClassVar

import torch
from pydantic import Field

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.first_values import FirstValues
from rtcontrol.learn.hyperparameters import CloneSettings, LearningRate, Width
from rtcontrol.learn.image_algorithm import ImageAlgorithm
from rtcontrol.learn.networks.actor_critic import StochasticActor
from rtcontrol.learn.networks.vision import EncoderSettings
from rtcontrol.learn.replay.frames import ImageBatch
from rtcontrol.learn.replay.uniform import Batch
from rtcontrol.learn.report import Report


class BcSettings(CloneSettings, EncoderSettings):
    lr: LearningRate = 1e-3
    hidden: list[Width] = Field(default=[128, 128], min_length=1, max_length=16)
    normalize_observations: bool = True


class Bc(ImageAlgorithm):
    settings_type = BcSettings
    takes_choices = True
    only_clones = True
    fine_tunes = False
    defaults_for_cloning: ClassVar[dict[str, Any]] = {}
    settings: BcSettings

    def __init__(self, settings: BcSettings, spaces: Spaces, seed: int, device: torch.device) -> None:
        super().__init__(settings, spaces, seed, device)
        self.actor = StochasticActor(spaces, settings, self.weight_generator, self.features).flatten(device)
        self.actor_adam = Adam(settings, actor=self.actor)
        self.add_encoder(for_critics=False)

    @property
    def actor_only_updates(self) -> int:
        """None stand apart: its ordinary update is the cloning."""
        return 0

    def at_update(self, updates: int) -> None:
        pass

    def begin(self, values: FirstValues) -> None:
        pass

    def update(self, batch: Batch | ImageBatch, phase: int) -> Report:
        loss = self.imitation_loss(batch)
        return self.move_actor(loss, with_encoder=True) | {"loss/imitation": loss}


ALGORITHM = Bc
