"""CURVE keys on disk.

DIR/learner/  learner.key_secret, and allowed/NAME.key for each robot that may join
DIR/NAME/     robot.key_secret, and learner.key
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

from rtcontrol.errors import UserError

FORMAT = 1
_ENTRY = re.compile(r'^\s*(format|public-key|secret-key)\s*=\s*"([^"]*)"', re.MULTILINE)


@dataclass(frozen=True)
class Keys:
    public: bytes
    secret: bytes = field(repr=False)
    peers: frozenset[bytes]
    """The learner's public key on a robot; the allow-list on the learner."""


def generate(folder: Path, robot: str) -> bool:
    """Write a robot's keys, and the learner's unless they exist. True if the learner's are new."""
    if not re.fullmatch(r"\w[\w-]{0,59}", robot, re.ASCII) or robot.lower() == "learner":
        raise UserError(
            f"'{robot}' cannot name a robot's keys: use letters, digits, - and _, and not 'learner'"
        )
    learner_file = folder / "learner" / "learner.key_secret"
    if (folder / robot).exists() or (folder / "learner" / "allowed" / f"{robot}.key").exists():
        raise UserError(
            f"{folder} already has keys for '{robot}', and they stay. Add another with --robot NAME"
        )
    is_new = not learner_file.exists()
    try:
        if is_new:
            _write(learner_file, *zmq.curve_keypair())
        public, secret = zmq.curve_keypair()
        _write(folder / robot / "robot.key_secret", public, secret)
        _write(folder / robot / "learner.key", _read(learner_file, "public-key"))
        _write(folder / "learner" / "allowed" / f"{robot}.key", public)
    except OSError as error:
        raise UserError(f"cannot write keys into {folder}: {error.strerror}") from None
    return is_new


def learner_keys(folder: Path) -> Keys:
    file = _secret_file(folder, "learner")
    allowed = frozenset(_read(path, "public-key") for path in (file.parent / "allowed").glob("*.key"))
    if not allowed:
        raise UserError(f"{file.parent / 'allowed'} holds no robot's .key file, so no robot could join")
    return _keys(file, allowed)


def robot_keys(folder: Path) -> Keys:
    file = _secret_file(folder, "robot")
    return _keys(file, frozenset([_read(file.parent / "learner.key", "public-key")]))


def _keys(file: Path, peers: frozenset[bytes]) -> Keys:
    public, secret = _read(file, "public-key"), _read(file, "secret-key")
    if zmq.curve_public(secret) != public:
        raise UserError(f"{file} is damaged: its two keys do not belong together. Copy it again")
    return Keys(public, secret, peers)


def _secret_file(folder: Path, side: str) -> Path:
    """`folder` is one side's folder, or the whole of what keygen wrote."""
    for file in (folder / f"{side}.key_secret", folder / side / f"{side}.key_secret"):
        if file.is_file():
            return file
    raise UserError(
        f"--keys: {folder} has no {side}.key_secret. Copy the {side}'s folder from `rtcontrol keygen --out DIR`"
    )


def _write(path: Path, public: bytes, secret: bytes | None = None) -> None:
    """ZeroMQ's certificate format. pyzmq's own writer leaves a secret readable by all."""
    lines = ["metadata", f'    format = "{FORMAT}"', "curve", f'    public-key = "{public.decode()}"']
    lines += [f'    secret-key = "{secret.decode()}"'] if secret else []
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(
        os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if secret else 0o644), "w"
    ) as file:
        file.write("\n".join(lines) + "\n")


def _read(path: Path, entry: str) -> bytes:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            entries = dict(_ENTRY.findall(file.read(65536)))
    except OSError as error:
        raise UserError(f"--keys: cannot read {path}: {error.strerror}") from None
    if entries.get("format", str(FORMAT)) != str(FORMAT):
        raise UserError(f"{path} has key format {entries['format']}, not {FORMAT}: upgrade rtcontrol")
    key = entries.get(entry, "").encode()
    if len(key) != 40 or not set(key) <= set(z85.Z85CHARS):
        raise UserError(f"{path} is cut or damaged: it has no whole {entry}. Copy it again")
    return key
