"""The step record. One byte layout serves the log, the wire and the learner's journal.

It is a ROS 2 message in CDR with fixed-size arrays, so ROS tools decode it and numpy reads many at once.
Only camera frames are stored in another form: see runs/compression.py.
"""

import math
import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from rtcontrol.config.description import Description
from rtcontrol.config.values import MAX_FRAME_BYTES, MAX_VECTOR_SIZE, Pixels, Vector, Vector32
from rtcontrol.settings import Settings

Records = NDArray[np.void]
"""Steps as a structured array of `Session.dtype`."""

STEP_TYPE = "rtcontrol_msgs/msg/Step"
_ROS_TYPES = {
    "<u8": "uint64",
    "<i8": "int64",
    "<f8": "float64",
    "<u4": "uint32",
    "<f4": "float32",
    "u1": "uint8",
    "?": "bool",
}
_HEAD = struct.Struct("<QQqq")
_FLAGS = struct.Struct("<fffI?????BBB")
_CHECKSUM = struct.Struct("<I")

Size = Annotated[int, Field(ge=1, le=MAX_VECTOR_SIZE)]


class DamagedStepsError(ValueError):
    """Bytes that are not the steps that they should be."""


class Outcome(IntEnum):
    """Of an episode, on its last step. A task can call it a success, and a person that or the next two.

    It is CUT where a stop or the run's end came first, so that its return says nothing of the policy.
    """

    NONE, SUCCESS, FAILURE, DISCARD, CUT = range(5)


@dataclass(slots=True)
class Step:
    """Step t: (xₜ, aₜ, cₜ, rₜ, xₜ₊₁), and how it came about."""

    time: float
    """When sₜ was frozen, on the control loop's clock."""
    policy_version: int
    episode: int
    observation: Vector32
    action: Vector32
    command: Vector
    sensor_ages: list[float]
    learnable: bool
    """False while blending in or shadowing, and across a skipped tick."""
    next_observation: Vector32
    extras: Vector32 | None = None
    """What the training graph said of its draw."""
    frame: Pixels | None = None
    """The images of tick t, without those that they are stacked on."""
    next_frame: Pixels | None = None
    reward: float = 0.0
    duration: float = 0.0
    periods: float = 1.0
    """How often γ applies to it."""
    terminated: bool = False
    truncated: bool = False
    by_person: bool = False
    outcome: Outcome = Outcome.NONE
    action_goes_on: bool = False
    """Whether the next step holds this action, in place of choosing one."""
    level: int = 0
    top_level: int = 0
    """The highest that the curriculum has reached."""


class Session(Settings):
    """One start of one robot's control loop. Its steps are numbered from 0."""

    id: int = Field(ge=0, lt=2**63)
    robot: str = Field(max_length=120)
    observation: dict[Annotated[str, Field(max_length=200)], Size] = Field(min_length=1, max_length=1024)
    action_size: Size
    command_size: Size
    sensors: list[Annotated[str, Field(max_length=60)]] = Field(min_length=1, max_length=64)
    frame: Annotated[list[Size], Field(min_length=3, max_length=3)] | None = None

    @model_validator(mode="after")
    def _within_limits(self) -> "Session":
        if self.observation_size > MAX_VECTOR_SIZE:
            raise ValueError(f"an observation has at most {MAX_VECTOR_SIZE:,} values")
        if self.frame_size > MAX_FRAME_BYTES:
            raise ValueError(f"a frame has at most {MAX_FRAME_BYTES:,} bytes")
        return self

    @classmethod
    def begin(cls, description: Description, id: int, robot: str) -> "Session":
        return cls(
            id=id,
            robot=robot,
            observation=description.observation.parts,
            action_size=description.actions.size,
            command_size=description.actions.command_size,
            sensors=list(description.robot.sensors),
            frame=list(description.images.shape) if description.images else None,
        )

    @property
    def observation_size(self) -> int:
        return sum(self.observation.values())

    @property
    def frame_size(self) -> int:
        return math.prod(self.frame or [0])

    @cached_property
    def _robot_field(self) -> bytes:
        text = self.robot.encode() + b"\0"
        return bytes(2 * self.frame_size % 4) + struct.pack("<I", len(text)) + text + bytes(-len(text) % 4)

    @cached_property
    def _no_extras(self) -> bytes:
        return np.full(self.action_size + 1, np.nan, "<f4").tobytes()

    @cached_property
    def _fields(self) -> list[tuple[str, str, tuple[int, ...]]]:
        # From the widest type down, so that CDR pads only round the string.
        x = (self.observation_size,)
        a = (self.action_size,)
        return [
            ("session", "<u8", ()),
            ("sequence", "<u8", ()),
            ("time_ns", "<i8", ()),
            ("policy_version", "<i8", ()),
            ("command", "<f8", (self.command_size,)),
            ("observation", "<f4", x),
            ("action", "<f4", a),
            ("next_observation", "<f4", x),
            ("extras", "<f4", (self.action_size + 1,)),
            ("sensor_ages", "<f4", (len(self.sensors),)),
            ("reward", "<f4", ()),
            ("duration", "<f4", ()),
            ("periods", "<f4", ()),
            ("episode", "<u4", ()),
            ("terminated", "?", ()),
            ("truncated", "?", ()),
            ("learnable", "?", ()),
            ("by_person", "?", ()),
            ("action_goes_on", "?", ()),
            ("outcome", "u1", ()),
            ("level", "u1", ()),
            ("top_level", "u1", ()),
            ("frame", "u1", (self.frame_size,)),
            ("next_frame", "u1", (self.frame_size,)),
            ("robot", f"V{len(self._robot_field)}", ()),
            ("checksum", "<u4", ()),
        ]

    @cached_property
    def dtype(self) -> "np.dtype[Any]":
        return np.dtype(self._fields)

    def offset_of(self, field: str) -> int:
        assert self.dtype.fields is not None
        return int(self.dtype.fields[field][1])

    def message_definition(self) -> str:
        """The `ros2msg` schema of a stored step, with the observation split into its named arrays."""
        lines = []
        for name, kind, shape in self._fields:
            if name == "frame" and self.frame:
                lines.append("uint8[] compressed_frames")
            if name in ("frame", "next_frame"):
                continue
            plain = _ROS_TYPES.get(kind, "string") + "".join(f"[{size}]" for size in shape)
            lines.append(f"{'rtcontrol_msgs/Observation' if name.endswith('observation') else plain} {name}")
        lines += ["=" * 80, "MSG: rtcontrol_msgs/Observation"]
        lines += [f"float32[{size}] {name}" for name, size in self.observation.items()]
        return "\n".join(lines) + "\n"

    def pack(self, step: Step, sequence: int, epoch_ns: int) -> bytes:
        """`epoch_ns` is the Unix time at which the control loop's clock read 0."""
        body = b"".join(
            (
                _HEAD.pack(self.id, sequence, epoch_ns + round(step.time * 1e9), step.policy_version),
                step.command.tobytes(),
                step.observation.tobytes(),
                step.action.tobytes(),
                step.next_observation.tobytes(),
                self._no_extras if step.extras is None else step.extras.tobytes(),
                struct.pack(f"<{len(step.sensor_ages)}f", *step.sensor_ages),
                _FLAGS.pack(
                    step.reward,
                    step.duration,
                    step.periods,
                    step.episode,
                    step.terminated,
                    step.truncated,
                    step.learnable,
                    step.by_person,
                    step.action_goes_on,
                    step.outcome,
                    step.level,
                    step.top_level,
                ),
                *(frame.tobytes() for frame in (step.frame, step.next_frame) if frame is not None),
                self._robot_field,
            )
        )
        return body + _CHECKSUM.pack(zlib.crc32(body))

    def check(self, record: bytes | memoryview, sequence: int) -> None:
        """Raise unless `record` is this session's step number `sequence`, whole and unaltered."""
        # The CRC-32 of any bytes followed by their own CRC-32 is this constant.
        if len(record) != self.dtype.itemsize or zlib.crc32(record) != 0x2144DF1C:
            raise DamagedStepsError(f"step {sequence} of session {self.id:016x} is damaged")
        session, found = _HEAD.unpack_from(record)[:2]
        if (session, found) != (self.id, sequence):
            raise DamagedStepsError(
                f"expected step {sequence} of session {self.id:016x}, but found step {found} of {session:016x}"
            )

    def unpack(self, data: bytes, first: int) -> Records:
        """Successive steps from number `first`, each checked."""
        size = self.dtype.itemsize
        view = memoryview(data)
        for sequence, start in enumerate(range(0, len(data), size), first):
            self.check(view[start : start + size], sequence)
        return np.frombuffer(data, self.dtype)


def time_ns_of(record: bytes) -> int:
    return int(_HEAD.unpack_from(record)[2])
