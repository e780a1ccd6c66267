"""Opening a bag's files with rosbags, and decoding its messages."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import zstandard
from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.bags import is_storage_file

Decode = Callable[[bytes], Any]


def parts_of(path: Path) -> list[Path]:
    """What to open, in order. A recorder that was killed leaves its files without a metadata.yaml."""
    if path.name == "metadata.yaml":
        return [path.parent]
    if path.is_file() or (path / "metadata.yaml").is_file():
        return [path]
    return sorted(filter(is_storage_file, path.iterdir()), key=_with_padded_numbers)


def _with_padded_numbers(path: Path) -> str:
    return re.sub(r"_\d+(?=\.)", lambda number: number[0][1:].zfill(12), path.name)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Reader]:
    with contextlib.ExitStack() as stack:
        with _refusing_damage(path):
            plain = path
            if path.is_file() and path.suffix.lower() == ".zstd":
                plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.stem)
                with zstandard.open(path, "rb") as packed, plain.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            reader = stack.enter_context(Reader(plain))
        yield reader


def messages(
    path: Path, reader: Reader, connections: list[Connection]
) -> Iterator[tuple[Connection, int, bytes]]:
    with _refusing_damage(path):
        yield from reader.messages(connections)


def decoder(path: Path, connection: Connection) -> Decode:
    """rosbags takes only names, types and constants from a definition, so a bag cannot bring code."""
    kind = connection.msgtype
    if connection.msgdef.format is MessageDefinitionFormat.MSG and connection.msgdef.data:
        store = get_typestore(Stores.EMPTY)
        with _refusing_damage(path):
            store.register(get_types_from_msg(connection.msgdef.data, kind))
    else:
        store = _standard_types()
    if kind not in store.types:
        raise UserError(
            f"{path} does not hold the .msg definition of {kind}, which {connection.topic} carries. "
            "Convert it to MCAP with `ros2 bag convert`, on a computer that has that type"
        )
    return partial(store.deserialize_cdr, typename=kind)


@cache
def _standard_types() -> Any:
    """Humble is the last release whose sqlite3 bags hold no definitions."""
    return get_typestore(Stores.ROS2_HUMBLE)


@contextlib.contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the library raises whatever the bytes lead it to
        is_odd = re.search("[#?%]", str(path))  # rosbags puts the path into a URI as it is
        renaming = ". If it is in sqlite3, take the #, ? or % out of its path" if is_odd else ""
        raise UserError(
            f"cannot read the bag {path} ({error!s:.200}). If it is cut or damaged, copy it again, or mend it "
            f"with `rtcontrol repair RUN`, `ros2 bag reindex` or `mcap recover`{renaming}"
        ) from None
