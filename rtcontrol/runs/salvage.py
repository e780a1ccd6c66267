"""Finding steps among damaged bytes. Each begins with its session and number, and ends in its own checksum."""

from collections.abc import Iterator
from mmap import mmap

from rtcontrol.control.step import DamagedStepsError, Session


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


def find_steps(data: mmap, session: Session, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
    """Each whole step of the session between two offsets, and its own offset."""
    for offset in _mentions(data, session.id, start, stop):
        record = data[offset : min(stop, offset + session.dtype.itemsize)]
        if is_step(record, session):
            yield offset, record


def find_session(data: mmap, id: int, like: Session) -> Session | None:
    """The layout of a session whose own description is lost, proved by one of its steps."""
    for offset in _mentions(data, id, 0, len(data)):
        session = session_at(data, offset, like)
        if session and is_step(data[offset : offset + session.dtype.itemsize], session):
            return session
    return None


def session_at(data: mmap, offset: int, like: Session) -> Session | None:
    """Of the step at this offset. The sessions of one run differ only in their id and their robot's name."""
    fields = like.dtype.fields
    assert fields is not None
    aligned = offset + fields["robot"][1] + -fields["robot"][1] % 4
    length = int.from_bytes(data[aligned : aligned + 4], "little")
    name = data[aligned + 4 : aligned + 3 + min(length, 1000)]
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
