"""What the algorithms with a batch-normalised actor share. The robot runs a plain copy, which costs it less."""

from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor

from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.hyperparameters import AlgorithmSettings, HindsightSettings, ImitationSettings, Width
from rtcontrol.learn.image_algorithm import ImageAlgorithm
from rtcontrol.learn.networks.actor_critic import StochasticActor
from rtcontrol.learn.networks.batch_norm import BatchNormActor
from rtcontrol.learn.networks.vision import VisionSettings
from rtcontrol.learn.report import Report


class BatchNormSettings(VisionSettings, ImitationSettings, HindsightSettings):
    batch_norm: bool = True
    """Of the actor's hidden layers, whose weights are then kept at length 1."""
    critic_hidden: list[Width] | None = Field(default=None, min_length=1, max_length=16)
    """None for the same as `hidden`."""

    def for_critics(self) -> AlgorithmSettings:
        return self.model_copy(update={"hidden": self.critic_hidden or self.hidden})


class BatchNormAlgorithm(ImageAlgorithm):
    # The statistics of a batch would move a clone as soon as the robot's own steps joined the demonstrations.
    defaults_for_cloning: ClassVar[dict[str, Any]] = ImageAlgorithm.defaults_for_cloning | {
        "batch_norm": False
    }
    actor: StochasticActor
    batch_norm_actor: BatchNormActor | None

    def add_actor(self, momentum: float = 0.9) -> None:
        settings = self.settings
        arguments = self.spaces, settings, self.weight_generator, self.features
        self.actor = StochasticActor(*arguments).flatten(self.device, trainable=not settings.batch_norm)
        self.batch_norm_actor = (
            BatchNormActor(*arguments).flatten(self.device) if settings.batch_norm else None
        )
        self.actor_adam = Adam(settings, momentum, actor=self.learning_actor)
        self._fold()

    @property
    def learning_actor(self) -> StochasticActor:
        return self.batch_norm_actor or self.actor

    def move_actor(self, loss: Tensor, with_encoder: bool = False) -> Report:
        report = super().move_actor(loss, with_encoder)
        self._fold()
        return report

    def _fold(self) -> None:
        if self.batch_norm_actor:
            self.batch_norm_actor.normalize_weights()
            self.batch_norm_actor.fold_into(self.actor)
