"""What a learner's graph and weights must pass before the policy node sees them."""

import math
from typing import Any

import numpy as np
import onnx

from rtcontrol.config.contract import contract_of, differences
from rtcontrol.config.description import Description
from rtcontrol.config.values import MAX_VECTOR_SIZE, Vector32
from rtcontrol.policies.training_policy import TrainingGraph
from rtcontrol.policies.update import NOISE, PAST, PolicyUpdate

# These can run for as long as they like, and the tick has a deadline.
_UNBOUNDED_OPERATORS = ("Loop", "Scan", "SequenceMap")


class RefusedUpdateError(Exception):
    """The update must not reach a motor; the message says why."""


class UpdateCheck:
    def __init__(self, description: Description) -> None:
        self._contract = contract_of(description)
        self._spaces = description.spaces
        self._trial: TrainingGraph | None = None
        self.graph: bytes | None = None
        """The graph of the last update that passed."""
        self.version = 0
        self.recent_observation: Vector32 = np.zeros(self._spaces.observation_size, np.float32)

    def accept(self, update: PolicyUpdate) -> None:
        """Raise RefusedUpdateError, or take `update` as the one that the next must follow."""
        if update.version <= self.version:
            raise RefusedUpdateError(f"it is not newer than version {self.version}")
        table = differences(update.contract, self._contract, ("learner", "robot"))
        if table:
            raise RefusedUpdateError(f"it was trained for another contract:\n{table}")
        try:
            is_new = update.graph not in (None, self.graph)
            trial = self._open(update.graph) if update.graph and is_new else self._trial
            if trial is None:
                raise RefusedUpdateError("it came without a graph, and there is none yet")
            self._try(trial, update.weights)
        except RefusedUpdateError:
            raise
        except Exception as error:  # neither protobuf's errors nor ONNX Runtime's share a base class
            raise RefusedUpdateError(f"its graph does not run: {error!s:.300}") from None
        self._trial = trial
        self.graph = update.graph or self.graph
        self.version = update.version

    def _open(self, graph: bytes) -> TrainingGraph:
        _refuse_reaching_outside(onnx.ModelProto.FromString(graph))
        if graph[4:8] == b"ORTM":  # ONNX Runtime would read it in its own format, which was not inspected
            raise RefusedUpdateError("its graph is not plain ONNX")
        return TrainingGraph(graph, self._spaces)

    def _try(self, trial: TrainingGraph, weights: dict[str, Vector32]) -> None:
        sent = {name: array.shape for name, array in weights.items()}
        table = differences(sent, trial.weight_shapes, ("sent", "graph"))
        if table:
            raise RefusedUpdateError(f"its weights have the wrong shapes:\n{table}")
        for name, array in weights.items():
            if not np.isfinite(array).all():
                raise RefusedUpdateError(f"the weights '{name}' hold a NaN or an infinity")
        trial.use(weights)
        trial.forget()
        spaces = self._spaces
        middle: Vector32 | float = 0.0
        reach = np.ones(spaces.action_size)
        outside = "outside ±1"
        if spaces.base:
            middle = self.recent_observation[-spaces.action_size :]
            reach = np.array(spaces.correction_bound)
            outside = "further from the base's than base.bound"
        for noise in (0.0, 1.0):
            trial.noise.fill(noise)
            if not (np.abs(trial.run(self.recent_observation) - middle) <= reach + 1e-5).all():
                raise RefusedUpdateError(f"on a recent observation its action is NaN or {outside}")


def _refuse_reaching_outside(part: Any) -> None:
    """Walks every message in the model: tensors and nodes also sit in attributes, subgraphs and functions."""
    if isinstance(part, onnx.TensorProto):
        if part.data_location == onnx.TensorProto.EXTERNAL or part.external_data:
            raise RefusedUpdateError(f"its graph would read the tensor '{part.name:.60}' from a file")
        return
    if isinstance(part, onnx.NodeProto):
        if part.domain not in ("", "ai.onnx") or not onnx.defs.has(part.op_type):
            raise RefusedUpdateError(
                f"its graph uses the custom operator {part.domain:.60}:{part.op_type:.60}"
            )
        if part.op_type in _UNBOUNDED_OPERATORS:
            raise RefusedUpdateError(f"its graph uses {part.op_type}, which may never end")
    if isinstance(part, onnx.ValueInfoProto) and part.name in (NOISE, PAST):
        size = math.prod(dimension.dim_value for dimension in part.type.tensor_type.shape.dim)
        if size > MAX_VECTOR_SIZE:
            raise RefusedUpdateError(
                f"its graph wants {size:,} values of {part.name}; the limit is {MAX_VECTOR_SIZE:,}"
            )
    for field, value in part.ListFields():
        if field.message_type is not None:
            for child in [value] if hasattr(value, "ListFields") else value:
                _refuse_reaching_outside(child)
