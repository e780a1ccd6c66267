"""One thing that the doctor found."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error"]
    """An error means that it is not safe to go on."""
    check: str
    message: str
    fix: str = ""


def ok(check: str, message: str) -> Finding:
    return Finding("ok", check, message)


def warning(check: str, message: str, fix: str) -> Finding:
    return Finding("warning", check, message, fix)


def error(check: str, message: str, fix: str) -> Finding:
    return Finding("error", check, message, fix)
