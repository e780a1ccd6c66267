"""From the training graph and its weights to a policy file that stands alone."""

import numpy as np
import onnx
from onnx import numpy_helper

from rtcontrol.config.values import Vector32
from rtcontrol.onnx_session import Arrays, open_session
from rtcontrol.policies import checksum
from rtcontrol.policies.policy_file import LABEL_KEY, Example, Label, Seen, example_image
from rtcontrol.policies.update import ACTION, IMAGE, NEXT_PAST, NOISE, OBSERVATION, PAST, PolicyUpdate

_EXAMPLES = 4


def freeze(graph: bytes, update: PolicyUpdate, robot: str, seen: Seen | None = None) -> tuple[bytes, Label]:
    """The same graph with constants for its weights and zeros for its noise, and the label and a checksum inside it."""
    model = onnx.ModelProto.FromString(graph)
    inputs = {port.name: port for port in model.graph.input}
    shapes = {
        name: [length.dim_value for length in port.type.tensor_type.shape.dim]
        for name, port in inputs.items()
    }
    noise = np.zeros(shapes[NOISE], np.float32)
    needed = _keep_only_what_acts(model.graph)
    for name, array in {**update.weights, NOISE: noise}.items():
        if name in needed:
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        model.graph.input.remove(inputs[name])

    examples = _examples(model.SerializeToString(), shapes)
    label = Label(
        robot=robot,
        policy_version=update.version,
        contract=update.contract,
        examples=examples,
        seen=seen,
        past_shape=shapes.get(PAST),
    )
    model.metadata_props.add(key=LABEL_KEY, value=label.model_dump_json())
    return with_checksum(model.SerializeToString()), label


def with_checksum(model: bytes) -> bytes:
    """As the last metadata entry. Protocol buffers that are joined end to end read as one."""
    if checksum.is_present(model):
        return model
    ending = onnx.ModelProto()
    ending.metadata_props.add(key=checksum.ONNX_KEY, value=checksum.BLANK.decode())
    return checksum.filled_in(model + ending.SerializeToString())


def with_entries(model: bytes, entries: dict[str, str]) -> bytes:
    """With more metadata, and a checksum over all of it."""
    if not entries:
        return with_checksum(model)
    parsed = onnx.ModelProto.FromString(model)
    kept = {entry.key: entry.value for entry in parsed.metadata_props if entry.key != checksum.ONNX_KEY}
    onnx.helper.set_model_props(parsed, kept | entries)
    return with_checksum(parsed.SerializeToString())


def _keep_only_what_acts(graph: onnx.GraphProto) -> set[str]:
    """Returns the names that are still read."""
    needed = {ACTION, NEXT_PAST}
    for index in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[index].output):
            needed.update(graph.node[index].input)
        else:
            del graph.node[index]
    for output in [output for output in graph.output if output.name not in (ACTION, NEXT_PAST)]:
        graph.output.remove(output)
    return needed


def _examples(model: bytes, shapes: dict[str, list[int]]) -> list[Example]:
    """The successive steps of one episode."""
    session = open_session(model)
    past_shape = shapes.get(PAST)
    examples: list[Example] = []
    given: Arrays = {PAST: np.zeros(past_shape, np.float32)} if past_shape else {}

    def act(x: Vector32) -> list[Vector32]:
        return session.run([ACTION, NEXT_PAST] if past_shape else [ACTION], {OBSERVATION: x[None], **given})

    for x in (
        np.random.default_rng(0)
        .normal(scale=0.5, size=(2 * _EXAMPLES, shapes[OBSERVATION][-1]))
        .astype(np.float32)
    ):
        if (image := example_image(shapes.get(IMAGE), len(examples))) is not None:
            given[IMAGE] = image
        # Near a tie between two choices, another processor's rounding could pick the other one.
        if len(examples) < _EXAMPLES and np.abs(act(x + 0.01)[0] - act(x - 0.01)[0]).max() < 1:
            action, *past = act(x)
            examples.append(Example(observation=x.tolist(), action=action[0].tolist()))
            given.update(zip([PAST], past, strict=False))
    return examples
