"""Pictures from a dataset's videos, by their times."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av

from rtcontrol.config.values import Pixels
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.lerobot.metadata import Clip, refusing_damage

_SEEK_AFTER_SECONDS = 2.0


class VideoReader:
    """Of one feature. It decodes on from the last picture, so ask for them in order."""

    def __init__(self, fps: float) -> None:
        self._tolerance = 0.5 / fps
        self._stack = contextlib.ExitStack()
        self._file: Path | None = None
        self._container: Any = None
        self._frames: Iterator[Any] = iter(())
        self._time = math.inf

    def picture(self, clip: Clip, seconds: float, place: str) -> Pixels:
        """As (height, width, 3). `place` names the row that asks for it."""
        wanted = clip.start + seconds
        with refusing_damage(clip.file):
            try:
                frame = self._frame(clip.file, wanted)
            except (av.FFmpegError, IndexError) as error:
                raise ValueError(error) from None
        if frame is None or frame.time > wanted + self._tolerance:
            raise UserError(f"{clip.file} has no picture at {wanted:.3f} s, which {place} needs")
        picture: Pixels = frame.to_ndarray(format="rgb24")
        return picture

    def close(self) -> None:
        self._stack.close()

    def _frame(self, file: Path, wanted: float) -> Any:
        if file != self._file:
            self._stack.close()
            # The format is stated, since a playlist under this name would open other files and addresses.
            opened = av.open(self._stack.enter_context(file.open("rb")), "r", format="mp4")
            self._container = self._stack.enter_context(opened)
            self._file = file
            self._time = math.inf
        if not self._tolerance < wanted - self._time < _SEEK_AFTER_SECONDS:
            stream = self._container.streams.video[0]
            self._container.seek(round(wanted / stream.time_base), stream=stream)
            self._frames = self._container.decode(stream)
        for frame in self._frames:
            self._time = frame.time
            if frame.time >= wanted - self._tolerance:
                return frame
        return None
