"""Finishing a bag that a kill left without its index, or that is damaged. Damage costs the chunk that it lies in."""

import contextlib
import io
import re
import struct
from collections.abc import Callable, Iterator
from mmap import ACCESS_READ, mmap
from pathlib import Path

from mcap.data_stream import ReadDataStream
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, McapRecord, Message, Metadata, Schema
from mcap.stream_reader import StreamReader, breakup_chunk

from rtcontrol.errors import UserError
from rtcontrol.runs.bag_file import FORMAT, METADATA, BagWriter, Topic
from rtcontrol.runs.files import keep_copy, sync_folder
from rtcontrol.runs.mcap_reader import has_sound_summary

_MAX_RECORD_BYTES = 1 << 30
_RECORD_HEADER = struct.Struct("<BQ")
# A chunk's opcode; its length, times, size and checksum; and the name of its compression.
_CHUNK = re.compile(rb"\x06.{36}\x04\x00\x00\x00zstd", re.DOTALL)


def repair_bag(path: Path, notify: Callable[[str], None]) -> str | None:
    """Says what it has done, if the bag needed it. The original is copied before it is replaced."""
    if _is_sound(path):
        return None
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    try:
        with contextlib.closing(BagWriter(partial)) as writer:
            count = _copy_messages(path, writer, notify)
        copy = keep_copy(path, ".damaged" if _summary_records(path) else ".cut")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)
    return f"wrote {count:,} messages into {path}. The original is kept as {copy.name}"


def _is_sound(path: Path) -> bool:
    version = str(FORMAT)
    with path.open("rb") as file:
        try:
            for record in StreamReader(file, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES).records:
                if isinstance(record, Metadata) and record.name == METADATA:
                    version = record.metadata["format"]
        except Exception:  # the library raises whatever the bytes lead it to
            if version.isdecimal() and int(version) > FORMAT:
                raise UserError(f"{path} is from a newer rtcontrol: upgrade") from None
            return False
    return has_sound_summary(path)


def _copy_messages(path: Path, writer: BagWriter, notify: Callable[[str], None]) -> int:
    schemas: dict[int, Schema] = {}
    topics: dict[int, Topic] = {}
    count = 0
    nameless = 0
    for record in _whole_records(path, notify):
        if isinstance(record, Schema):
            schemas[record.id] = record
        elif isinstance(record, Channel) and (schema := schemas.get(record.schema_id)):
            is_latched = bool(record.metadata.get("offered_qos_profiles"))
            topics[record.id] = Topic(record.topic, schema.name, schema.data.decode(), is_latched)
        elif isinstance(record, Message) and record.channel_id in topics:
            writer.add(topics[record.channel_id], record.log_time, record.data)
            count += 1
        elif isinstance(record, Message):
            nameless += 1
    if nameless:
        notify(f"lost from {path}: {nameless:,} messages, as the names and types of their topics are damaged")
    return count


def _whole_records(path: Path, notify: Callable[[str], None]) -> Iterator[McapRecord]:
    """Chunks are found by their own bytes, whatever has become of the file's structure."""
    yield from _summary_records(path)  # it repeats the topics, whose own chunk may be the damaged one
    if not path.stat().st_size:
        return
    broken = 0
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
        for start in [match.start() for match in _CHUNK.finditer(data)]:
            length = min(_RECORD_HEADER.unpack_from(data, start)[1], _MAX_RECORD_BYTES)
            body = data[start + _RECORD_HEADER.size : start + _RECORD_HEADER.size + length]
            try:
                records = breakup_chunk(Chunk.read(ReadDataStream(io.BytesIO(body))), validate_crc=True)
            except Exception:  # as above
                broken += 1
            else:
                yield from records
    if broken:
        notify(f"lost from {path}: {broken:,} of its chunks, each with at most a second of messages")


def _summary_records(path: Path) -> list[McapRecord]:
    if not has_sound_summary(path):
        return []
    with path.open("rb") as file:
        try:
            summary = SeekingReader(file).get_summary()
        except Exception:  # as above
            return []
    return [*summary.schemas.values(), *summary.channels.values()] if summary else []
