"""From a pretrained model to an encoder in ONNX: a picture in, and three values for each keypoint out."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.onnx_session import open_session
from rtcontrol.vision.encoder import FEATURES, PICTURE, Recipe
from rtcontrol.vision.graphs import GraphWriter, port
from rtcontrol.vision.resnet import ARCHITECTURES, write_resnet

_CONFIG = "config.json"
_WEIGHTS = "model.safetensors"
_PREPROCESSING = "preprocessor_config.json"
_IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
_SHARPNESS = 0.5
"""Of the softmax over a channel, in its own standard deviations. A sharper one jumps between peaks."""
_HALF_SIDE = 10.0
"""Of the picture, in a keypoint's units. So soft a keypoint moves by about a tenth of that."""


def convert(source: str, recipe: Recipe) -> bytes:
    """`source` is a folder, or an id on the Hugging Face hub."""
    require("vision", f"the encoder {source}", only="safetensors")
    folder = Path(source) if Path(source).is_dir() else _download(source)
    if not (folder / _WEIGHTS).is_file():
        raise UserError(f"encoder: {source} has no {_WEIGHTS}. Weights in any other format are never read")
    config = _read_json(folder / _CONFIG)
    try:
        model = (_timm_trunk if "architecture" in config else _transformers_trunk)(folder, config, recipe)
        return _with_keypoints(model, recipe).SerializeToString()
    except UserError:
        raise
    except Exception as error:  # the libraries raise whatever the files lead them to
        raise UserError(
            f"encoder: cannot make one of {source}: {type(error).__name__}: {error!s:.300}"
        ) from None


def _download(name: str) -> Path:
    require("vision", f"the encoder {name}", only="huggingface_hub")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        config = Path(hf_hub_download(name, _CONFIG))
        hf_hub_download(name, _WEIGHTS)
        if "architecture" not in _read_json(config):
            hf_hub_download(name, _PREPROCESSING)
    except (OSError, ValueError) as error:
        raise UserError(
            f"encoder: {name} is no folder or file, and cannot be downloaded from the Hugging Face hub "
            f"({' '.join(str(error).split()):.200}). Without a network, name a folder with its files"
        ) from None
    return config.parent


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, TypeError) as error:
        raise UserError(f"encoder: cannot read {path}: {error}") from None


def _normalised(graph: GraphWriter, mean: list[float], deviation: list[float], output: str = "") -> str:
    pixels = graph.add("Cast", PICTURE, to=onnx.TensorProto.FLOAT)
    centred = graph.add("Sub", pixels, 255.0 * np.array(mean, float).reshape(3, 1, 1))
    return graph.add("Div", centred, 255.0 * np.array(deviation, float).reshape(3, 1, 1), output=output)


def _picture(recipe: Recipe) -> onnx.ValueInfoProto:
    return port(PICTURE, [1, 3, recipe.height, recipe.width], onnx.TensorProto.UINT8)


def _timm_trunk(folder: Path, config: dict[str, Any], recipe: Recipe) -> onnx.ModelProto:
    from safetensors.numpy import load_file

    if config["architecture"] not in ARCHITECTURES:
        raise UserError(
            f"encoder: of timm's models, only {', '.join(ARCHITECTURES)} are read, and not "
            f"{config['architecture']!s:.60}. Others may be on the hub in the format of transformers"
        )
    stated = _IMAGENET | config.get("pretrained_cfg", {})
    graph = GraphWriter("trunk")
    pixels = _normalised(graph, stated["mean"], stated["std"])
    features = write_resnet(graph, pixels, load_file(folder / _WEIGHTS), recipe.stage)
    return graph.model([_picture(recipe)], [port(features, [1, "channels", "rows", "columns"])])


def _transformers_trunk(folder: Path, config: dict[str, Any], recipe: Recipe) -> onnx.ModelProto:
    require("vision", "an encoder in the format of transformers", only="transformers")
    require("learn", "turning a model of transformers into ONNX", only="torch")
    from rtcontrol.vision.transformers_export import export_trunk

    stated = _read_json(folder / _PREPROCESSING) if (folder / _PREPROCESSING).exists() else {}
    graph = GraphWriter("before")
    pixels = _normalised(
        graph,
        stated.get("image_mean", _IMAGENET["mean"]),
        stated.get("image_std", _IMAGENET["std"]),
        "pixels",
    )
    trunk = export_trunk(folder, recipe.stage, recipe.height, recipe.width, (pixels, "map"))
    graph.nodes += trunk.graph.node
    graph.constants += trunk.graph.initializer
    return graph.model([_picture(recipe)], trunk.graph.output)


def _with_keypoints(model: onnx.ModelProto, recipe: Recipe) -> onnx.ModelProto:
    """For each of the first channels: where in the picture it answers, as x and y, and how strongly."""
    blank = np.zeros((1, 3, recipe.height, recipe.width), np.uint8)
    _, channels, rows, columns = open_session(model.SerializeToString()).run(None, {PICTURE: blank})[0].shape
    if channels < recipe.keypoints:
        raise UserError(f"keypoints: stage {recipe.stage} of this encoder has only {channels} channels")
    if min(rows, columns) < 2:
        raise UserError(
            f"resize: stage {recipe.stage} of this encoder leaves only {columns}×{rows} places of it"
        )
    graph = GraphWriter("keypoints")
    kept = graph.add("Slice", model.graph.output[0].name, [0], [recipe.keypoints], [1])
    answers = graph.add("Reshape", kept, [1, recipe.keypoints, rows * columns])
    strength = graph.add("ReduceMean", answers, axes=[2])
    centred = graph.add("Sub", answers, strength)
    deviation = graph.add("Sqrt", graph.add("ReduceMean", graph.add("Mul", centred, centred), axes=[2]))
    # Or a channel that barely answers would turn the camera's noise into a keypoint.
    least = graph.add("Add", graph.add("Mul", graph.add("ReduceMean", deviation, axes=[1]), 0.1), 1e-6)
    scores = graph.add("Mul", graph.add("Div", centred, graph.add("Add", deviation, least)), _SHARPNESS)
    places = np.meshgrid(*(np.linspace(-_HALF_SIDE, _HALF_SIDE, length) for length in (columns, rows)))
    points = graph.add("MatMul", graph.add("Softmax", scores, axis=2), np.stack(places, 2).reshape(-1, 2))
    graph.add("Reshape", graph.add("Concat", points, strength, axis=2), [1, recipe.size], output=FEATURES)

    model.graph.node.extend(graph.nodes)
    model.graph.initializer.extend(graph.constants)
    model.graph.output[0].CopyFrom(port(FEATURES, [1, recipe.size]))
    return model
