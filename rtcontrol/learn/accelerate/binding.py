"""From one of torch's operators to the quickest call that leaves its result in given tensors."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from rtcontrol.learn.accelerate.small_kernels import numpy_call

_COPIES = ("clone.", "_to_copy.")
_FACTORY_OPTIONS = ("dtype", "layout", "device", "pin_memory")


def bind(op: Any, args: Any, kwargs: dict[str, Any], outputs: list[Tensor]) -> Callable[[], object]:
    args = _numbers_as_tensors(op, args)
    if len(outputs) == 1 and outputs[0] is not None and (call := numpy_call(op, args, kwargs, outputs[0])):
        return call
    if op._schema.is_mutable:
        return _bound(op, args, kwargs)
    if op.__name__.startswith(_COPIES):
        return partial(outputs[0].copy_, args[0])
    if (variant := _out_variant(op)) and all(output is not None for output in outputs):
        names = [argument.name for argument in variant._schema.arguments if argument.is_out]
        kwargs = {name: value for name, value in kwargs.items() if name in _input_types(variant)}
        return _bound(variant, args, kwargs, dict(zip(names, outputs, strict=True)))
    return partial(_run_and_copy, _bound(op, args, kwargs), outputs)


class Mode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first kernel would import the compiler, which takes seconds


class _Dispatched(Exception):
    pass


class _Probe(Mode):
    """Shows which operator a call leads to, and runs nothing."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise _Dispatched(op)


def _bound(
    op: Any, args: Any, kwargs: dict[str, Any], outs: dict[str, Tensor] | None = None
) -> Callable[[], Any]:
    """The call, through torch's generated binding where one leads to `op`: the generic one is slow to parse."""
    outs = outs or {}
    out = {"out": tuple(outs.values()) if len(outs) > 1 else next(iter(outs.values()))} if outs else {}
    for home in (torch._C._VariableFunctions, torch._C._nn, torch._C.TensorBase):
        if binding := getattr(home, op.overloadpacket.__name__, None):
            call = partial(binding, *args, **kwargs, **out)
            try:
                with torch.no_grad(), _Probe():
                    call()
            except _Dispatched as dispatched:
                if dispatched.args[0] is op:
                    return call
            except (TypeError, RuntimeError):
                pass
    return partial(op._op, *args, **kwargs, **outs)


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
        if output is not None:  # a backward kernel leaves out the gradients that nobody wants
            output.copy_(value)
