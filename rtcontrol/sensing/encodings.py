"""The raw encodings of sensor_msgs/Image, and how each becomes a picture."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]
"""(height, width), or RGB (height, width, 3). It is uint8, or float32 where the camera has over 8 bits.

Depth is in metres, and NaN where nothing was measured.
"""

# ITU-R BT.601 with luma from 16 to 235, which is how cv_bridge reads YUV.
_RGB_FROM_YUV = np.array([[1.164, 0.0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0.0]])
_YUV_BLACK = np.array([16, 128, 128])
_YUV_MATRIX = tuple(np.column_stack([_RGB_FROM_YUV, -_RGB_FROM_YUV @ _YUV_BLACK]).ravel().tolist())


class Encoding(NamedTuple):
    dtype: str
    channels: int
    decode: Callable[[NDArray[Any]], Picture]
    """From the stored values, as (rows, width, channels)."""
    cell: tuple[int, int] = (1, 1)
    """The width and height of the pixels that share a colour."""
    rows_per_line: float = 1.0
    """Above 1 where a plane of colour follows the picture's lines."""


def metres(millimetres: NDArray[Any]) -> Picture:
    return np.where(millimetres == 0, np.float32("nan"), millimetres.astype(np.float32) / 1000)


def _channels(which: int | slice, values: NDArray[Any]) -> Picture:
    picture = values[:, :, which]
    return picture if picture.dtype == np.uint8 else picture.astype(np.float32)


def _doubled(plane: NDArray[Any]) -> NDArray[Any]:
    return plane.repeat(2, axis=1).repeat(2, axis=0)


def _rgb_from_yuv(*planes: NDArray[Any]) -> Picture:
    from PIL import Image

    bands = [Image.fromarray(np.ascontiguousarray(plane)) for plane in planes]
    return np.asarray(Image.merge("RGB", bands).convert("RGB", _YUV_MATRIX))


def _packed_yuv(luma: int, values: NDArray[Any]) -> Picture:
    """Each pixel has its Y, and by turns the U or the V of its pair."""
    chroma = values[:, :, 1 - luma]
    u = chroma[:, 0::2].repeat(2, axis=1)
    v = chroma[:, 1::2].repeat(2, axis=1)
    return _rgb_from_yuv(values[:, :, luma], u, v)


def _planar_yuv(u_place: int, values: NDArray[Any]) -> Picture:
    """A plane of Y, and below it a U and a V for each 2×2 pixels."""
    luma, chroma = np.split(values[:, :, 0], [len(values) * 2 // 3])
    return _rgb_from_yuv(luma, _doubled(chroma[:, u_place::2]), _doubled(chroma[:, 1 - u_place :: 2]))


def _bayer(pattern: str, values: NDArray[Any]) -> Picture:
    """Each 2×2 cell gets one colour. A policy's image is shrunk further, so interpolation would add nothing."""
    sites = [values[row::2, column::2, 0] for row in (0, 1) for column in (0, 1)]
    green = (sites[pattern.index("g")].astype(np.uint32) + sites[pattern.rindex("g")]) // 2
    planes = sites[pattern.index("r")], green.astype(values.dtype), sites[pattern.index("b")]
    return _channels(slice(None), _doubled(np.dstack(planes)))


_GRAY = partial(_channels, 0)
_RGB = partial(_channels, slice(3))
_BGR = partial(_channels, slice(2, None, -1))
_UYVY = Encoding("u1", 2, partial(_packed_yuv, 1), cell=(2, 1))
_YUYV = Encoding("u1", 2, partial(_packed_yuv, 0), cell=(2, 1))

ENCODINGS = {
    "rgb8": Encoding("u1", 3, _RGB),
    "bgr8": Encoding("u1", 3, _BGR),
    "rgba8": Encoding("u1", 4, _RGB),
    "bgra8": Encoding("u1", 4, _BGR),
    "mono8": Encoding("u1", 1, _GRAY),
    "mono16": Encoding("u2", 1, _GRAY),
    # These name no colours. They come from OpenCV, whose order is blue first.
    "8UC1": Encoding("u1", 1, _GRAY),
    "8UC3": Encoding("u1", 3, _BGR),
    "8UC4": Encoding("u1", 4, _BGR),
    "16UC1": Encoding("u2", 1, lambda values: metres(values[:, :, 0])),
    "32FC1": Encoding("f4", 1, _GRAY),
    "yuv422": _UYVY,
    "uyvy": _UYVY,
    "yuv422_yuy2": _YUYV,
    "yuyv": _YUYV,
    "nv12": Encoding("u1", 1, partial(_planar_yuv, 0), cell=(2, 2), rows_per_line=1.5),
    "nv21": Encoding("u1", 1, partial(_planar_yuv, 1), cell=(2, 2), rows_per_line=1.5),
    **{
        f"bayer_{pattern}{bits}": Encoding(f"u{bits // 8}", 1, partial(_bayer, pattern), cell=(2, 2))
        for pattern in ("rggb", "bggr", "gbrg", "grbg")
        for bits in (8, 16)
    },
}
