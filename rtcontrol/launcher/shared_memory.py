"""Memory that two processes of a run share."""

import mmap
import os
from pathlib import Path

from rtcontrol.errors import UserError


def open_shared(path: Path, size: int) -> memoryview:
    """Zeros at first, whichever process comes first. Every page is mapped now, and none in mid-tick."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        os.posix_fallocate(descriptor, 0, size)
        return memoryview(mmap.mmap(descriptor, size, mmap.MAP_SHARED | mmap.MAP_POPULATE))
    except OSError as error:
        raise UserError(f"cannot make shared memory in {path.parent}: {error.strerror}") from None
    finally:
        os.close(descriptor)
