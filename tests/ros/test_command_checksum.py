"""Unitree's checksum. The expected values are those that the packing and the bit loop of their Python SDK give."""

import struct
from pathlib import Path

import pytest
from rclpy.serialization import deserialize_message, serialize_message
from support import interfaces, unitree

from rtcontrol.actions.unitree import unitree_crc
from rtcontrol.catalog import find_robot
from rtcontrol.config.field_paths import Slot, message_class
from rtcontrol.errors import UserError
from rtcontrol.ros.cdr import fields_of
from rtcontrol.ros.command_checksum import UnitreeChecksum

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_crc_takes_each_word_from_its_highest_bit():
    assert unitree_crc(struct.pack("<I", 0x12345678)) == 0xDF8A8A2B


@pytest.mark.slow
@pytest.mark.parametrize(("package", "expected"), [("unitree_go", 0x1B73E381), ("unitree_hg", 0x1B97D35D)])
def test_every_field_counts_as_in_the_sdk(monkeypatch, package, expected):
    interfaces.install(monkeypatch, f"unitree/{package}")
    message = message_class(f"{package}/LowCmd")()
    for number, field in enumerate(fields_of(message)):
        Slot(message, field.leaf).set(number / 8 if field.code == "f" else number % 251)
    data = bytearray(serialize_message(message))
    UnitreeChecksum(f"{package}/LowCmd", message).fill(data)
    message.crc = expected
    assert deserialize_message(bytes(data), type(message)) == message
    assert unitree.checksum(package, message) == expected


def test_an_installed_message_with_other_fields_is_refused():
    with pytest.raises(UserError, match="other fields than Unitree's SDK"):
        UnitreeChecksum("unitree_go/LowCmd", message_class("sensor_msgs/Imu")())


@pytest.mark.parametrize(
    ("robot", "changes", "error"),
    [
        ("pendulum", {"action.checksum": "unitree"}, "action.checksum: it is for unitree_go/LowCmd and"),
        (EXAMPLES / "unitree_go2.yaml", {"action.checksum": "crc32"}, "unitree"),
        (EXAMPLES / "unitree_g1.yaml", {"action.constants.crc": 1}, "crc is given two values"),
    ],
)
def test_a_checksum_that_cannot_be_filled_in_is_refused(robot, changes, error):
    with pytest.raises(UserError, match=error):
        find_robot(str(robot), changes)
