"""Errors that reach the user as a message, without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the user's input. The message names the cause and the fix; the exit status is 2."""


class RunError(Exception):
    """A run that began and could not go on. The exit status is 1."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> str:
    """Words for a name that is not among `choices`, with the nearest one and the whole list."""
    valid = sorted(choices)
    nearest = difflib.get_close_matches(str(name), valid, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return f"unknown {kind} '{name}'.{hint} Valid choices: {', '.join(valid) or 'none'}"


def printable(text: str) -> str:
    """Names come from files and from the network, and must not be able to steer a terminal."""
    return "".join(
        letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text
    )


def require_utf8(text: str) -> None:
    """ROS, ONNX Runtime and our own formats hold names as UTF-8, and fail in odd ways on any other byte."""
    try:
        text.encode()
    except UnicodeEncodeError:
        shown = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
        raise UserError(
            f"'{shown:.200}' has a byte that is not UTF-8: choose another name, or rename it"
        ) from None
