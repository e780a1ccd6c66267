"""A small ResNet with random weights in timm's layout, and an arm that sees through it."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH = 8


def resnet_weights(depth=2, seed=0):
    """Two stages of two blocks, each with `depth` convolutions."""
    random = np.random.default_rng(seed)
    weights = {}

    def add(convolution, norm, inputs, outputs, side):
        weights[f"{convolution}.weight"] = random.normal(
            0, (2 / inputs) ** 0.5 / side, (outputs, inputs, side, side)
        )
        for name, low, high in (
            ("weight", 0.5, 1.5),
            ("bias", 0, 0.3),
            ("running_mean", -0.2, 0.2),
            ("running_var", 0.5, 2),
        ):
            weights[f"{norm}.{name}"] = random.uniform(low, high, outputs)

    add("conv1", "bn1", 3, WIDTH, 7)
    inputs = WIDTH
    for stage in 1, 2:
        for block in 0, 1:
            name = f"layer{stage}.{block}"
            if inputs != WIDTH * stage:
                add(f"{name}.downsample.0", f"{name}.downsample.1", inputs, WIDTH * stage, 1)
            for layer, side in enumerate((3, 3) if depth == 2 else (1, 3, 1), 1):
                add(f"{name}.conv{layer}", f"{name}.bn{layer}", inputs, WIDTH * stage, side)
                inputs = WIDTH * stage
    return {name: value.astype(np.float32) for name, value in weights.items()}


def write_resnet_folder(folder, seed=0, **config):
    folder.mkdir()
    save_file(resnet_weights(seed=seed), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": "resnet18"} | config))
    return folder


def write_seeing_arm(folder, name="robot.yaml", side="encoder: model, keypoints: 8", wrist=None, more=""):
    """arm-lift-cameras with small pictures of two sizes."""
    if not (folder / "model").exists():
        write_resnet_folder(folder / "model")
    (folder / name).write_text(
        "extends: arm-lift-cameras\nepisode_seconds: 4\nobservation:\n"
        "  - {from: tool.position}\n"
        f"  - {{from: side.image, resize: [48, 32], {side}}}\n"
        "  - {from: joints.position, joints: [finger], history: {length: 2}}\n"
        f"  - {{from: wrist.image, resize: [24, 24], as: gray, {side if wrist is None else wrist}}}\n{more}"
    )
    return name
