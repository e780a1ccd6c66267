"""How grave a line for the user is, which `--log-level` and /rosout go by."""

from enum import IntEnum


class Level(IntEnum):
    """With the numbers of rcl_interfaces/Log."""

    DEBUG = 10
    INFO = 20
    WARN = 30
    ERROR = 40
    FATAL = 50


class Notice(str):
    """Text with a level. It goes wherever plain text does, and plain text counts as a warning."""

    level: Level

    def __new__(cls, text: str, level: Level) -> "Notice":
        notice = super().__new__(cls, text)
        notice.level = level
        return notice


def level_of(text: str) -> Level:
    return text.level if isinstance(text, Notice) else Level.WARN
