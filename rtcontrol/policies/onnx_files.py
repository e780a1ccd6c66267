"""The files that an ONNX model consists of."""

from pathlib import Path


def external_files(model: Path) -> list[Path]:
    """Those beside a model in which it keeps its weights, such as `policy.onnx.data`. None for a damaged model."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        graph = onnx.load_model_from_string(model.read_bytes()).graph
    except (OSError, DecodeError):
        return []
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    # ONNX Runtime refuses a name that leads out of the model's folder, and nothing may copy such a file.
    inside = [
        Path(name) for name in sorted(names) if not Path(name).is_absolute() and ".." not in Path(name).parts
    ]
    return [model.parent / name for name in inside]
