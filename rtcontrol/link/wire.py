"""The wire format: one ZeroMQ frame a message. docs/formats.md describes it."""

import math
import struct
import zlib
from typing import Annotated, Any

import msgpack
import numpy as np
from pydantic import Field

from rtcontrol.config.contract import Contract
from rtcontrol.control.step import Session
from rtcontrol.errors import UserError
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.settings import Settings, validate

VERSION = 1
MAX_HEADER_BYTES = 4 << 20
MAX_BYTES_TO_LEARNER = 8 << 20
MAX_BYTES_TO_ROBOT = 128 << 20

_MAGIC = b"RTCL"
_PREFIX = struct.Struct("<4sIII")  # magic, version, header length, CRC-32. The first two never move.

Count = Annotated[int, Field(ge=0, lt=2**63)]


class WireError(ValueError):
    """Bytes that are not a message of ours."""


class VersionError(WireError):
    """A message of another wire version."""


class Message(Settings):
    pass


class Hello(Message):
    """Robot → learner, until it is welcomed."""

    robot: str = Field(max_length=120)
    instance: Count
    contract: Contract
    policy_version: Count
    steps_only: bool = False


class Open(Message):
    """Robot → learner: which step of this session do you need next?"""

    session: Session


class Steps(Message):
    """Robot → learner. The payload is the robot's steps from number `first` on, but for any that are lost."""

    session: Count
    first: Count


class Ping(Message):
    """Robot → learner: the heartbeat, and leave to send weights newer than these."""

    seen_version: Count


class Bye(Message):
    """Robot → learner."""


class Welcome(Message):
    """Learner → robot: the answer to Hello and to Ping."""

    trouble: str = Field(default="", max_length=2000)


class Refusal(Message):
    """Learner → robot."""

    reason: str


class Restart(Message):
    """Learner → robot: I do not know you, or have missed steps. Begin again with Hello."""


class Ack(Message):
    """Learner → robot: all steps before `next` are on my disk."""

    session: Count
    next: Count


class Weights(Message):
    """Learner → robot. The payload is the float32 arrays in the order of `shapes`, then the graph, if any."""

    version: Count
    contract: Contract
    shapes: dict[str, Annotated[list[Annotated[int, Field(ge=1, le=2**25)]], Field(max_length=8)]]
    random_hold_steps: Count
    noise_correlation: float = Field(default=0.0, ge=0, le=1)


_KINDS = {
    kind.__name__: kind for kind in (Hello, Open, Steps, Ping, Bye, Welcome, Refusal, Restart, Ack, Weights)
}


def encode(message: Message, *payload: Any) -> bytes:
    header = msgpack.packb([type(message).__name__, message.model_dump()])
    parts = [header, bytes(-len(header) % 16), *payload]  # padded, so that arrays are aligned
    checksum = zlib.crc32(struct.pack("<I", len(header)))
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([_PREFIX.pack(_MAGIC, VERSION, len(header), checksum), *parts])


def decode(frame: bytes, trusted: bool = False) -> tuple[Message, memoryview]:
    """`trusted` skips the checksum, for a frame that never left this machine."""
    if len(frame) < 8 or frame[:4] != _MAGIC:
        raise WireError("it is not an rtcontrol message")
    version = int.from_bytes(frame[4:8], "little")
    if version != VERSION:
        raise VersionError(
            f"wire version {version} met wire version {VERSION}: install the same rtcontrol on both machines"
        )
    if len(frame) < _PREFIX.size:
        raise WireError("the message is cut")
    _, _, length, checksum = _PREFIX.unpack_from(frame)
    body = memoryview(frame)[_PREFIX.size :]
    if length > MAX_HEADER_BYTES:
        raise WireError(f"its header has {length:,} bytes, and the limit is {MAX_HEADER_BYTES:,}")
    if not trusted and zlib.crc32(body, zlib.crc32(frame[8:12])) != checksum:
        raise WireError("the message is cut or altered: its checksum is wrong")
    try:
        kind, fields = msgpack.unpackb(body[:length])
        return validate(_KINDS[kind], fields, kind), body[length + -length % 16 :]
    except (UserError, ValueError, TypeError, KeyError, RecursionError, msgpack.UnpackException) as error:
        raise WireError(f"its header is not valid: {error!s:.300}") from None


def encode_update(update: PolicyUpdate, with_graph: bool) -> bytes:
    message = Weights(
        version=update.version,
        contract=update.contract,
        shapes={name: list(array.shape) for name, array in update.weights.items()},
        random_hold_steps=update.random_hold_steps,
        noise_correlation=update.noise_correlation,
    )
    arrays = [np.ascontiguousarray(array, "<f4").data for array in update.weights.values()]
    return encode(message, *arrays, update.graph if with_graph and update.graph else b"")


def decode_update(message: Weights, payload: memoryview) -> PolicyUpdate:
    weights = {}
    start = 0
    for name, shape in message.shapes.items():
        end = start + 4 * math.prod(shape)
        if end > len(payload):
            raise WireError(f"the weights '{name:.60}' reach past the end of the message")
        weights[name] = np.frombuffer(payload[start:end], "<f4").reshape(shape)
        start = end
    graph = bytes(payload[start:]) or None
    return PolicyUpdate(
        message.version,
        message.contract,
        graph,
        weights,
        message.random_hold_steps,
        message.noise_correlation,
    )
