"""Readings from bytes and commands as bytes, against what rclpy itself makes of the same messages."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped, WrenchStamped
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import BatteryState, Imu, JointState
from support.robots import two_joints

from rtcontrol.config.field_paths import Slot
from rtcontrol.ros.cdr import fields_of
from rtcontrol.ros.clock import Clock
from rtcontrol.ros.command_publisher import CommandMessage
from rtcontrol.ros.raw_reader import RawReader
from rtcontrol.sensing.readings import Readings


class Sensor:
    def __init__(self, name="joints", changes=None):
        description = two_joints(changes)
        self._name, self._readings = name, Readings(description.robot, description.layout)
        self.reader = RawReader(description.robot.sensors[name].kind, description.layout.joints[name])

    def ordinary(self, message):
        return self._readings.read(
            self._name, deserialize_message(serialize_message(message), type(message)), 0
        )

    def learn(self, message):
        self.reader.learn(serialize_message(message), message, self.ordinary(message))

    def raw(self, message):
        return self.reader.read(serialize_message(message))


def randomized(message, seed):
    random = np.random.default_rng(seed)
    for field in fields_of(message):
        if field.leaf and "covariance" not in str(field.leaf):
            Slot(message, field.leaf).set(random.uniform(0, 9))
    return message


@pytest.mark.parametrize("frame", ["", "a", "base_link"])
@pytest.mark.parametrize("kind", [Imu, Odometry, PoseStamped, WrenchStamped, Twist, TwistStamped])
def test_bytes_give_the_reading_that_the_message_gives(kind, frame):
    sensor, message = Sensor("other", {"sensors.other": {"topic": "other", "type": kind.__name__}}), kind()
    if hasattr(message, "header"):
        message.header.frame_id = frame
    assert sensor.raw(message) is None
    sensor.learn(randomized(message, 0))
    assert list(sensor.raw(randomized(message, 1))) == list(sensor.ordinary(message))


def test_any_message_is_read_by_its_field_paths():
    fields = {"power": ["voltage", "present", "power_supply_health", "cell_voltage[0:3]"]}
    changes = {"sensors.cells": {"topic": "cells", "type": "sensor_msgs/BatteryState", "fields": fields}}
    sensor, message = Sensor("cells", changes), BatteryState(cell_voltage=[0.0, 0.0], location="rear")
    sensor.learn(message)
    reading = sensor.raw(randomized(message, 0))
    np.testing.assert_array_equal(reading, sensor.ordinary(message))
    assert math.isnan(reading[-1]) and reading[0] > 0


def test_joints_are_found_by_name_and_another_layout_is_never_mistaken_for_a_known_one():
    def state(*names, **fields):
        return JointState(name=list(names), position=[float(len(name)) for name in names], **fields)

    sensor = Sensor()
    sensor.learn(state("extra_1", "right", "left"))
    np.testing.assert_array_equal(sensor.raw(state("extra_1", "right", "left")), [4, 5, *[math.nan] * 4])
    for other in state("right", "extra_1", "left"), state("extra_1", "rigHt", "left"), state("left"):
        assert sensor.raw(other) is None
    with_speeds, with_efforts = (
        state("left", "right", **{key: [1.0, 2.0]}) for key in ("velocity", "effort")
    )
    sensor.learn(with_speeds)
    assert sensor.raw(with_efforts) is None and sensor.raw(with_speeds)[:4] == (4, 5, 1, 2)


def test_a_message_with_only_some_of_the_joints_stays_on_the_ordinary_way():
    sensor, left, right = Sensor(), *(JointState(name=[name], position=[1.0]) for name in ("left", "right"))
    sensor.ordinary(left)
    sensor.learn(right)
    assert sensor.raw(right) is None


def test_an_imu_that_withdraws_its_orientation_is_noticed():
    sensor, message = Sensor("imu", {"sensors.imu": {"topic": "imu", "type": "Imu"}}), Imu()
    sensor.learn(message)
    message.orientation_covariance[0] = -1
    assert sensor.raw(message) is None
    sensor.learn(message)
    assert np.isnan(sensor.raw(message)[:4]).all()


def test_a_layout_that_gives_another_reading_is_not_kept():
    sensor, message = Sensor(), JointState(name=["left", "right"], position=[1.0, 2.0])
    sensor.reader.learn(serialize_message(message), message, [2.0] * 6)
    assert sensor.raw(message) is None


class FixedClock(Clock):
    def stamp_ns(self):
        return 7_000_000_009


@pytest.mark.parametrize(
    "action",
    [
        {},
        {"type": "JointState"},
        {"type": "JointTrajectory", "interface": "position"},
        {"type": "TwistStamped", "interface": "velocity", "joints": ["angular.z", "linear.x"]},
        {"type": "sensor_msgs/BatteryState", "fields": ["voltage", "cell_voltage[1]"]},
        {"type": "sensor_msgs/Temperature", "fields": ["variance", "temperature"]},
    ],
    ids=lambda action: action.get("type"),
)
def test_a_commands_bytes_are_the_message_that_rclpy_would_send(action):
    changes = {f"action.{key}": value for key, value in action.items()}
    (channel,) = two_joints(changes | {"sensors.joints.joints": ["left", "right"]}).actions.channels
    command = CommandMessage(channel, FixedClock())
    expected = type(command.message)()
    fill = channel.filler(expected)
    if hasattr(expected, "header") and channel.wants_stamp:
        expected.header.stamp.sec, expected.header.stamp.nanosec = 7, 9
    for values in [1.5, -0.25], [0.0, 2.0]:
        fill(values)
        assert deserialize_message(command.serialized(values), type(expected)) == expected
