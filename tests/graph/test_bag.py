"""Recording the robot's own messages beside a run."""

import io

import numpy as np
import PIL.Image
import pytest
import yaml
from mcap.reader import make_reader
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import String
from support.bags import read_bag
from support.commands import SMALL_LEARNER, logged, wait_until
from support.drivers import Driver
from support.robots import write_root_policy, write_two_joints

RECORD = "--set=bag.record=true"


def only_bag(folder):
    (path,) = folder.glob("run/bags/*.mcap")
    return path


def deploy(start, folder, namespace, *words):
    files = write_root_policy(folder), "--robot", write_two_joints(folder)
    return start("deploy", *files, "--namespace", namespace, "--arm", "--record=run", RECORD, *words)


@pytest.mark.slow
def test_the_bag_has_the_sensors_every_command_and_a_latched_description(start, standin, folder):
    robot = standin()
    with Driver("robot_state_publisher", robot.namespace) as publisher:
        publisher.latch("robot_description", String(data="<robot/>"))
        assert deploy(start, folder, robot.namespace, "--steps=30").finish() == 0
    bag = {name.removeprefix(robot.namespace): one for name, one in read_bag(only_bag(folder)).items()}
    assert set(bag) == {"/joint_states", "/commands", "/robot_description"}
    commands = [message.data.tolist() for _, message in bag["/commands"]]
    wait_until(lambda: len(robot.commands) >= len(commands), "the robot to hear the last command")
    assert commands == [values for _, values in robot.commands]
    assert (len([one for one in commands if any(one)]), commands[-1]) == (30, [0, 0])
    assert bag["/joint_states"][-1][1].position.tolist() == [0.25, -0.5]
    assert bag["/joint_states"][0][0] < logged("run")["time_ns"][15] < bag["/commands"][-1][0]
    assert [message.data for _, message in bag["/robot_description"]] == ["<robot/>"]
    with only_bag(folder).open("rb") as file:
        channels = make_reader(file).get_summary().channels.values()
    qos = {
        one.topic.rpartition("/")[2]: yaml.safe_load(one.metadata["offered_qos_profiles"]) for one in channels
    }
    assert (qos["robot_description"][0]["durability"], qos["commands"]) == (1, None)


@pytest.mark.slow
def test_without_a_run_folder_the_user_is_told_that_there_is_no_bag(start):
    command = start("deploy", "pendulum", "--sim", "--steps=2", RECORD)
    assert (command.finish(), "add --record FOLDER" in command.output) == (0, True)


@pytest.mark.slow
def test_the_bag_is_not_taken_for_a_controller(start, folder):
    robot = Driver("joints")
    joints = JointState(name=["left", "right"], position=[0.25, -0.5], velocity=[0.0, 0.0])
    robot.stream(JointState, "joint_states", 50, lambda: joints)
    with robot:
        command = deploy(start, folder, robot.namespace, "--steps=5")
        wait_until(lambda: robot.node.count_subscribers("commands"), "the bag to subscribe")
        heard = robot.node.count_subscribers("commands")
        for _ in range(10):  # for longer than discovery takes
            answer = robot.call("arm")
            assert not answer.success
        assert (heard, "nothing subscribes" in answer.message) == (1, True), command.output


@pytest.mark.slow
def test_a_simulated_run_keeps_its_resets_under_plain_names(start, folder):
    words = "--steps=40", "--set=episode_seconds=0.2", "--set=safety.stale_after_ms=500", "--out=run"
    assert start("train", "pendulum", *words, RECORD, *SMALL_LEARNER).finish() == 0
    bag = read_bag(only_bag(folder))
    steps = logged("run")
    assert "/joint_states" in bag and len(bag) == 2
    (commands,) = [messages for name, messages in bag.items() if name != "/joint_states"]
    times = np.array([time for time, _ in commands])
    # Each episode's end sends a stop, which is no step.
    for last in np.flatnonzero(steps["truncated"][:-1]):
        between = (steps["time_ns"][last] < times) & (times < steps["time_ns"][last + 1])
        assert [0] in [commands[index][1].data.tolist() for index in np.flatnonzero(between)]
    assert steps["truncated"][:-1].any()


@pytest.mark.slow
def test_a_large_image_is_kept_exactly_or_as_a_jpeg_and_depth_always_exactly(start, standin, folder):
    robot = standin()
    colour = np.tile(np.uint8([200, 100, 30]), 640 * 480).tobytes()
    front = Image(width=640, height=480, step=3 * 640, encoding="bgr8", data=colour)
    depth = Image(width=640, height=480, step=2 * 640, encoding="16UC1", data=colour[: 2 * 640 * 480])
    cameras = Driver("cameras", robot.namespace)
    cameras.stream(Image, "front", 10, lambda: front, qos=5)
    cameras.stream(Image, "depth", 10, lambda: depth, qos=5)
    with cameras:
        more = "--set=bag.other_topics=[front, depth]", "--set=bag.jpeg_quality=80"
        assert deploy(start, folder, robot.namespace, "--steps=100", *more).finish() == 0
    bag = read_bag(only_bag(folder))
    assert bag[f"{robot.namespace}/depth"][-1][1].data.tobytes() == bytes(depth.data)
    jpeg = PIL.Image.open(io.BytesIO(bag[f"{robot.namespace}/front/compressed"][-1][1].data))
    assert (jpeg.size, jpeg.getpixel((9, 9))) == ((640, 480), pytest.approx((30, 100, 200), abs=3))
    assert f"{robot.namespace}/front" not in bag
