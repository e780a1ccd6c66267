"""Addresses of learners, and which of them need keys."""

import ipaddress
import re

from rtcontrol.errors import UserError

DEFAULT_PORT = 5755
DEFAULT_BIND = f"tcp://127.0.0.1:{DEFAULT_PORT}"
_TCP = re.compile(r"(?:tcp://)?(?P<host>\[[0-9a-fA-F:.]+\]|[\w.-]+|\*)(?::(?P<port>[0-9]{1,5}))?/?", re.ASCII)


def endpoint(address: str, protected: bool) -> str:
    """`HOST[:PORT]`, `tcp://…` or `ipc://…` as ZeroMQ wants it. `protected`: --keys or --insecure was given."""
    if address.startswith("ipc://"):
        return address
    match = _TCP.fullmatch(address.strip())
    if not match or match["host"].isdecimal() or not 0 < int(match["port"] or DEFAULT_PORT) < 65536:
        raise UserError(f"'{address}' is not an address: write HOST:PORT, such as 127.0.0.1:{DEFAULT_PORT}")
    host = "127.0.0.1" if match["host"].lower() == "localhost" else match["host"]
    if not protected and not _is_loopback(host):
        raise UserError(
            f"{address} is not a loopback address, so anyone on the network could send weights to your robot. "
            "Make keys with `rtcontrol keygen --out DIR` and pass --keys DIR, or accept the risk with --insecure"
        )
    return f"tcp://{host}:{match['port'] or DEFAULT_PORT}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:  # a name may resolve to anything
        return False
