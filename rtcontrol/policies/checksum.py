"""The checksum that ends a policy file of ours: a mark, and the CRC-32 of every byte before the mark."""

import zlib

ONNX_KEY = "checksum"
_MARK = b"rtcontrol-crc32:"
BLANK = _MARK + b"00000000"
"""Holds the checksum's place while a file is written."""


def filled_in(data: bytes) -> bytes:
    """From a file that ends in `BLANK`."""
    return data[: -len(BLANK)] + _MARK + _digits(data)


def is_present(data: bytes) -> bool:
    # Either half shows that there was one, so damage to the other cannot pass the file off as an older one.
    return _MARK in data or data.endswith(_digits(data))


def is_right(data: bytes) -> bool:
    return data.endswith(_MARK + _digits(data))


def _digits(data: bytes) -> bytes:
    return b"%08x" % zlib.crc32(memoryview(data)[: -len(BLANK)])
