"""What the algorithms that take images share: an encoder that the critics, CURL and imitation train."""

from typing import Any

import torch
from torch import Tensor

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.adam import Adam
from rtcontrol.learn.imitation import ImitatingAlgorithm
from rtcontrol.learn.networks.vision import Contrast, Encoder, EncoderSettings, sizes_after_layers
from rtcontrol.learn.replay.frames import ImageBatch
from rtcontrol.learn.replay.uniform import Batch
from rtcontrol.learn.report import Report


class ImageAlgorithm(ImitatingAlgorithm):
    """Without a camera it adds nothing."""

    takes_images = True
    has_the_actor_of_bc = True

    @staticmethod
    def rehearse(settings: EncoderSettings, spaces: Spaces) -> None:
        if spaces.image_shape:
            sizes_after_layers(spaces.image_shape, settings)

    @property
    def features(self) -> int:
        """How many values the encoder joins to x."""
        return self.settings.features if self.spaces.frame else 0

    def add_encoder(self, for_critics: bool = True) -> None:
        if not self.spaces.image_shape:
            return
        settings = self.settings
        device = self.device
        self.encoder = Encoder(self.spaces.image_shape, settings, self.weight_generator).flatten(device)
        faster = settings.model_copy(update={"lr": settings.encoder_lr})
        if not for_critics:
            self.encoder_adam = Adam(faster, encoder=self.encoder)
            return
        self.encoder_target = self.encoder.target_copy()
        self.contrast = Contrast(settings.features).flatten(device)
        self.encoder_adam = Adam(faster, encoder=self.encoder, contrast=self.contrast)

    def clone(self) -> Report:
        report = super().clone()
        if self.encoder:
            self.encoder_target.move_towards(self.encoder, 1.0)
        return report

    def example_inputs(self, examples: Any) -> Tensor:
        x = super().example_inputs(examples)
        return torch.cat((x, self.look(self.encoder, examples.image)), dim=1) if self.encoder else x

    def move_actor(self, loss: Tensor, with_encoder: bool = False) -> Report:
        if with_encoder and self.encoder:
            return self.actor_adam.minimize(loss, self.encoder_adam)
        return super().move_actor(loss)

    def inputs(self, batch: Batch | ImageBatch) -> tuple[Tensor, Tensor]:
        """x and x′ as the networks take them: normalised, and with the features of a random crop of each image."""
        x, next_x = self.normalizer(batch.observation), self.normalizer(batch.next_observation)
        if not isinstance(batch, ImageBatch):
            return x, next_x
        assert self.encoder
        seen = self.look(self.encoder, batch.image)
        next_seen = self.look(self.encoder_target, batch.next_image)
        return torch.cat((x, seen), dim=1), torch.cat((next_x, next_seen), dim=1)

    def look(self, encoder: Encoder, image: Tensor) -> Tensor:
        return encoder.encode(encoder.random_crops(image, self.generator))

    def train_critics(self, adam: Adam, loss: Tensor, x: Tensor, image: Tensor | None) -> Report:
        """The encoder, whose features of `image` end x, takes one step down this loss and the contrastive one."""
        if self.encoder is None or image is None:
            return adam.minimize(loss) | {"loss/critic": loss}
        settings = self.settings
        contrastive_loss = loss.new_zeros(())
        if settings.contrastive_weight:
            contrastive_loss = self.contrast(x[:, -self.features :], self.look(self.encoder_target, image))
        report = adam.minimize(loss + settings.contrastive_weight * contrastive_loss, self.encoder_adam)
        self.encoder_target.move_towards(self.encoder, settings.encoder_tau)
        return report | {"loss/critic": loss, "loss/contrastive": contrastive_loss}
