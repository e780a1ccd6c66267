"""numpy in place of torch for small tensors, where a call's overhead is most of its cost.

Only operations that round exactly are here, so the results are torch's, bit for bit.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

_MOST_ELEMENTS = 4096
_DTYPES = (torch.float32, torch.float64, torch.int64)
_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.true_divide,
    "neg": np.negative,
    "reciprocal": np.reciprocal,
    "ne": np.not_equal,
    "eq": np.equal,
    "gt": np.greater,
}


def numpy_call(op: Any, args: list[Any], kwargs: dict[str, Any], out: Tensor) -> Callable[[], object] | None:
    """A call that does what `op` does, into `out`, if numpy has a quicker one."""
    name = op.overloadpacket.__name__.removesuffix("_")
    if kwargs.keys() - {"dtype", "memory_format", "layout", "device"} or out.numel() > _MOST_ELEMENTS:
        return None
    if out.dtype not in (*_DTYPES, torch.bool):
        return None
    target = out.numpy()
    match name, args:
        case ("copy", [_, Tensor() as source]) | ("clone" | "_to_copy", [source]) if source.dtype in _DTYPES:
            return partial(target.__setitem__, ..., source.numpy())
        case "index_select", [source, 0, rows] if source.is_contiguous():
            return partial(source.numpy().take, rows.numpy(), 0, target)
        case "cat", [parts, int(axis)] if _alike(out, *parts):
            return partial(np.concatenate, [part.numpy() for part in parts], axis, target)
        case "pow", [source, int(2)] if _alike(out, source):
            return partial(np.square, source.numpy(), target)
        case _ if name in _UFUNCS and len(args) == _UFUNCS[name].nin and _alike(*args):
            if out.dtype in (args[0].dtype, torch.bool):
                return partial(_UFUNCS[name], *(arg.numpy() for arg in args), target)
    return None


def _alike(*values: Any) -> bool:
    """Tensors of one type, because the two libraries have different rules for mixing them."""
    return all(
        isinstance(one, Tensor) and one.dtype == values[0].dtype and one.dtype in _DTYPES for one in values
    )
