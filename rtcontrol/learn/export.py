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

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.networks.actor_critic import Actor
from rtcontrol.learn.networks.normalizer import Normalizer
from rtcontrol.learn.networks.vision import Encoder
from rtcontrol.policies.update import ACTION, EXTRAS, IMAGE, NEXT_PAST, NOISE, OBSERVATION, OPSET, PAST

# The newest that the ONNX Runtime of older robots reads.
_IR_VERSION = 8


class PolicyNetwork(nn.Module):
    """All that acts."""

    def __init__(
        self,
        normalizer: Normalizer,
        encoder: Encoder | None,
        actor: Actor,
        spaces: Spaces,
        noise_scale: float,
    ) -> None:
        super().__init__()
        self._noise_scale = noise_scale
        self._continuous_size = spaces.continuous_size
        self.normalizer = normalizer
        self.encoder = encoder
        self.actor = actor
        self.input_shapes: dict[str, tuple[int, ...]] = {
            OBSERVATION: (spaces.observation_size,),
            NOISE: (actor.noise_size,),
        }
        """Without the batch."""
        if spaces.image_shape:
            self.input_shapes[IMAGE] = spaces.image_shape
        if actor.window > 1:
            self.input_shapes[PAST] = actor.window - 1, spaces.observation_size + spaces.action_size + 1

    def forward(self, observation: Tensor, noise: Tensor) -> Tensor:
        """The actions (B, act), at the start of an episode."""
        return self.step(self.blank_inputs(len(observation)) | {OBSERVATION: observation, NOISE: noise})[
            ACTION
        ]

    def step(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """From the inputs of a training graph to its outputs."""
        x = self.normalizer(inputs[OBSERVATION])
        past = [self.normalizer.steps(inputs[PAST])] if PAST in inputs else []
        if self.encoder:
            x = torch.cat((x, self.encoder(inputs[IMAGE])), dim=1)
        noise = self._scaled(inputs[NOISE])
        outputs = dict(zip((ACTION, EXTRAS), self.actor.explore(x, noise, *past), strict=False))
        if past:
            newest = torch.cat((inputs[OBSERVATION], outputs[ACTION], torch.ones_like(x[:, :1])), dim=1)
            outputs[NEXT_PAST] = torch.cat((inputs[PAST], newest.unsqueeze(1)), dim=1)[:, 1:]
        return outputs

    def blank_inputs(self, count: int = 1) -> dict[str, Tensor]:
        device = next(self.parameters()).device
        return {
            name: torch.zeros(count, *shape, dtype=torch.uint8 if name == IMAGE else None, device=device)
            for name, shape in self.input_shapes.items()
        }

    def weights(self) -> dict[str, np.ndarray]:
        return {name: value.detach().to("cpu", copy=True).numpy() for name, value in self.named_parameters()}

    def onnx_graph(self) -> bytes:
        policy = self._for_acting()
        weights = dict(policy.named_parameters())
        inputs = policy.blank_inputs()
        with torch.no_grad():
            outputs = list(policy.step(inputs))
        file = io.BytesIO()
        # The tracing exporter takes milliseconds, where the newer one takes seconds and another package.
        with _tracing():
            torch.onnx.export(
                _WeightsAsInputs(policy).eval(),
                (*inputs.values(), *(weight.detach() for weight in weights.values())),
                file,  # type: ignore[arg-type]
                input_names=[*inputs, *weights],
                output_names=outputs,
                opset_version=OPSET,
                dynamo=False,
            )
        graph = onnx.load_from_string(file.getvalue()).graph
        _name_by_position(graph)
        model = onnx.helper.make_model(
            graph,
            ir_version=_IR_VERSION,
            opset_imports=[onnx.helper.make_opsetid("", OPSET)],
            producer_name="rtcontrol",
        )
        return model.SerializeToString(deterministic=True)

    def torchscript(self) -> torch.jit.ScriptModule:
        policy = self._for_acting()
        inputs = tuple(value for name, value in policy.blank_inputs().items() if name != NOISE)
        with _tracing():
            return torch.jit.trace(_WithoutNoise(policy), inputs)

    def _scaled(self, noise: Tensor) -> Tensor:
        """Choices keep their noise, since only a standard normal draws them with the actor's probabilities."""
        if self._noise_scale == 1:
            return noise
        size = self._continuous_size
        return torch.cat((self._noise_scale * noise[:, :size], noise[:, size:]), dim=1)

    def _for_acting(self) -> "PolicyNetwork":
        return copy.deepcopy(self).cpu().eval().requires_grad_(False)


class _WeightsAsInputs(nn.Module):
    def __init__(self, policy: PolicyNetwork) -> None:
        super().__init__()
        self._policy = (policy,)  # in a tuple, so that the exporter does not find its weights and embed them

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        (policy,) = self._policy
        weights = tensors[len(policy.input_shapes) :]
        for (name, _), weight in zip(list(policy.named_parameters()), weights, strict=True):
            owner, _, attribute = name.rpartition(".")
            delattr(policy.get_submodule(owner), attribute)
            setattr(policy.get_submodule(owner), attribute, weight)
        return tuple(policy.step(dict(zip(policy.input_shapes, tensors, strict=False))).values())


class _WithoutNoise(nn.Module):
    """Returns the action or, where there is a past, the action and the next past."""

    def __init__(self, policy: PolicyNetwork) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, observation: Tensor, *others: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        noise = observation.new_zeros(observation.size(0), self.policy.actor.noise_size)
        outputs = self.policy.step(
            dict(zip(self.policy.input_shapes, (observation, noise, *others), strict=True))
        )
        return (outputs[ACTION], outputs[NEXT_PAST]) if NEXT_PAST in outputs else outputs[ACTION]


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
