"""A policy from a TorchScript file. Such a file can run code, so only one that the user names is loaded."""

import copy
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from rtcontrol.config.schema import PolicyInterface
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.policies.runtime import FixedPolicy, amend_past, by_ticks
from rtcontrol.policies.update import ACTION, IMAGE, NEXT_PAST, OBSERVATION, OPSET, PAST


class TorchScriptPolicy(FixedPolicy):
    """Calls `forward(observation, [image], *state)`, which returns the action, and then any next state."""

    def __init__(self, path: Path, interface: PolicyInterface, has_image: bool, action_size: int) -> None:
        require("learn", "a TorchScript policy", only="torch")
        import torch

        torch.set_num_threads(1)
        self._torch = torch
        self._action_size = action_size
        self._has_our_past = interface.state == {PAST: NEXT_PAST}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # torch calls TorchScript deprecated
                self._as_saved = torch.jit.load(str(path), map_location="cpu").eval()
            arguments = self._as_saved.forward.schema.arguments[2 + has_image :]
        except (RuntimeError, ValueError, AttributeError) as error:
            raise UserError(
                f"{path} is not a whole TorchScript policy ({str(error).splitlines()[0]:.200}). "
                "A training checkpoint is not one: export it with torch.jit.script, or to ONNX"
            ) from None
        needed = [argument.name for argument in arguments if not argument.has_default_value()]
        if needed and not interface.state_shapes:
            raise UserError(
                f"{path} takes recurrent state ({', '.join(needed)}), and TorchScript does not record its shape: "
                "list the shapes in the robot file, as in `policy.state_shapes: [[1, 1, 64]]`"
            )
        self._initial: list[Any] = [torch.zeros(shape) for shape in interface.state_shapes]
        if self._initial and "Tuple" in str(arguments[0].type if arguments else ""):
            self._initial = [tuple(self._initial)]
        # State that defaults to None needs no shapes: the first call goes without it.
        self._state_arguments = sum("Tensor" in str(argument.type) for argument in arguments)
        self.reset()

    def reset(self) -> None:
        # A fresh copy resets state inside the module, wherever and under whatever name it is kept.
        self._module = copy.deepcopy(self._as_saved)
        self._state = copy.deepcopy(self._initial)

    def amend(self, action: Vector32) -> None:
        if self._has_our_past:
            amend_past(self._state[0].numpy(), action)

    def act(self, observation: Vector32, image: Pixels | None = None) -> Vector32:
        inputs = [self._torch.tensor(array)[None] for array in (observation, image) if array is not None]
        # Optimising would stall the second and third call, and gains little on a small network.
        with self._torch.no_grad(), self._torch.jit.optimized_execution(False):
            action, self._state = self._call(inputs, self._state)
        return np.array(by_ticks(action.numpy(), self._action_size), dtype=np.float32)

    def write_onnx(self, file: Path, observation: Vector32, image: Pixels | None) -> dict[str, str]:
        """Traced on these inputs. Returns each recurrent input, which starts as zeros, and the output that feeds it."""
        torch = self._torch
        self.act(observation, image)  # which shows the state's shapes
        given = {OBSERVATION: observation, IMAGE: image}
        inputs = {name: torch.tensor(array)[None] for name, array in given.items() if array is not None}
        states, nesting = torch.utils._pytree.tree_flatten(self._state)
        self.reset()

        def forward(*tensors: Any) -> tuple[Any, ...]:
            state = torch.utils._pytree.tree_unflatten(tensors[len(inputs) :], nesting)
            action, state = self._call(list(tensors[: len(inputs)]), state)
            return action, *torch.utils._pytree.tree_leaves(state)

        flat = torch.nn.Module()
        flat.policy = self._module
        flat.forward = forward
        pairs = {f"state_{number}": f"next_state_{number}" for number in range(len(states))}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch calls its tracer deprecated
            torch.onnx.export(
                torch.jit.trace(flat, (*inputs.values(), *states), check_trace=False).eval(),
                (*inputs.values(), *states),
                file,
                input_names=[*inputs, *pairs],
                output_names=[ACTION, *pairs.values()],
                opset_version=OPSET,
                dynamo=False,
            )
        return pairs

    def _call(self, inputs: list[Any], state: list[Any]) -> tuple[Any, list[Any]]:
        result = self._module(*inputs, *state)
        action, *rest = result if isinstance(result, tuple | list) else (result,)
        # State may be given apart, and returned as a pair.
        if len(rest) == 1 < self._state_arguments and isinstance(rest[0], tuple):
            rest = list(rest[0])
        return action, rest[: self._state_arguments]
