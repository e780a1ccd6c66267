"""The first stages of a model in the format of Hugging Face's transformers, as ONNX."""

import inspect
import io
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers

from rtcontrol.vision.graphs import OPSET

_STAGES = 4


class _FeatureMap(torch.nn.Module):
    def __init__(self, model: Any, stage: int) -> None:
        super().__init__()
        self.model = model
        self._stage = stage
        takes_any_size = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if takes_any_size else {}

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        layers = self.model(pixel_values=pixels, output_hidden_states=True, **self._options).hidden_states
        hidden: torch.Tensor = layers[(len(layers) - 1) * self._stage // _STAGES]
        if hidden.ndim == 4:
            return hidden
        # A transformer's last tokens are its patches, row by row.
        rows, columns = (int(length) // self.model.config.patch_size for length in pixels.shape[2:])
        return hidden[:, -rows * columns :].transpose(1, 2).reshape(1, -1, rows, columns)


def export_trunk(
    folder: Path, stage: int, height: int, width: int, names: tuple[str, str]
) -> onnx.ModelProto:
    """`names` are those of its input, which is normalised pixels, and of its output."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, attn_implementation="eager"
    )
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns that the graph suits only this size
        torch.onnx.export(
            _FeatureMap(model.float(), stage).eval(),
            (torch.zeros(1, 3, height, width),),
            file,  # type: ignore[arg-type]
            input_names=[names[0]],
            output_names=[names[1]],
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_model_from_string(file.getvalue())
