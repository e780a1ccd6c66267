"""The CPU's counterpart of a CUDA graph: an update recorded once, as a flat list of kernels on fixed buffers.

Playing it back skips the update's Python code, autograd, views and allocation.
"""

from collections.abc import Callable
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from rtcontrol.learn.accelerate.binding import Mode, bind
from rtcontrol.learn.accelerate.schedule import (
    Buffer,
    Kernel,
    View,
    share_storage,
    split_off_constants,
    without_unread,
)
from rtcontrol.learn.report import Report

_DEPEND_ON_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_ONLY_ALLOCATE_OR_VIEW = ("empty", "new_empty", "_unsafe_view")
_CONSTANTS = ("zeros", "ones", "full", "new_zeros", "new_ones", "new_full", "scalar_tensor", "arange")


def record_tape(step: Callable[[], Report], generator: torch.Generator) -> Callable[[], Report]:
    """A replay of `step`. Each call writes its report into the same tensors."""
    with _KernelTracer() as tracer:
        report = step()
    for storage, buffer in tracer.buffers.items():  # what has outlived the step, as its report has
        buffer.storage = storage
    once, kernels = split_off_constants(without_unread(tracer.kernels))
    share_storage(kernels)
    _play([_call_of(kernel) for kernel in once])
    calls = [_call_of(kernel) for kernel in kernels]

    def replay() -> Report:
        _play(calls)
        return report

    return replay


def _play(calls: list[Callable[[], object]]) -> None:
    with torch.inference_mode(), np.errstate(all="ignore"):  # the trainer reports a NaN
        for call in calls:
            call()


def _call_of(kernel: Kernel) -> Callable[[], object]:
    return bind(kernel.op, *_mapped(View, View.tensor, (kernel.args, kernel.kwargs, kernel.outputs)))


class _KernelTracer(Mode):
    def __init__(self) -> None:
        super().__init__()
        self.kernels: list[Kernel] = []
        self.buffers: WeakKeyDictionary[torch.UntypedStorage, Buffer] = WeakKeyDictionary()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _DEPEND_ON_VALUES.intersection(op.tags):
            raise RuntimeError(f"{op} reads a tensor's value on the host")
        kwargs = kwargs or {}
        result = op(*args, **kwargs)
        if op.is_view or torch.Tag.inplace_view in op.tags:
            return result

        args, kwargs = _mapped(Tensor, self._input, (args, kwargs))
        results = list(result) if isinstance(result, tuple | list) else [result]
        outputs = _mapped(Tensor, self._output, results)
        if op.__name__.startswith(_CONSTANTS):
            # A copy of the value, which is all that is left to do if the update writes to it.
            value = self._input(result.clone())
            self.kernels.append(
                Kernel(torch.ops.aten.clone.default, [value], {}, outputs, [], _under(outputs))
            )
        elif not op.__name__.startswith(_ONLY_ALLOCATE_OR_VIEW):
            written = _under([outputs, _mutated(op, args, kwargs)])
            self.kernels.append(Kernel(op, args, kwargs, outputs, _under([args, kwargs]), written))
        return result

    def _input(self, tensor: Tensor) -> View:
        """One that no kernel has made is older than the step, and stays where it is."""
        storage = tensor.untyped_storage()
        if storage not in self.buffers:
            self.buffers[storage] = Buffer(storage.nbytes(), storage)
        return self._output(tensor)

    def _output(self, tensor: Tensor) -> View:
        storage = tensor.untyped_storage()
        buffer = self.buffers.setdefault(storage, Buffer(0))
        buffer.size = storage.nbytes()
        return View(buffer, tensor.dtype, int(tensor.storage_offset()), tuple(tensor.shape), tensor.stride())


def _mapped(kind: type, convert: Callable[[Any], Any], value: Any) -> Any:
    """With each `kind` in it converted. torch's pytree does the same, but slows recording severalfold."""
    if isinstance(value, tuple | list):
        return [_mapped(kind, convert, item) for item in value]
    if isinstance(value, dict):
        return {name: _mapped(kind, convert, item) for name, item in value.items()}
    return convert(value) if isinstance(value, kind) else value


def _under(views: Any) -> list[Buffer]:
    buffers: list[Buffer] = []
    _mapped(View, lambda view: buffers.append(view.buffer), views)
    return buffers


def _mutated(op: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    return [args[index] if index < len(args) else kwargs.get(name) for index, name in _written_parameters(op)]


@cache
def _written_parameters(op: Any) -> list[tuple[int, str]]:
    parameters = enumerate(op._schema.arguments)
    return [(index, one.name) for index, one in parameters if one.alias_info and one.alias_info.is_write]
