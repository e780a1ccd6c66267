"""One MCAP file of steps, as ROS tools open it."""

import json
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mcap.opcode import Opcode
from mcap.records import Chunk, McapRecord, Message, Metadata, Statistics
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from rtcontrol.config.contract import Contract
from rtcontrol.control.step import STEP_TYPE, DamagedStepsError, Session, time_ns_of
from rtcontrol.errors import UserError
from rtcontrol.runs.files import sync_folder
from rtcontrol.settings import Settings

FORMAT = 1
TOPIC = "/rtcontrol/steps"
_METADATA = "rtcontrol"
_CDR_LITTLE_ENDIAN = b"\0\1\0\0"
_PLAIN_CHUNK_HEADER_BYTES = 49
_RECORD_HEADER = struct.Struct("<BQ")
_MESSAGE_HEADER_BYTES = 22
_MAX_RECORD_BYTES = 64 << 20


class Heading(Settings):
    format: int = FORMAT
    session: Session
    first: int
    """The number of the file's first step."""
    contract: Contract


class McapWriter:
    def __init__(self, path: Path, heading: Heading) -> None:
        self._file = path.open("xb")
        # Not compressed, so that the steps of a chunk that was cut can still be read.
        self._writer = Writer(self._file, compression=CompressionType.NONE)
        self._writer.start(profile="ros2")
        text = heading.model_dump_json()
        self._writer.add_metadata(_METADATA, {"json": text, "crc32": str(zlib.crc32(text.encode()))})
        schema = self._writer.register_schema(
            STEP_TYPE, "ros2msg", heading.session.message_definition().encode()
        )
        self._channel = self._writer.register_channel(TOPIC, "cdr", schema, {"offered_qos_profiles": ""})
        self.first = self._sequence = heading.first
        self._folder: Path | None = path.parent

    def append(self, record: bytes) -> None:
        time = time_ns_of(record)
        self._writer.add_message(
            self._channel, time, _CDR_LITTLE_ENDIAN + record, time, self._sequence % 2**32
        )
        self._sequence += 1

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


def is_finished(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(len(MCAP0_MAGIC), path.stat().st_size - len(MCAP0_MAGIC)))
        return file.read() == MCAP0_MAGIC


def read_heading(path: Path) -> Heading | None:
    """None for a file that was cut before its heading, and so holds no step."""
    item = next(_contents(path), None)
    return item if isinstance(item, Heading) else None


def read_records(path: Path) -> Iterator[bytes]:
    """Each step, checked. A file that was cut ends at its last whole step; other damage is an error."""
    return (item for item in _contents(path) if isinstance(item, bytes))


def _contents(path: Path) -> Iterator[Heading | bytes]:
    heading = None
    count = 0
    stated_count = None
    with path.open("rb") as file:
        if not MCAP0_MAGIC.startswith(file.read(len(MCAP0_MAGIC))):
            raise DamagedStepsError(f"{path} is not an MCAP file")
        try:
            for record in _mcap_records(file):
                if isinstance(record, Metadata) and record.name == _METADATA and heading is None:
                    yield (heading := _parse_heading(record.metadata, path))
                elif isinstance(record, (bytes, Message)):
                    if heading is None:
                        raise DamagedStepsError("it has no rtcontrol heading")
                    step = (record if isinstance(record, bytes) else record.data)[len(_CDR_LITTLE_ENDIAN) :]
                    heading.session.check(step, heading.first + count)
                    count += 1
                    yield step
                elif isinstance(record, Statistics):
                    stated_count = record.message_count
            if stated_count != count:
                raise DamagedStepsError(f"it should hold {stated_count} steps")
        except (OSError, UserError):
            raise
        except Exception as error:  # the library raises whatever the bytes lead it to
            if is_finished(path):
                raise DamagedStepsError(f"{path} is damaged after {count} steps: {error!s:.200}") from None


def _mcap_records(file: BinaryIO) -> Iterator[McapRecord | bytes]:
    """As the library reads them, and then those inside a last chunk that is not whole."""
    whole_up_to = file.tell()
    try:
        for record in StreamReader(
            file, skip_magic=True, emit_chunks=True, record_size_limit=_MAX_RECORD_BYTES
        ).records:
            whole_up_to = file.tell()
            yield from _in_chunk(record) if isinstance(record, Chunk) else (record,)
    except OSError:
        raise
    except Exception:
        file.seek(whole_up_to)
        if file.read(1) == bytes([Opcode.CHUNK]):
            file.seek(whole_up_to + _PLAIN_CHUNK_HEADER_BYTES)
            yield from StreamReader(file, skip_magic=True, record_size_limit=_MAX_RECORD_BYTES).records
        raise


def _in_chunk(chunk: Chunk) -> Iterator[McapRecord | bytes]:
    """Of a plain chunk, only each message's data. The library takes several times as long over them."""
    if chunk.compression:
        yield from breakup_chunk(chunk)
        return
    data = chunk.data
    end = 0
    while end < len(data):
        opcode, length = _RECORD_HEADER.unpack_from(data, end)
        start = end + _RECORD_HEADER.size
        end = start + length
        if opcode == Opcode.MESSAGE:
            yield data[start + _MESSAGE_HEADER_BYTES : end]


def _parse_heading(metadata: dict[str, str], path: Path) -> Heading:
    if str(zlib.crc32(metadata["json"].encode())) != metadata["crc32"]:
        raise DamagedStepsError("its heading's checksum is wrong")
    values = json.loads(metadata["json"])
    if values["format"] != FORMAT:
        raise UserError(f"{path} has log format {values['format']}, not {FORMAT}: upgrade rtcontrol")
    return Heading.model_validate(values)
