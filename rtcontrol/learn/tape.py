"""The CPU's counterpart of a CUDA graph: an update recorded once, as a flat list of kernels on fixed buffers.

Playing it back skips the update's Python code, autograd, views and allocation.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from rtcontrol.learn.report import Report

_DEPEND_ON_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_ONLY_ALLOCATE_OR_VIEW = ("empty", "new_empty", "_unsafe_view")
_FACTORY_OPTIONS = ("dtype", "layout", "device", "pin_memory")


def record_tape(step: Callable[[], Report], generator: torch.Generator) -> Callable[[], Report]:
    """A replay of `step`. Each call writes its report into the same tensors."""
    with _Recorder() as recorder:
        report = step()
    kernels = recorder.kernels

    def replay() -> Report:
        with torch.inference_mode():
            for kernel in kernels:
                kernel()
        return report

    return replay


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.kernels: list[Callable[[], object]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first kernel would import the compiler, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _DEPEND_ON_VALUES.intersection(op.tags):
            raise RuntimeError(f"{op} reads a tensor's value on the host")
        kwargs = kwargs or {}
        result = op(*args, **kwargs)
        # These compute nothing, and the tensors that they made stay where they are.
        if op.is_view or torch.Tag.inplace_view in op.tags or op.__name__.startswith(_ONLY_ALLOCATE_OR_VIEW):
            return result

        args = _pinned(_numbers_as_tensors(op, args))
        kwargs = {name: _pinned(value) for name, value in kwargs.items()}
        outputs = _pinned(result if isinstance(result, tuple | list) else [result])
        if op._schema.is_mutable:
            self.kernels.append(partial(op._op, *args, **kwargs))
        elif variant := _out_variant(op):
            names = [argument.name for argument in variant._schema.arguments if argument.is_out]
            kwargs = {name: value for name, value in kwargs.items() if name in _input_types(variant)}
            self.kernels.append(
                partial(variant._op, *args, **kwargs, **dict(zip(names, outputs, strict=True)))
            )
        else:
            self.kernels.append(partial(_run_and_copy, partial(op._op, *args, **kwargs), outputs))
        return result


def _pinned(value: Any) -> Any:
    """The same memory, under tensors whose shape nothing can change later."""
    if isinstance(value, tuple | list):
        return [_pinned(item) for item in value]
    return value.detach() if isinstance(value, Tensor) else value


def _numbers_as_tensors(op: Any, args: Any) -> list[Any]:
    """In `x * 2`, torch would wrap the 2 in a tensor and convert it on every call."""
    return [
        torch.tensor(value, dtype=torch.result_type(args[0], value))
        if isinstance(value, int | float) and kind == "Tensor"
        else value
        for value, kind in zip(args, _input_types(op).values(), strict=False)
    ]


@cache
def _input_types(op: Any) -> dict[str, str]:
    return {argument.name: str(argument.type) for argument in op._schema.arguments if not argument.is_out}


@cache
def _out_variant(op: Any) -> Any:
    """The overload of `op` that writes into given tensors, if it has one."""
    inputs = _input_types(op)
    # A factory's out variant takes these from the tensor that it fills.
    bare = {name: kind for name, kind in inputs.items() if name not in _FACTORY_OPTIONS}
    for name in op.overloadpacket.overloads():
        variant = getattr(op.overloadpacket, name)
        outs = [argument for argument in variant._schema.arguments if argument.is_out]
        if (
            outs
            and all(str(out.type) == "Tensor" for out in outs)
            and _input_types(variant) in (inputs, bare)
        ):
            return variant
    return None


def _run_and_copy(kernel: Callable[[], Any], outputs: list[Tensor]) -> None:
    result = kernel()
    for output, value in zip(outputs, result if isinstance(result, tuple | list) else [result], strict=True):
        output.copy_(value)
