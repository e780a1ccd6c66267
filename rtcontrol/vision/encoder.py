"""A frozen, pretrained encoder: where its ONNX file is, the hash that names it, and running it."""

import hashlib
import os
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.errors import UserError

DEFAULT = "timm/resnet18.a1_in1k"
PICTURE = "picture"
FEATURES = "features"
_CONVERSION = 1
"""Raise it when the same model would be converted to another graph, so that no cache serves the old one."""


class Recipe(NamedTuple):
    width: int
    height: int
    stage: int = 1
    keypoints: int = 64

    @property
    def size(self) -> int:
        return 3 * self.keypoints


def digest_of(graph: bytes) -> str:
    return hashlib.sha256(graph).hexdigest()[:24]


def cached(name: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rtcontrol" / f"{name}.onnx"


def keep_in_cache(name: str, graph: bytes) -> Path:
    path = cached(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(graph)
        Path(file.name).replace(path)  # whole, since a run's processes all read it
    except OSError as error:
        raise UserError(
            f"cannot write {path}: {error.strerror}. XDG_CACHE_HOME names another place"
        ) from None
    return path


class Encoder:
    """Nothing is read until it is needed. Each method may then raise UserError."""

    def __init__(self, source: str, recipe: Recipe, provider: str) -> None:
        """`source` is an id on the hub, a model's folder, or an ONNX file that was made of one."""
        self.source = DEFAULT if source == "default" else source
        self.recipe = recipe
        self._provider = provider

    @cached_property
    def file(self) -> Path:
        source = Path(self.source)
        if source.suffix == ".onnx":
            return source
        weights = source / "model.safetensors"
        edition = (weights.stat().st_size, weights.stat().st_mtime_ns) if weights.is_file() else None
        name = "made-" + digest_of(repr((_CONVERSION, self.source, edition, *self.recipe)).encode())
        if cached(name).is_file():
            return cached(name)
        from rtcontrol.vision.conversion import convert

        return keep_in_cache(name, convert(self.source, self.recipe))

    def graph(self) -> bytes:
        try:
            return self.file.read_bytes()
        except OSError as error:
            raise UserError(f"encoder: cannot read {self.file}: {error.strerror}") from None

    @cached_property
    def digest(self) -> str:
        return digest_of(self.graph())

    def load(self) -> None:
        """Open it now, and prove that it fits."""
        _ = self._session

    def encode(self, picture: Pixels) -> Vector32:
        """Of a picture of (channels, height, width). A gray one stands for all three colours."""
        colours = np.broadcast_to(picture, (1, 3, *picture.shape[1:]))
        features: Vector32 = self._session.run([FEATURES], {PICTURE: np.ascontiguousarray(colours)})[0][0]
        return features

    @cached_property
    def _session(self) -> Any:
        from rtcontrol.onnx_session import open_session

        recipe = self.recipe
        graph = self.graph()
        try:
            session = open_session(graph, self._provider)
        except UserError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise UserError(
                f"encoder: {self.file} is cut or damaged ({error!s:.200}). Delete or replace it"
            ) from None
        found = {one.name: one.shape for one in (*session.get_inputs(), *session.get_outputs())}
        wanted = {PICTURE: [1, 3, recipe.height, recipe.width], FEATURES: [1, recipe.size]}
        if found != wanted:
            raise UserError(
                f"encoder: {self.file} has {found}, and the term's `resize` and `keypoints` need {wanted}. "
                "To make one for those, name its model"
            )
        return session
