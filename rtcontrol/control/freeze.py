"""From the training graph and its weights to a policy file that stands alone."""

import numpy as np
import onnx
from onnx import numpy_helper

from rtcontrol.control.onnx_session import open_session
from rtcontrol.control.policy_file import LABEL_KEY, Example, Label
from rtcontrol.robot.policy_update import ACTION, NOISE, OBSERVATION, PolicyUpdate
from rtcontrol.robot.values import Vector32

_EXAMPLES = 4


def freeze(graph: bytes, update: PolicyUpdate, robot: str) -> tuple[bytes, Label]:
    """The same graph with constants for its weights and zeros for its noise, and the label inside it."""
    model = onnx.ModelProto.FromString(graph)
    inputs = {port.name: port for port in model.graph.input}
    noise = np.zeros([length.dim_value for length in inputs[NOISE].type.tensor_type.shape.dim], np.float32)
    needed = _keep_only_the_action(model.graph)
    for name, array in {**update.weights, NOISE: noise}.items():
        if name in needed:
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        model.graph.input.remove(inputs[name])

    examples = _examples(model.SerializeToString(), update.contract["observation_size"])
    label = Label(robot=robot, policy_version=update.version, contract=update.contract, examples=examples)
    model.metadata_props.add(key=LABEL_KEY, value=label.model_dump_json())
    return model.SerializeToString(), label


def _keep_only_the_action(graph: onnx.GraphProto) -> set[str]:
    """Returns the names that are still read."""
    needed = {ACTION}
    for index in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[index].output):
            needed.update(graph.node[index].input)
        else:
            del graph.node[index]
    for output in [output for output in graph.output if output.name != ACTION]:
        graph.output.remove(output)
    return needed


def _examples(model: bytes, size: int) -> list[Example]:
    session = open_session(model)
    examples: list[Example] = []

    def act(x: Vector32) -> Vector32:
        return session.run([ACTION], {OBSERVATION: x[None]})[0][0]

    for x in np.random.default_rng(0).normal(scale=0.5, size=(2 * _EXAMPLES, size)).astype(np.float32):
        # Near a tie between two choices, another processor's rounding could pick the other one.
        if len(examples) < _EXAMPLES and np.abs(act(x + 0.01) - act(x - 0.01)).max() < 1:
            examples.append(Example(observation=x.tolist(), action=act(x).tolist()))
    return examples
