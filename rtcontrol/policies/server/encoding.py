"""msgpack with arrays in it, as openpi's protocol has them: maps whose keys are byte strings."""

import re
from typing import Any

import msgpack
import numpy as np

_PLAIN_DTYPE = re.compile(r"[<>|=]?[biufSU]\d{1,6}")
"""Numbers and text. The bytes of an array of objects would be taken for pointers."""


def pack(message: dict[str, Any]) -> bytes:
    return bytes(msgpack.packb(message, default=_from_array))


def unpack(data: bytes) -> dict[str, Any]:
    """Raises ValueError, whatever is wrong with the bytes."""
    try:
        message = msgpack.unpackb(data, object_hook=_to_array)
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException) as error:
        raise ValueError(str(error) or "it is not msgpack") from None
    if not isinstance(message, dict):
        raise ValueError("it is not a map")
    return message


def _from_array(array: Any) -> dict[bytes, Any]:
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}


def _to_array(values: dict[Any, Any]) -> Any:
    if b"__ndarray__" not in values and b"__npgeneric__" not in values:
        return values
    dtype = values.get(b"dtype")
    if not (isinstance(dtype, str) and _PLAIN_DTYPE.fullmatch(dtype)):
        raise ValueError(
            f"arrays of objects are refused, as is all but numbers and text, and one has the dtype {dtype}"
        )
    data = values.get(b"data")
    if b"__ndarray__" not in values:
        return data
    shape = values.get(b"shape")
    has_shape = isinstance(shape, list) and all(isinstance(size, int) and size >= 0 for size in shape)
    if not (has_shape and isinstance(data, bytes)):
        raise ValueError("an array lacks its data or its shape")
    return np.frombuffer(data, dtype).reshape(shape)
