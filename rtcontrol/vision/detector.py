"""The file that `rtcontrol detector` writes: a logistic regression on an encoder's features, in ONNX."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rtcontrol.config.values import Vector, Vector32
from rtcontrol.errors import UserError
from rtcontrol.settings import Settings, validate
from rtcontrol.vision import carried
from rtcontrol.vision.encoder import FEATURES, Encoder, Recipe

FORMAT = 1
_LABEL_KEY = "rtcontrol.detector"
_PROBABILITY = "probability"


class DetectorView(Settings):
    picture: dict[str, Any]
    """The keys of the image term that it was trained on."""
    encoder: str
    recipe: Annotated[list[int], Field(min_length=4, max_length=4)]


class DetectorLabel(Settings):
    format: int = FORMAT
    views: Annotated[list[DetectorView], Field(min_length=1)]


def detector_file(views: Sequence[tuple[dict[str, Any], Encoder]], weights: Vector, bias: float) -> bytes:
    """`weights` are for the features of all views, end to end."""
    from onnx import helper

    from rtcontrol.vision.graphs import GraphWriter, port

    graph = GraphWriter("detector")
    score = graph.add("Add", graph.add("MatMul", FEATURES, weights[:, None]), bias)
    graph.add("Sigmoid", score, output=_PROBABILITY)
    model = graph.model([port(FEATURES, [1, len(weights)])], [port(_PROBABILITY, [1, 1])])
    stated = [DetectorView(picture=keys, encoder=one.digest, recipe=list(one.recipe)) for keys, one in views]
    label = {_LABEL_KEY: DetectorLabel(views=stated).model_dump_json()}
    helper.set_model_props(model, label | carried.entries_for(encoder for _, encoder in views))
    return bytes(model.SerializeToString())


def read_detector(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"detector.file: cannot read {path}: {error.strerror}") from None


class Detector:
    def __init__(self, path: Path, provider: str) -> None:
        from rtcontrol.onnx_session import open_session  # slow to import, and few processes need it

        graph = read_detector(path)
        try:
            self._session = open_session(graph)
            metadata: Mapping[str, str] = self._session.get_modelmeta().custom_metadata_map
            values = json.loads(metadata[_LABEL_KEY])
        except Exception:  # ONNX Runtime's errors share no base class
            raise UserError(
                f"detector.file: {path} is damaged, or `rtcontrol detector` did not write it"
            ) from None
        if isinstance(values, dict) and values.get("format") != FORMAT:
            raise UserError(
                f"{path} has detector format {values.get('format')}, not {FORMAT}: upgrade rtcontrol"
            )
        views = validate(DetectorLabel, values, f"{path} is damaged").views
        files = carried.unpack(metadata, path)
        if any(view.encoder not in files for view in views):
            raise UserError(f"detector.file: the encoder in {path} is damaged. Copy the file again")
        self.views = [
            (view.picture, Encoder(str(files[view.encoder]), Recipe(*view.recipe), provider))
            for view in views
        ]

    def probability(self, features: Sequence[Vector32]) -> float:
        """Of success, from the features of each view."""
        return float(self._session.run([_PROBABILITY], {FEATURES: np.concatenate(features)[None]})[0].item())
