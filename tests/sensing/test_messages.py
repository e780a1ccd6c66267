"""Messages by their field paths, against rclpy's own classes."""

import math

import numpy as np
import pytest
from support.robots import two_joints

from rtcontrol.config.message_check import check_messages
from rtcontrol.errors import UserError
from rtcontrol.launcher.graph import resolved
from rtcontrol.sensing.readings import Readings

sensor_msgs, std_msgs = pytest.importorskip("sensor_msgs.msg"), pytest.importorskip("std_msgs.msg")


def test_any_numeric_field_is_read_and_a_short_array_is_absent():
    fields = {"volts": "voltage", "cells": "cell_voltage[1:3]", "flags": ["present", "power_supply_status"]}
    description = two_joints(
        {"sensors.battery": {"topic": "b", "type": "sensor_msgs/msg/BatteryState", "fields": fields}}
    )
    check_messages(description)
    readings = Readings(description.robot, description.layout)
    readings.receive(
        "battery",
        sensor_msgs.BatteryState(voltage=24.5, cell_voltage=[4.0, 3.5], present=True, power_supply_status=2),
        0,
    )
    np.testing.assert_array_equal(
        readings.values[description.layout.sensors["battery"]], [24.5, 3.5, math.nan, 1, 2]
    )


def test_whole_numbers_are_rounded_and_constants_stay():
    changes = {
        "action.type": "sensor_msgs/Joy",
        "action.fields": ["buttons[2]", "axes[0]"],
        "action.constants": {"buttons[0:2]": [7, 8]},
    }
    (channel,), message = two_joints(changes).actions.channels, sensor_msgs.Joy()
    channel.filler(message)([1.6, -0.5])
    assert (list(message.buttons), list(message.axes), channel.read(message)) == (
        [7, 8, 2],
        [-0.5],
        [2, -0.5],
    )


def test_a_known_type_means_the_same_by_its_full_name():
    robot = two_joints(
        {"sensors.joints.type": "sensor_msgs/msg/JointState", "action.type": "sensor_msgs/JointState"}
    ).robot
    assert (robot.sensors["joints"].type, robot.action.type) == ("JointState", "JointState")


def imu(fields):
    return {"sensors.extra": {"topic": "extra", "type": "sensor_msgs/Imu", "fields": {"value": fields}}}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (imu("orientation.q"), "in orientation, unknown field 'q'. Valid choices: w, x, y, z"),
        (imu("orientation"), "not one value"),
        (imu("orientation_covariance"), r"name orientation_covariance\[0:3\]"),
        (imu("orientation_covariance[9]"), "has only 9 values"),
        (imu("orientation[0]"), "is no array"),
        (imu("header.frame_id"), "is a string"),
        (imu("__class__.mro"), "not a field path"),
        (imu("a[0:99999]"), "over 4,096"),
        (imu("a[0:4000].b[0:4000]"), "over 4,096"),
        (
            {"sensors.joints.type": "vendor_msgs/State", "sensors.joints.joints": ["left", "right"]},
            "needs a value for each of the 2",
        ),
        ({"sensors.extra": {"topic": "extra", "type": "vendor_msgs/State"}}, "vendor_msgs is not installed"),
        ({"sensors.extra": {"topic": "extra", "type": "std_msgs/Float46"}}, "Did you mean 'Float64'"),
        ({"action.type": "std_msgs/Float32MultiArray"}, "needs a path for each of the 2 joints"),
        (
            {"action.type": "std_msgs/UInt8MultiArray", "action.fields": "data[0:2]"},
            "uint8, which cannot hold -2",
        ),
        (
            {
                "action.type": "std_msgs/Int8MultiArray",
                "action.fields": "data[0:2]",
                "action.constants": {"data[1]": 3},
            },
            "two values",
        ),
        ({"action.type": "JointTrajectory"}, "needs `position`"),
        ({"action.relative": True}, "needs `interface: position`"),
        ({"action.relative": True, "action.interface": "position"}, "needs `scale`"),
        ({"reset.home": {"pose": {"left": 0}}}, "'left' cannot be moved"),
        ({"reset.home": {"pose": 3}, "action.interface": "position"}, "outside the command range"),
        (
            {
                "reset.home": {"pose": 1},
                "action.interface": "velocity",
                "safety.soft.position": {"left": [-0.5, 0.5]},
            },
            "outside the safety limits",
        ),
        (
            {
                "action.relative": True,
                "action.interface": "position",
                "action.scale": 0.1,
                "operator.override_topic": "poses",
            },
            "displacements",
        ),
        ({"safety.max_following_error": 0.1}, "needs position-controlled joints"),
    ],
)
def test_mistakes_are_named(changes, words):
    with pytest.raises(UserError, match=words):
        check_messages(two_joints(changes))


def test_names_resolve_as_in_ros():
    remap = {
        "/left/joint_states": "overruled",
        "joint_states": "/all/joints",
        "/left/imu": "filtered/imu",
        "/all/joints": "never",
    }
    found = [
        resolved(name, "/left", remap)
        for name in ("joint_states", "/left/joint_states", "imu", "/imu", "scan")
    ]
    assert found == ["/all/joints", "/all/joints", "/left/filtered/imu", "/imu", "/left/scan"]
