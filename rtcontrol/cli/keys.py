"""Single keys from the terminal, without waiting for them."""

import contextlib
import os
import select
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def keyboard() -> Iterator[Callable[[], str]]:
    """A function that gives what has been typed since it was last called. The terminal is put back afterwards."""
    import termios
    import tty

    descriptor = sys.stdin.fileno()
    is_terminal = os.isatty(descriptor)
    # A job in the background would be suspended for touching its terminal, with its robot still moving.
    if is_terminal and os.tcgetpgrp(descriptor) != os.getpgrp():
        yield str
        return

    def typed() -> str:
        with contextlib.suppress(OSError):
            if select.select([descriptor], [], [], 0)[0]:
                return os.read(descriptor, 64).decode(errors="ignore")
        return ""

    before = termios.tcgetattr(descriptor) if is_terminal else None
    try:
        if before:
            tty.setcbreak(descriptor)
        yield typed
    finally:
        if before:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(descriptor, termios.TCSAFLUSH, before)
