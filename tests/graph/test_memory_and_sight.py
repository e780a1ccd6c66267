"""Curricula, the rover and cameras, through the real-time graph."""

import io

import numpy as np
import pytest
from PIL import Image as Pillow
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from support.commands import SMALL_LEARNER, logged, summary, wait_until
from support.robots import assert_levels_reached_the_simulator, write_staircase, write_two_joints

pytestmark = pytest.mark.slow


def test_the_level_reaches_the_simulator_and_history_sac_resumes_at_it(start, folder):
    words = ("train", write_staircase(folder), "--algo", "history-sac", "--out", "run", *SMALL_LEARNER)
    assert start(*words, "--steps", 60).finish() == 0
    assert start(*words, "--steps", 120, "--resume").finish() == 0
    steps = logged("run")
    assert_levels_reached_the_simulator(steps)
    assert set(steps["top_level"][59:]) == {2} and summary("run")["updates"] > 0


def test_the_shipped_rover_reaches_goals_in_real_time(start):
    assert start("deploy", "rover", "--sim", "--steps", 150, "--record", "run").finish() == 0
    steps = logged("run")
    assert (steps["outcome"] == 1).sum() >= 1 and {0, 1} <= set(steps["level"])


def test_the_graph_and_lockstep_see_the_same_images(rtcontrol, start):
    words = ("train", "support.environments:ChaseByCamera-v0", "--steps", 30, "--set=rate_hz=10")
    words += ("--set=algo.warmup=0", "--set=algo.updates_per_step=1e-9", "--set=safety.stale_after_ms=2000")
    assert start(*words, "--out", "graph").finish() == 0
    assert rtcontrol(*words, "--out", "lockstep", "--lockstep").status == 0
    for field in ("frame", "action", "reward", "next_frame"):
        assert logged("graph")[field].tolist() == logged("lockstep")[field].tolist(), field


def test_pendulum_pixels_trains_and_deploys(start, needs_opengl):
    changes = ("--set=safety.stale_after_ms=500", "--set=sensors.camera.type=CompressedImage")
    assert (
        start("train", "pendulum-pixels", "--steps", 200, "--out", "run", *changes, *SMALL_LEARNER).finish()
        == 0
    )
    assert summary("run")["received"] == 200 and summary("run")["updates"] > 0
    assert len(np.unique(logged("run")["policy_version"])) >= 3
    assert start("deploy", "run", "--sim", "--steps", 20).finish() == 0


def test_real_cameras_are_read_beside_joints_and_a_bad_image_stops_the_robot(start, standin, folder):
    robot, file = standin(), io.BytesIO()
    rows = np.full((240, 320 * 3 + 8), 99, np.uint8)
    rows[:, : 320 * 3] = np.tile([10, 20, 30], 320)
    padded = Image(height=240, width=320, step=rows.shape[1], encoding="bgr8", data=rows.tobytes())
    Pillow.new("L", (640, 480), 200).save(file, "JPEG")
    for topic, message in (
        ("front", padded),
        ("wrist", CompressedImage(format="jpeg", data=file.getvalue())),
    ):
        publisher = robot.node.create_publisher(type(message), topic, qos_profile_sensor_data)
        robot.node.create_timer(
            1 / 15, lambda publisher=publisher, message=message: publisher.publish(message)
        )
    changes = {
        "sensors.front": {"topic": "front", "type": "Image", "rate_hz": 15},
        "sensors.wrist": {"topic": "wrist", "type": "CompressedImage", "rate_hz": 15},
        "observation": [
            {"from": "joints.position"},
            {"from": "front.image", "crop": [40, 0, 280, 240], "resize": [24, 24]},
            {"from": "wrist.image", "resize": [24, 24], "as": "gray"},
        ],
    }
    words = ("--no-sim", "--arm", "--namespace", robot.namespace, "--out", "run", *SMALL_LEARNER)
    command = start("train", write_two_joints(folder, changes), *words)
    wait_until(lambda: summary("run").get("updates"), "updates")
    padded.encoding = "8UC2"
    command.wait_for("unknown encoding '8UC2'")
    command.wait_for("stopped: sensor 'front'")
    wait_until(lambda: robot.last_command == [0, 0], "the stop")
    command.child("camera").kill()
    assert command.finish() == 1 and "the camera process was killed" in command.output
    assert (logged("run")["frame"].reshape(-1, 4, 24 * 24) == np.array([30, 20, 10, 200])[:, None]).all()
