"""From the training graph and its weights to a policy file that stands alone."""

import numpy as np
import onnx
from onnx import numpy_helper

from rtcontrol.control.onnx_session import open_session
from rtcontrol.control.policy_file import LABEL_KEY, Example, Label
from rtcontrol.robot.policy_update import ACTION, NOISE, OBSERVATION, PolicyUpdate

_EXAMPLES = 4


def freeze(graph: bytes, update: PolicyUpdate, robot: str) -> tuple[bytes, Label]:
    """The same graph with constants for its weights and zeros for its noise, and the label inside it."""
    model = onnx.ModelProto.FromString(graph)
    inputs = {port.name: port for port in model.graph.input}
    noise = np.zeros([length.dim_value for length in inputs[NOISE].type.tensor_type.shape.dim], np.float32)
    for name, array in {**update.weights, NOISE: noise}.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
        model.graph.input.remove(inputs[name])

    session = open_session(model.SerializeToString())
    shape = (_EXAMPLES, 1, update.contract["observation_size"])
    examples = [
        Example(observation=x[0].tolist(), action=session.run([ACTION], {OBSERVATION: x})[0][0].tolist())
        for x in np.random.default_rng(0).normal(scale=0.5, size=shape).astype(np.float32)
    ]
    label = Label(robot=robot, policy_version=update.version, contract=update.contract, examples=examples)
    model.metadata_props.add(key=LABEL_KEY, value=label.model_dump_json())
    return model.SerializeToString(), label
