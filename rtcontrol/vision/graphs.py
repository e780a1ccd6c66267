"""Writing an ONNX graph node by node. The same nodes give the same bytes on any machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 17


class GraphWriter:
    def __init__(self, prefix: str) -> None:
        """`prefix` keeps its names apart from those of a graph that it is joined to."""
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Inputs are the names of earlier outputs, or else constants. Returns its own output's name."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        output = output or f"{self._prefix}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def model(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, self._prefix, inputs, outputs, self.constants)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", OPSET)])

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self.constants.append(numpy_helper.from_array(array, f"{self._prefix}constant{len(self.constants)}"))
        return self.constants[-1].name


def port(name: str, shape: Sequence[int | str], kind: int = onnx.TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, shape)
