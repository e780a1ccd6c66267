"""Writing one MCAP file of steps, as ROS tools open it."""

import contextlib
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from mcap.writer import CompressionType, Writer

from rtcontrol.config.contract import Contract
from rtcontrol.control.step import STEP_TYPE, Session, time_ns_of
from rtcontrol.runs.compression import compress
from rtcontrol.runs.files import keep_copy, sync_folder
from rtcontrol.runs.salvage import number_of
from rtcontrol.settings import Settings

PLAIN_FORMAT = 1
COMPRESSED_FORMAT = 2
"""Only a log with camera frames has it, so that older releases still open the others."""
TOPIC = "/rtcontrol/steps"
METADATA = "rtcontrol"
CDR_LITTLE_ENDIAN = b"\0\1\0\0"


class Heading(Settings):
    format: int = PLAIN_FORMAT
    session: Session
    first: int
    """The number of the file's first step."""
    contract: Contract


class McapWriter:
    def __init__(self, path: Path, heading: Heading) -> None:
        self._file = path.open("xb")
        # Chunks are not compressed, so that the steps of one that was cut can still be read.
        self._writer = Writer(self._file, compression=CompressionType.NONE, enable_data_crcs=True)
        self._writer.start(profile="ros2")
        self._session = heading.session
        version = COMPRESSED_FORMAT if heading.session.frame else PLAIN_FORMAT
        text = heading.model_copy(update={"format": version}).model_dump_json()
        self._writer.add_metadata(METADATA, {"json": text, "crc32": str(zlib.crc32(text.encode()))})
        schema = self._writer.register_schema(
            STEP_TYPE, "ros2msg", heading.session.message_definition().encode()
        )
        self._channel = self._writer.register_channel(TOPIC, "cdr", schema, {"offered_qos_profiles": ""})
        self.first = heading.first
        self._folder: Path | None = path.parent

    def append(self, record: bytes) -> None:
        time = time_ns_of(record)
        data = CDR_LITTLE_ENDIAN + compress(record, self._session)
        self._writer.add_message(self._channel, time, data, time, number_of(record) % 2**32)

    def flush(self, durable: bool) -> None:
        self._writer.flush()
        if durable:
            os.fsync(self._file.fileno())
            if self._folder:
                sync_folder(self._folder)
                self._folder = None

    def close(self) -> None:
        with self._file:
            self._writer.finish()
            self.flush(durable=True)


def file_name(session: int, first: int) -> str:
    return f"{session:016x}-{first:010d}.mcap"


def write_finished(path: Path, heading: Heading, records: Iterable[bytes], ending: str) -> Path | None:
    """A whole file, at once. One that was there is first copied to this `ending`, and the copy is returned."""
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    try:
        with contextlib.closing(McapWriter(partial, heading)) as writer:
            for record in records:
                writer.append(record)
        copy = keep_copy(path, ending) if path.exists() else None
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)
    return copy
