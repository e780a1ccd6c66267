"""Reading one MCAP file of steps. It goes on past damage, and keeps every step that is whole."""

import contextlib
import json
import re
import struct
import zlib
from collections.abc import Iterator
from mmap import ACCESS_READ, mmap
from pathlib import Path

from mcap.opcode import Opcode
from mcap.records import Chunk, McapRecord, Message, Metadata, Statistics
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.control.step import DamagedStepsError, Session
from rtcontrol.errors import UserError
from rtcontrol.runs.mcap_file import CDR_LITTLE_ENDIAN, COMPRESSED_FORMAT, METADATA, PLAIN_FORMAT, Heading
from rtcontrol.runs.salvage import find_session, find_steps, number_of, session_id_of, step_at

_RECORD_HEADER = struct.Struct("<BQ")
_FOOTER = struct.Struct("<BQQQI")  # opcode, length, where the summary and its offsets start, CRC-32
_MESSAGE_HEADER_BYTES = 22
_MAX_RECORD_BYTES = 64 << 20
_MAX_SUMMARY_BYTES = 1 << 30
_NAME = re.compile(r"([0-7][0-9a-f]{15})-([0-9]{10})")


class LogFile:
    def __init__(self, path: Path, description: Description | None = None) -> None:
        """The run's `description` stands in for a heading that is damaged."""
        self.path = path
        self.is_damaged = False
        """Complete once `steps` has ended. A kill is no damage: it only leaves the file unfinished."""
        self.heading = self._read_heading()
        """None where no step can be read."""
        if self.heading is None and path.stat().st_size:
            self.is_damaged = True
            self.heading = self._recover_heading(description) if description else None
        self.end = self.heading.first if self.heading else 0
        """Once `steps` has ended, the number after the last step that the file is known to have held."""

    @property
    def is_finished(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(max(len(MCAP0_MAGIC), self.path.stat().st_size - len(MCAP0_MAGIC)))
            return file.read() == MCAP0_MAGIC

    def steps(self) -> Iterator[bytes]:
        """Every whole step, once, in order."""
        if self.heading is None:
            return
        session = self.heading.session
        following = self.heading.first
        try:
            for record in self._messages():
                if session.frame and (found := step_at(record, 0, session)):
                    record = found[0]
                session.check(record, following)
                following += 1
                yield record
        except DamagedStepsError:
            yield from self._search(self.heading, following)
        else:
            self.end = following

    def plain_bytes(self) -> int:
        """About how large its steps are in memory."""
        if self.heading is None or not self.heading.session.frame:
            return self.path.stat().st_size
        count = 0
        with contextlib.suppress(DamagedStepsError):
            for _ in self._messages():
                count += 1
        return max(count * self.heading.session.dtype.itemsize, self.path.stat().st_size)

    def is_sound(self) -> bool:
        """Whether it has its index and passes MCAP's own checksums, as other tools need."""
        try:
            for _ in self._records(validate_crcs=True):
                pass
        except DamagedStepsError:
            return False
        return has_sound_summary(self.path)

    def _search(self, heading: Heading, following: int) -> Iterator[bytes]:
        """The steps from number `following`, by their own bytes, whatever has become of the file's structure."""
        session = heading.session
        with self.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            steps = (record for _, record in find_steps(data, session, 0, len(data)))
            found = {number_of(record): record for record in steps if number_of(record) >= following}
        # The structure still tells of broken steps at the end, and opens chunks that a tool has compressed.
        end = heading.first
        try:
            for message in self._messages():
                if step := step_at(message, 0, session):
                    end = number_of(message) + 1
                    if end > following:
                        found.setdefault(end - 1, step[0])
                else:
                    self.is_damaged = True
                    end += _was_a_step(message, session, end)
        except DamagedStepsError:
            self.is_damaged |= self.is_finished
        self.end = max(end, following, max(found, default=-1) + 1)
        for number in sorted(found):
            yield found[number]

    def _messages(self) -> Iterator[bytes]:
        """Unchecked. It raises DamagedStepsError where the file is cut, or its structure is broken."""
        count = 0
        stated_count = None
        for record in self._records():
            if isinstance(record, bytes | Message):
                count += 1
                yield (record if isinstance(record, bytes) else record.data)[len(CDR_LITTLE_ENDIAN) :]
            elif isinstance(record, Statistics):
                stated_count = record.message_count
        if stated_count != count:
            raise DamagedStepsError(f"{self.path} should hold {stated_count} steps")

    def _records(self, validate_crcs: bool = False) -> Iterator[McapRecord | bytes]:
        with self.path.open("rb") as file:
            reader = StreamReader(
                file,
                emit_chunks=not validate_crcs,
                validate_crcs=validate_crcs,
                record_size_limit=_MAX_RECORD_BYTES,
            )
            try:
                for record in reader.records:
                    yield from _in_chunk(record) if isinstance(record, Chunk) else (record,)
            except OSError:
                raise
            except Exception as error:  # the library raises whatever the bytes lead it to
                raise DamagedStepsError(f"{self.path}: {error!s:.200}") from None

    def _read_heading(self) -> Heading | None:
        try:
            for record in self._records():
                if isinstance(record, Metadata) and record.name == METADATA:
                    return self._parse_heading(record.metadata)
        except (KeyError, ValueError):
            pass
        return None

    def _parse_heading(self, metadata: dict[str, str]) -> Heading | None:
        if str(zlib.crc32(metadata["json"].encode())) != metadata["crc32"]:
            return None
        values = json.loads(metadata["json"])
        if values["format"] not in (PLAIN_FORMAT, COMPRESSED_FORMAT):
            raise UserError(
                f"{self.path} has log format {values['format']}, and {COMPRESSED_FORMAT} is the latest "
                "that is known here: upgrade rtcontrol"
            )
        return Heading.model_validate(values)

    def _recover_heading(self, description: Description) -> Heading | None:
        name = _NAME.fullmatch(self.path.stem)
        if name is None:
            return None
        with self.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            session = find_session(data, int(name[1], 16), Session.begin(description, 0, ""))
        if session is None:
            return None
        return Heading(session=session, first=int(name[2]), contract=contract_of(description))


def has_sound_summary(path: Path) -> bool:
    """Whether an MCAP file's index passes its checksum, which the library does not look at."""
    footer_start = path.stat().st_size - _FOOTER.size - len(MCAP0_MAGIC)
    if footer_start < 0:
        return False
    with path.open("rb") as file:
        file.seek(footer_start)
        _, _, summary_start, _, checksum = _FOOTER.unpack(file.read(_FOOTER.size))
        if file.read() != MCAP0_MAGIC or footer_start - summary_start > _MAX_SUMMARY_BYTES:
            return False
        file.seek(min(summary_start, footer_start))
        summary = file.read()[: -4 - len(MCAP0_MAGIC)]
    return checksum in (0, zlib.crc32(summary))


def _was_a_step(message: bytes, session: Session, number: int) -> bool:
    """Whether damaged bytes still look like step `number`. A compressed one has no size to know it by."""
    if len(message) == session.dtype.itemsize:
        return True
    return bool(session.frame) and (session_id_of(message) == session.id or number_of(message) == number)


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
        if end > len(data):
            raise DamagedStepsError("a record reaches past its chunk")
        if opcode == Opcode.MESSAGE:
            yield data[start + _MESSAGE_HEADER_BYTES : end]
