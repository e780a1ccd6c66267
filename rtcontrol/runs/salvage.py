"""Finding steps among damaged bytes. Each begins with its session and number, and ends in its own checksum."""

from collections.abc import Iterator
from mmap import mmap

from rtcontrol.control.step import DamagedStepsError, Session
from rtcontrol.runs.compression import compressed_name_offset, decompress, name_offset


def session_id_of(record: bytes) -> int:
    return int.from_bytes(record[:8], "little")


def number_of(record: bytes | memoryview) -> int:
    return int.from_bytes(record[8:16], "little")


def is_step(record: bytes, session: Session) -> bool:
    try:
        session.check(record, number_of(record))
    except DamagedStepsError:
        return False
    return True


def step_at(data: bytes | mmap, offset: int, session: Session) -> tuple[bytes, int] | None:
    """The whole step that is stored here, compressed or not, and the offset at which it ends."""
    if session.frame and (found := decompress(data, offset, session)) and is_step(found[0], session):
        return found
    end = offset + session.dtype.itemsize
    record = data[offset:end]
    return (record, end) if is_step(record, session) else None


def find_steps(data: mmap, session: Session, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
    """Each whole step of the session between two offsets, and its own offset."""
    for offset in _mentions(data, session.id, start, stop):
        if (found := step_at(data, offset, session)) and found[1] <= stop:
            yield offset, found[0]


def find_session(data: mmap, id: int, like: Session) -> Session | None:
    """The layout of a session whose own description is lost, proved by one of its steps."""
    for offset in _mentions(data, id, 0, len(data)):
        for is_compressed in (True, False) if like.frame else (False,):
            session = session_at(data, offset, like, is_compressed)
            if session and step_at(data, offset, session):
                return session
    return None


def session_at(data: mmap, offset: int, like: Session, is_compressed: bool) -> Session | None:
    """Of the step at this offset. The sessions of one run differ only in their id and their robot's name."""
    start = compressed_name_offset(data, offset, like) if is_compressed else offset + name_offset(like)
    length = int.from_bytes(data[start : start + 4], "little")
    name = data[start + 4 : start + 3 + min(length, 1000)]
    try:
        own = {"id": session_id_of(data[offset : offset + 8]), "robot": name.decode() or like.robot}
        return Session.model_validate(like.model_dump() | own)
    except ValueError:
        return None


def _mentions(data: mmap, id: int, start: int, stop: int) -> Iterator[int]:
    mark = id.to_bytes(8, "little")
    while (offset := data.find(mark, start, stop)) >= 0:
        yield offset
        start = offset + 1
