import struct
import zlib

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.damage import damaged
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of
from rtcontrol.control.step import DamagedStepsError
from rtcontrol.link import wire
from rtcontrol.policies.update import PolicyUpdate

SESSION, CONTRACT = session_of(two_joints()), contract_of(two_joints())
RECORDS = make_records(SESSION, 6)
UPDATE = PolicyUpdate(3, CONTRACT, b"graph", {"w": np.eye(2, 3, dtype="f").T, "b": np.ones(1, "f")}, 5)
FRAMES = [
    wire.encode(wire.Hello(robot="a", instance=1, contract=CONTRACT, policy_version=0)),
    wire.encode(wire.Open(session=SESSION)),
    wire.encode(wire.Steps(session=SESSION.id, first=0), *RECORDS),
    wire.encode(wire.Ack(session=1, next=2)),
    wire.encode_update(UPDATE, with_graph=True),
]


def framed(header, payload=b""):
    """A frame with a right checksum, built from the manual's description."""
    body = header + bytes(-len(header) % 16) + payload
    length = struct.pack("<I", len(header))
    return b"RTCL" + struct.pack("<I", 1) + length + struct.pack("<I", zlib.crc32(length + body)) + body


def test_a_frame_is_as_the_manual_says():
    assert framed(msgpack.packb(["Ack", {"session": 1, "next": 2}])) == FRAMES[3]


def test_weights_come_back_whole():
    update = wire.decode_update(*wire.decode(FRAMES[-1]))
    assert (update.version, update.contract, update.graph, update.random_hold_steps) == (
        3,
        CONTRACT,
        b"graph",
        5,
    )
    assert {name: array.tolist() for name, array in update.weights.items()} == {
        "w": [[1, 0], [0, 1], [0, 0]],
        "b": [1],
    }


@settings(max_examples=1000)
@given(st.data())
def test_a_damaged_frame_is_an_error_or_the_same_message(data):
    frame = data.draw(st.sampled_from(FRAMES))
    try:
        decoded = wire.decode(data.draw(damaged(frame)))
    except wire.WireError:
        return
    assert decoded == wire.decode(frame)


PLAIN = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=4)
    | st.binary(max_size=4)
)
KEYS = st.sampled_from(
    ["session", "first", "next", "id", "shapes", "version", "contract", "random_hold_steps"]
)
VALUES = st.recursive(
    PLAIN, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8
)


@settings(max_examples=500)
@given(
    st.binary()
    | st.tuples(st.sampled_from(["Open", "Steps", "Weights", "Bye", "x"]) | VALUES, VALUES).map(msgpack.packb)
)
def test_any_header_with_a_right_checksum_is_an_error_or_a_valid_message(header):
    try:
        message, _ = wire.decode(framed(header))
    except wire.WireError:
        return
    assert wire.decode(wire.encode(message))[0] == message


@settings(max_examples=500)
@given(damaged(b"".join(RECORDS)) | st.lists(st.sampled_from(RECORDS), max_size=8).map(b"".join))
def test_damaged_reordered_or_repeated_steps_are_never_taken_for_others(data):
    try:
        steps = SESSION.unpack(data, 0)
    except DamagedStepsError:
        return
    assert steps.tobytes() == b"".join(RECORDS[: len(steps)])


def test_shapes_past_the_limits_are_refused():
    huge = SESSION.model_dump() | {"observation": {"a": 60_000, "b": 60_000}}
    with pytest.raises(wire.WireError, match="at most 65,536"):
        wire.decode(framed(msgpack.packb(["Open", {"session": huge}])))
    with pytest.raises(wire.WireError, match="past the end"):
        wire.decode_update(
            wire.Weights(version=1, contract={}, shapes={"w": [2**25] * 8}, random_hold_steps=0), b""
        )
