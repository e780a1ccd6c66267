"""Writing files so that a kill or a power cut leaves the old one or the new one, whole."""

import contextlib
import itertools
import json
import os
import shutil
from pathlib import Path
from typing import Any

from rtcontrol.errors import RunError, UserError

MIN_FREE_BYTES = 32 << 20
"""A disk with less counts as full, which leaves room to end the run in order."""


def write_atomically(path: Path, data: bytes, durable: bool = True) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise
    if durable:
        sync_folder(path.parent)


def keep_copy(path: Path, ending: str, start: int = 0) -> Path:
    """Copy a file from an offset on, durably, to its name with another ending. No earlier copy is replaced."""
    copy = unused(path.with_suffix(ending))
    with path.open("rb") as source, copy.open("xb") as file:
        try:
            source.seek(start)
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())
        except OSError:
            copy.unlink()
            raise
    sync_folder(path.parent)
    return copy


def unused(path: Path) -> Path:
    """The path itself or, if that is taken, the first free one of NAME-2.ENDING, NAME-3.ENDING and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if not one.exists())


def write_output(path: Path, data: bytes) -> None:
    """The file that a user named with --out."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}. Choose another --out") from None


def write_json(path: Path, values: Any, durable: bool = True) -> None:
    write_atomically(path, (json.dumps(values, indent=2) + "\n").encode(), durable)


def sync_folder(folder: Path) -> None:
    """Make a new name in the folder durable, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def require_room(folder: Path) -> None:
    free = shutil.disk_usage(folder).free
    if free < MIN_FREE_BYTES:
        raise RunError(f"the disk of {folder} is full ({free >> 20} MiB are left). What was written is kept")
