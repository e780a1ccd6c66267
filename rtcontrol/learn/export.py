"""The policy outside the learner: as an ONNX graph whose weights are inputs, and as TorchScript."""

import copy
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from rtcontrol.learn.networks import Actor
from rtcontrol.learn.normalizer import Normalizer
from rtcontrol.robot.policy_update import ACTION, EXTRAS, NOISE, OBSERVATION

# The newest that the ONNX Runtime of older robots reads.
_IR_VERSION = 8
_OPSET = 17


class Policy(nn.Module):
    """All that acts: raw observations (B, obs) and noise (B, noise_size) to actions (B, act)."""

    def __init__(self, normalizer: Normalizer, actor: Actor, observation_size: int) -> None:
        super().__init__()
        self.normalizer = normalizer
        self.actor = actor
        self.observation_size = observation_size

    def forward(self, observation: Tensor, noise: Tensor) -> Tensor:
        return self.actor(self.normalizer(observation), noise)

    def weights(self) -> dict[str, np.ndarray]:
        return {name: value.detach().to("cpu", copy=True).numpy() for name, value in self.named_parameters()}

    def onnx_graph(self) -> bytes:
        policy = self._for_acting()
        weights = dict(policy.named_parameters())
        inputs = (torch.zeros(1, self.observation_size), torch.zeros(1, self.actor.noise_size))
        with torch.no_grad():
            outputs = [ACTION, EXTRAS][: len(policy.actor.explore(*inputs))]
        file = io.BytesIO()
        # The tracing exporter takes milliseconds, where the newer one takes seconds and another package.
        with _tracing():
            torch.onnx.export(
                _WeightsAsInputs(policy).eval(),
                (*inputs, *(weight.detach() for weight in weights.values())),
                file,  # type: ignore[arg-type]
                input_names=[OBSERVATION, NOISE, *weights],
                output_names=outputs,
                opset_version=_OPSET,
                dynamo=False,
            )
        graph = onnx.load_from_string(file.getvalue()).graph
        _name_by_position(graph)
        model = onnx.helper.make_model(
            graph,
            ir_version=_IR_VERSION,
            opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
            producer_name="rtcontrol",
        )
        return model.SerializeToString(deterministic=True)

    def torchscript(self) -> torch.jit.ScriptModule:
        with _tracing():
            return torch.jit.trace(_WithoutNoise(self._for_acting()), torch.zeros(1, self.observation_size))

    def _for_acting(self) -> "Policy":
        return copy.deepcopy(self).cpu().eval().requires_grad_(False)


class _WeightsAsInputs(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self._policy = (policy,)  # in a tuple, so that the exporter does not find its weights and embed them

    def forward(self, observation: Tensor, noise: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
        (policy,) = self._policy
        for (name, _), weight in zip(list(policy.named_parameters()), weights, strict=True):
            owner, _, attribute = name.rpartition(".")
            delattr(policy.get_submodule(owner), attribute)
            setattr(policy.get_submodule(owner), attribute, weight)
        return policy.actor.explore(policy.normalizer(observation), noise)


class _WithoutNoise(nn.Module):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observation: Tensor) -> Tensor:
        return self.policy(
            observation, observation.new_zeros(observation.size(0), self.policy.actor.noise_size)
        )


@contextmanager
def _tracing() -> Iterator[None]:
    with torch.no_grad(), warnings.catch_warnings():
        # torch deprecates its tracer, which a user can do nothing about.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", FutureWarning)
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # a network's widths are meant as constants
        yield


def _name_by_position(graph: onnx.GraphProto) -> None:
    """Drop the tracer's names and source lines, which differ between installations."""
    names = {value.name: value.name for value in (*graph.input, *graph.output, *graph.initializer)}
    for index, node in enumerate(graph.node):
        node.name = f"{node.op_type}_{index}"
        node.ClearField("doc_string")
        for position, output in enumerate(node.output):
            node.output[position] = names.setdefault(output, f"{node.name}_{position}")
        node.input[:] = [names.get(name, name) for name in node.input]
    graph.name = "policy"
    graph.ClearField("value_info")
