"""Where a policy server is, and the key to it."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from rtcontrol.errors import UserError

KEY_VARIABLE = "RTCONTROL_API_KEY"
_VISIBLE_ASCII = re.compile(r"[!-~]+")


@dataclass(frozen=True)
class ServerAddress:
    url: str
    host: str
    port: int

    def __str__(self) -> str:
        return self.url


def server_address(name: str) -> ServerAddress | None:
    """None for a name that is no `ws://` or `wss://`. One that is refused is not repeated: it may hold a secret."""
    if not name.lower().startswith(("ws://", "wss://")):
        return None
    if re.search("[@?#]", name):
        raise UserError(
            "a server's address takes no user, password or query, since addresses are shown and logged. "
            f"Put the key into the environment variable {KEY_VARIABLE}"
        )
    mistake = UserError(
        "a server's address should be ws://HOST:PORT or wss://HOST:PORT, as in ws://127.0.0.1:8000"
    )
    try:
        parts = urlsplit(name)
        port = parts.port
    except ValueError:
        raise mistake from None
    if not parts.hostname or port == 0 or not _VISIBLE_ASCII.fullmatch(name):
        raise mistake
    return ServerAddress(name, parts.hostname, port or (443 if parts.scheme == "wss" else 80))


def api_key() -> str | None:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if key and not _VISIBLE_ASCII.fullmatch(key):
        raise UserError(
            f"{KEY_VARIABLE} has a space or a character that no HTTP header can carry: set it again"
        )
    return key or None
