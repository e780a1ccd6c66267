"""A correction and its base as one ONNX graph, from x to the sum."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper, version_converter

from rtcontrol.config.description import Description
from rtcontrol.policies.onnx_policy import Wiring
from rtcontrol.policies.policy_file import BaseInputs
from rtcontrol.policies.update import ACTION, IMAGE, OBSERVATION

_BASE = "base/"
_JOINT = "joint/"
_STATE = "state_and_base_action"


def merge(
    base: onnx.ModelProto, wiring: Wiring, correction: onnx.ModelProto, description: Description
) -> tuple[onnx.ModelProto, BaseInputs]:
    """The base's recurrent state and tick counters stay inputs, and are listed."""
    opset = max(map(_opset, (base, correction)))
    base, correction = (_at_opset(model, opset) for model in (base, correction))
    base = compose.add_prefix(base, _BASE)
    ports = {port.name.removeprefix(_BASE): port for port in (*base.graph.input, *base.graph.output)}
    joint = _Nodes()
    for name, places in wiring.cuts.items():
        cut = joint.add("Gather", OBSERVATION, joint.constant(description.base_places[places]), axis=1)
        cut = joint.add("Reshape", cut, joint.constant(wiring.shapes[name]))
        joint.add("Cast", cut, output=_BASE + name, to=ports[name].type.tensor_type.elem_type)
    if wiring.image:
        joint.add("Identity", IMAGE, output=_BASE + wiring.image)
    joint.nodes += base.graph.node
    proposed = joint.add("Reshape", _BASE + wiring.action, joint.constant([1, -1]))
    joint.add("Concat", OBSERVATION, joint.add("Cast", proposed, to=TensorProto.FLOAT), output=_STATE, axis=1)
    for node in correction.graph.node:
        node.input[:] = [_STATE if name == OBSERVATION else name for name in node.input]

    size = description.without_base().observation.size
    inputs = [helper.make_tensor_value_info(OBSERVATION, TensorProto.FLOAT, [1, size])]
    inputs += [port for port in correction.graph.input if port.name == IMAGE]
    inputs += [ports[name] for name in (*wiring.state, *wiring.counters)]
    outputs = [port for port in correction.graph.output if port.name == ACTION]
    outputs += [ports[name] for name in wiring.state.values()]
    weights = [*joint.constants, *base.graph.initializer, *correction.graph.initializer]
    model = helper.make_model(
        helper.make_graph([*joint.nodes, *correction.graph.node], "policy", inputs, outputs, weights),
        ir_version=max(base.ir_version, correction.ir_version),
        opset_imports=base.opset_import,
        functions=base.functions,
        producer_name="rtcontrol",
    )
    state = {_BASE + name: _BASE + following for name, following in wiring.state.items()}
    return model, BaseInputs(state=state, counters=[_BASE + name for name in wiring.counters])


class _Nodes:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        """Returns the name of its output."""
        output = output or f"{_JOINT}{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, whole_numbers: Any) -> str:
        name = f"{_JOINT}constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(whole_numbers, np.int64), name))
        return name


def _opset(model: onnx.ModelProto) -> int:
    return max(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))


def _at_opset(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    return model if _opset(model) == opset else version_converter.convert_version(model, opset)
