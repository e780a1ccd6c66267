"""A video file that plays at the robot's own speed."""

import contextlib
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from rtcontrol.config.values import Pixels
from rtcontrol.errors import UserError, unknown
from rtcontrol.extras import require

_CODECS = {".mp4": ("h264", "yuv420p"), ".webm": ("libvpx-vp9", "yuv420p"), ".gif": ("gif", "rgb8")}
_MOST_FRAMES_A_SECOND = 30


@contextlib.contextmanager
def filming(path: Path, rate_hz: float) -> Iterator[Callable[[Callable[[], Pixels]], None]]:
    """Call what it gives once a period. The file appears only once it is whole."""
    ending = path.suffix.lower()
    if ending not in _CODECS:
        raise UserError(f"--video: {unknown('file ending', ending, _CODECS)}")
    require("sim", "--video", only="av")
    import av

    stride = math.ceil(rate_hz / _MOST_FRAMES_A_SECOND)
    periods = 0
    partial = path.with_name(f".{path.stem}.partial{ending}")

    def film(take: Callable[[], Pixels]) -> None:
        nonlocal periods
        if periods % stride == 0:
            picture = take()
            height, width = (side - side % 2 for side in picture.shape[:2])  # the codecs need even sides
            if periods == 0:
                stream.width = width
                stream.height = height
                stream.pix_fmt = _CODECS[ending][1]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture[:height, :width]), "rgb24")
            container.mux(stream.encode(frame))
        periods += 1

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(partial.resolve()), "w") as container:
            stream: Any = container.add_stream(
                _CODECS[ending][0], Fraction(rate_hz / stride).limit_denominator(1000)
            )
            yield film
            container.mux(stream.encode())
        partial.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
