"""Bag files: their definitions of types, their end on a full disk, and their repair."""

import errno
import os
import shutil
from types import SimpleNamespace

import pytest
from rclpy.serialization import serialize_message
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from std_msgs.msg import String
from support.bags import read_bag
from support.robots import two_joints

from rtcontrol.config.field_paths import message_class
from rtcontrol.ros.bag_node import Bag
from rtcontrol.ros.message_definitions import definition, type_name
from rtcontrol.runs.bag_file import BagWriter, Topic
from rtcontrol.runs.folder import RunFolder, RunSettings

WORDS = Topic("/words", type_name(String), definition(String), is_latched=False)


def entry(number):
    return WORDS, number, serialize_message(String(data=str(number)))


def numbers_in(path):
    return [int(message.data) for _, message in read_bag(path)["/words"]]


@pytest.mark.parametrize(
    "name",
    [
        "sensor_msgs/JointState",
        "sensor_msgs/Image",
        "nav_msgs/Odometry",
        "trajectory_msgs/JointTrajectory",
        "diagnostic_msgs/DiagnosticArray",
        "rcl_interfaces/ParameterDescriptor",
    ],
)
def test_a_definition_has_the_fields_of_the_standard_one(name):
    kind = message_class(name)
    standard = get_typestore(Stores.ROS2_JAZZY).fielddefs
    ours = get_types_from_msg(definition(kind), type_name(kind))
    assert type_name(kind) in ours
    assert {name: fields for name, (_, fields) in ours.items()} == {name: standard[name][1] for name in ours}


@pytest.fixture
def bag(folder):
    """Of a run, with 30 messages in three chunks."""
    run = RunFolder(folder / "run")
    run.save(two_joints(), RunSettings())
    run.unlock()
    writer = BagWriter(run.bag_file(7))
    for number in range(30):
        writer.add(*entry(number))
        if number % 10 == 9:
            writer.flush()
    writer.close()
    return run.bag_file(7)


def test_repair_finishes_a_killed_bag_and_keeps_the_original(rtcontrol, bag):
    assert "no log file that needs repair" in rtcontrol("repair", "run").out
    whole = bag.read_bytes()
    third_chunk = whole.index(b"zstd", whole.index(b"zstd", whole.index(b"zstd") + 1) + 1)
    bag.write_bytes(whole[: third_chunk + 30])
    assert "wrote 20 messages" in rtcontrol("repair", "run").out
    assert numbers_in(bag) == list(range(20))
    assert bag.with_suffix(".cut").read_bytes() == whole[: third_chunk + 30]
    assert "no log file that needs repair" in rtcontrol("repair", "run").out


def test_damage_costs_one_chunk_though_that_named_the_topics(rtcontrol, bag):
    data = bytearray(bag.read_bytes())
    data[data.index(b"zstd") + 60] ^= 0xFF
    bag.write_bytes(data)
    assert "1 of its chunks" in rtcontrol("repair", "run").err
    assert numbers_in(bag) == list(range(10, 30))
    assert bag.with_suffix(".damaged").read_bytes() == data


def test_the_bag_ends_whole_when_the_disk_runs_short(folder, monkeypatch):
    notices = []
    bag = Bag(folder / "bag.mcap", notices.append)
    for second, free in enumerate([2**31, 2**29, 2**31]):
        monkeypatch.setattr(shutil, "disk_usage", lambda path, free=free: SimpleNamespace(free=free))
        bag.write([entry(second)], second)
    assert numbers_in(folder / "bag.mcap") == [0, 1]
    assert len(notices) == 1 and "to the run's steps" in notices[0]


def test_a_failing_disk_ends_the_bag_and_not_the_run(folder, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    notices = []
    bag = Bag(folder / "bag.mcap", notices.append)
    monkeypatch.setattr(os, "fsync", fail)
    for second in range(3):
        bag.write([entry(second)], second)
    bag.close()
    assert len(notices) == 1 and "Input/output error" in notices[0]
