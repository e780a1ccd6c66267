"""Between ROS's image messages and pictures, which are uint8 (height, width) or RGB (height, width, 3)."""

import io
from array import array
from typing import Any

import numpy as np

from rtcontrol.config.values import Pixels
from rtcontrol.errors import unknown

MAX_PIXELS = 4096 * 4096
# Each encoding's bytes a pixel, and where among them its picture is.
_ENCODINGS: dict[str, tuple[int, Any]] = {
    "rgb8": (3, slice(None)),
    "bgr8": (3, slice(None, None, -1)),
    "rgba8": (4, slice(3)),
    "bgra8": (4, slice(2, None, -1)),
    "mono8": (1, 0),
}


def read_image(message: Any) -> Pixels:
    if message.encoding not in _ENCODINGS:
        raise ValueError(unknown("encoding", message.encoding[:40], _ENCODINGS))
    (depth, colours) = _ENCODINGS[message.encoding]
    height = message.height
    width = message.width
    _check_size(width, height)
    if message.step < width * depth or len(message.data) < message.step * height:
        raise ValueError(
            f"{len(message.data):,} bytes in rows of {message.step:,} are too few for "
            f"{width}×{height} {message.encoding}"
        )
    rows = np.frombuffer(message.data, np.uint8, message.step * height).reshape(height, -1)
    return rows[:, : width * depth].reshape(height, width, depth)[:, :, colours]


def read_compressed(message: Any) -> Pixels:
    from PIL import Image

    try:
        # Only these two: some of Pillow's other readers run outside programs.
        with Image.open(io.BytesIO(message.data), formats=("JPEG", "PNG")) as image:
            _check_size(*image.size)
            if image.mode.startswith(("I", "F")):
                raise ValueError("it has over 8 bits a pixel")
            return np.asarray(image.convert("L" if image.mode == "L" else "RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError(
            f"it is not a whole JPEG or PNG picture (its format is '{message.format:.40}')"
        ) from None


def fill_image(message: Any, picture: Pixels, joints: list[str]) -> None:
    message.height, message.width = picture.shape[:2]
    message.encoding = "mono8" if picture.ndim == 2 else "rgb8"
    message.step = picture[0].size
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
