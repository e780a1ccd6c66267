"""Between ROS's image messages and pictures."""

import io
import struct
from array import array
from typing import Any

import numpy as np

from rtcontrol.config.values import Pixels
from rtcontrol.errors import unknown
from rtcontrol.sensing.encodings import ENCODINGS, Picture, metres

MAX_PIXELS = 4096 * 4096
# Before a compressedDepth's PNG: a format's number, and the A and B of depth = A / (value - B).
_DEPTH_HEADER = struct.Struct("<iff")


def read_image(message: Any) -> Picture:
    if message.encoding not in ENCODINGS:
        raise ValueError(unknown("encoding", message.encoding[:40], ENCODINGS))
    encoding = ENCODINGS[message.encoding]
    height = message.height
    width = message.width
    _check_size(width, height)
    if width % encoding.cell[0] or height % encoding.cell[1]:
        raise ValueError(f"{message.encoding} cannot have the odd size {width}×{height}")
    dtype = np.dtype(encoding.dtype).newbyteorder(">" if message.is_bigendian else "<")
    row_bytes = width * encoding.channels * dtype.itemsize
    row_count = round(height * encoding.rows_per_line)
    if message.step < row_bytes or len(message.data) < message.step * row_count:
        raise ValueError(
            f"{len(message.data):,} bytes in rows of {message.step:,} are too few for "
            f"{width}×{height} {message.encoding}"
        )
    strides = message.step, encoding.channels * dtype.itemsize, dtype.itemsize
    values = np.ndarray((row_count, width, encoding.channels), dtype, message.data, strides=strides)
    return encoding.decode(values)


def read_compressed(message: Any) -> Picture:
    """image_transport's formats read like `16UC1; compressedDepth png`, or `rgb8; jpeg compressed bgr8`."""
    encoding, *codec = message.format.replace(";", " ").split() or [""]
    has_header = "compressedDepth" in codec
    if "rvl" in codec:
        raise ValueError("its depth is compressed as RVL: set the publisher's compressedDepth format to png")
    picture = _read_file(message.data[_DEPTH_HEADER.size :] if has_header else message.data, message.format)
    if picture.dtype == np.uint8:
        return picture
    if has_header and encoding == "32FC1":
        _, scale, offset = _DEPTH_HEADER.unpack_from(message.data)
        with np.errstate(all="ignore"):
            return np.where(picture == 0, np.float32("nan"), scale / (picture - offset))
    return metres(picture) if encoding == "16UC1" else picture


def _read_file(data: Any, stated_format: str) -> Picture:
    from PIL import Image

    try:
        # Only these two: some of Pillow's other readers run outside programs.
        with Image.open(io.BytesIO(data), formats=("JPEG", "PNG")) as image:
            _check_size(*image.size)
            if image.mode.startswith("I"):
                return np.asarray(image).astype(np.float32)
            return np.asarray(image.convert("L" if image.mode == "L" else "RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError(
            f"it is not a whole JPEG or PNG picture (its format is '{stated_format:.40}')"
        ) from None


def fill_image(message: Any, picture: Picture, joints: list[str]) -> None:
    message.height, message.width = picture.shape[:2]
    message.encoding = "32FC1" if picture.dtype == np.float32 else "mono8" if picture.ndim == 2 else "rgb8"
    message.step = picture[0].nbytes
    message.data = array("B", picture.tobytes())


def fill_compressed(message: Any, picture: Pixels, joints: list[str]) -> None:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(picture).save(
        file, "PNG", compress_level=1
    )  # without loss, so that lockstep sees the same
    message.format = "png"
    message.data = array("B", file.getvalue())


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"it has {width}×{height} pixels, and should have from 1 to {MAX_PIXELS:,}")
