"""The first stages of a ResNet in timm's layout, straight from its weights. It needs neither timm nor torch."""

from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np

from rtcontrol.vision.graphs import GraphWriter

ARCHITECTURES = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")


def write_resnet(graph: GraphWriter, pixels: str, weights: Mapping[str, np.ndarray], stages: int) -> str:
    """From normalised pixels to a map of features. Raises KeyError for a weight that is missing."""

    def convolved(x: str, convolution: str, norm: str, stride: int = 1) -> str:
        kernel = weights[f"{convolution}.weight"]
        x = graph.add("Conv", x, kernel, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)
        statistics = (weights[f"{norm}.{name}"] for name in ("weight", "bias", "running_mean", "running_var"))
        return graph.add("BatchNormalization", x, *statistics)

    def block(x: str, name: str, stride: int) -> str:
        depth = 3 if f"{name}.conv3.weight" in weights else 2
        y = x
        for layer in range(1, depth + 1):  # the first convolution of 3×3 has the stride
            y = convolved(y, f"{name}.conv{layer}", f"{name}.bn{layer}", stride if layer == depth - 1 else 1)
            y = graph.add("Relu", y) if layer < depth else y
        if f"{name}.downsample.0.weight" in weights:
            x = convolved(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return graph.add("Relu", graph.add("Add", x, y))

    x = graph.add("Relu", convolved(pixels, "conv1", "bn1", 2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, stages + 1):
        x = block(x, f"layer{stage}.0", 1 if stage == 1 else 2)
        others = (f"layer{stage}.{number}" for number in count(1))
        for name in takewhile(lambda name: f"{name}.conv1.weight" in weights, others):
            x = block(x, name, 1)
    return x
