"""Learning to see: a convolutional encoder, random crops, and CURL's contrastive loss (Laskin et al. 2020)."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from rtcontrol.errors import UserError
from rtcontrol.learn.hyperparameters import AlgorithmSettings, Fraction, LearningRate, Weight, Width
from rtcontrol.learn.networks.actor_critic import Network
from rtcontrol.learn.networks.mlp import MLP, Layer

_KERNEL = 3


class EncoderSettings(AlgorithmSettings):
    conv_channels: Width = 32
    conv_strides: list[Annotated[int, Field(ge=1, le=_KERNEL)]] = Field(
        default=[2, 1, 1, 1], min_length=1, max_length=16
    )
    features: Width = 50
    crop_share: Fraction = 0.84
    encoder_lr: LearningRate = 1e-3


class VisionSettings(EncoderSettings):
    """Of an encoder that critics use too."""

    contrastive_weight: Weight = 1.0
    encoder_tau: Fraction = 0.05


def sizes_after_layers(image_shape: tuple[int, int, int], settings: EncoderSettings) -> list[tuple[int, ...]]:
    """The height and width of the crop, and then of each layer's output."""
    sizes = [tuple(max(1, round(side * settings.crop_share)) for side in image_shape[1:])]
    for stride in settings.conv_strides:
        sizes.append(tuple((side - _KERNEL) // stride + 1 for side in sizes[-1]))
    if min(map(min, sizes)) < 1:
        raise UserError(
            f"algo.conv_strides: {settings.conv_strides} leaves nothing of a crop of {sizes[0][1]}×{sizes[0][0]} "
            "pixels. Use fewer layers, or a larger image"
        )
    return sizes


class Encoder(Network):
    """From uint8 images (B, channels, height, width) to (B, features)."""

    def __init__(
        self, image_shape: tuple[int, int, int], settings: EncoderSettings, generator: torch.Generator
    ) -> None:
        super().__init__()
        sizes = sizes_after_layers(image_shape, settings)
        channels = settings.conv_channels
        self._image_shape = image_shape
        self._crop = sizes[0]
        self._strides = settings.conv_strides
        self._features = settings.features
        inputs = [image_shape[0]] + [channels] * (len(self._strides) - 1)
        self.convolutions = nn.ModuleList(
            Layer((), count * _KERNEL**2, channels, generator) for count in inputs
        )
        for layer in self.convolutions:
            assert isinstance(layer, Layer)
            # He's scale and no bias, so that a small bright spot is not lost on the way through the layers.
            layer.weight = nn.Parameter(
                math.sqrt(6) * layer.weight.detach().view(channels, -1, _KERNEL, _KERNEL)
            )
            layer.bias.data.zero_()
        self.mlp = MLP([channels * math.prod(sizes[-1]), settings.features], generator)

    def forward(self, image: Tensor) -> Tensor:
        """Of the centre crop, as when acting."""
        (_, height, width) = self._image_shape
        (high, wide) = self._crop
        top, left = (height - high) // 2, (width - wide) // 2
        return self.encode(image[:, :, top : top + high, left : left + wide])

    def encode(self, crops: Tensor) -> Tensor:
        x = crops.float() * (1 / 255)
        for layer, stride in zip(self.convolutions, self._strides, strict=True):
            assert isinstance(layer, Layer)
            x = nn.functional.conv2d(x, layer.weight, layer.bias, stride).relu()
        return nn.functional.layer_norm(self.mlp(x.flatten(1)), (self._features,))

    def random_crops(self, image: Tensor, generator: torch.Generator) -> Tensor:
        """One offset for each image, shared by its frames. Every offset can be drawn, the last too."""
        (channels, height, width) = self._image_shape
        (high, wide) = self._crop
        device = image.device
        top, left = (
            torch.randint(room + 1, (len(image), 1, 1), generator=generator, device=device)
            for room in (height - high, width - wide)
        )
        rows = torch.arange(high, device=device)[:, None]
        columns = torch.arange(wide, device=device)
        places = (rows * width + columns).view(1, 1, -1) + (top * width + left)
        return image.flatten(2).gather(2, places.expand(-1, channels, -1)).view(-1, channels, high, wide)


class Contrast(Network):
    """Two crops of one image should be more alike, by zₐᵀW zₚ, than crops of two."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.eye(features) / features)

    def forward(self, anchors: Tensor, positives: Tensor) -> Tensor:
        """The cross-entropy, with the diagonal as labels."""
        return -(anchors @ self.weight @ positives.T).log_softmax(1).diagonal().mean()
