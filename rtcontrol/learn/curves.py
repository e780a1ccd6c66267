"""Scalars for TensorBoard."""

import contextlib
import os
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter


class Curves:
    """TensorBoard's own writer has a thread, which dies with a traceback when a write fails.

    Here such a failure is passed over. Those who write what matters report it.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        path = folder / f"events.out.tfevents.{time.time():017.6f}.{os.getpid()}"
        self._writer = RecordWriter(path.open("xb"))
        self._writer.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())

    def add(self, name: str, value: float, step: int) -> None:
        event = Event(wall_time=time.time(), step=step)
        event.summary.value.add(tag=name, simple_value=value)
        with contextlib.suppress(OSError):
            self._writer.write(event.SerializeToString())

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._writer.flush()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._writer.close()
