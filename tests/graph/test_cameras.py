"""Raw camera streams of a real size, through the real-time graph."""

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from support.commands import SMALL_LEARNER, logged
from support.drivers import Driver
from support.robots import write_two_joints

pytestmark = pytest.mark.slow


def plain(width, height, encoding, pixel):
    data = np.tile(pixel, width * height).tobytes()
    return Image(width=width, height=height, step=len(data) // height, encoding=encoding, data=data)


def test_two_raw_streams_stay_fresh_beside_a_best_effort_one(start, standin, folder):
    robot = standin()
    front = plain(640, 480, "rgb8", np.uint8([10, 20, 30]))
    wrist = plain(640, 480, "bgr8", np.uint8([60, 50, 40]))
    depth = plain(64, 48, "16UC1", np.uint16([700]))
    cameras = Driver("cameras", robot.namespace)
    cameras.stream(Image, "front", 30, lambda: front, qos=5)
    cameras.stream(Image, "wrist", 30, lambda: wrist, qos=5)
    cameras.stream(Image, "depth", 30, lambda: depth, qos=qos_profile_sensor_data)
    changes = {
        f"sensors.{name}": {"topic": name, "type": "Image", "rate_hz": 30}
        for name in ("front", "wrist", "depth")
    }
    changes["observation"] = [
        {"from": "joints.position"},
        {"from": "front.image", "resize": [24, 24]},
        {"from": "wrist.image", "resize": [24, 24]},
        {"from": "depth.image", "resize": [24, 24], "as": "gray", "value_range": [0, 2.55]},
    ]
    words = (write_two_joints(folder, changes), "--namespace", robot.namespace)
    with cameras:
        doctor = start("doctor", *words)
        assert doctor.finish() == 0
        assert all(f"Hz on {robot.namespace}/{name}" in doctor.output for name in ("front", "wrist", "depth"))
        assert "best-effort" not in doctor.output
        train = start("train", *words, "--no-sim", "--arm", "--steps", 200, "--out", "run", *SMALL_LEARNER)
        assert train.finish() == 0
    assert "stopped: sensor" not in train.output
    frames = logged("run")["frame"].reshape(200, 7, -1)
    assert (frames == np.array([10, 20, 30, 40, 50, 60, 70])[:, None]).all()


def test_doctor_tells_why_large_best_effort_frames_get_lost(start, standin, folder):
    robot = standin()
    front = plain(640, 480, "rgb8", np.uint8([10, 20, 30]))
    camera = Driver("camera", robot.namespace)
    camera.stream(Image, "front", 30, lambda: front, qos=qos_profile_sensor_data)
    changes = {
        "sensors.front": {"topic": "front", "type": "Image", "rate_hz": 30},
        "observation": [{"from": "front.image", "resize": [24, 24]}],
    }
    with camera:
        doctor = start("doctor", write_two_joints(folder, changes), "--namespace", robot.namespace)
        doctor.finish()
    assert "frames of 921,600 bytes are sent best-effort" in doctor.output
