"""Steps from ROS 2 bags."""

import io
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from rosbags.typesys import get_types_from_msg
from support.bags import read_bag
from support.bench import Bench
from support.datasets import read, write_run
from support.recordings import START_NS, STORE, array, header, joints, message, write_bag
from support.robots import make_records, session_of, two_joints, write_two_joints

from rtcontrol.catalog import find_robot
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError
from rtcontrol.lockstep import Lockstep
from rtcontrol.policies.runtime import NoPolicy
from rtcontrol.runs.bag_file import BagWriter, Topic
from rtcontrol.runs.datasets import playback
from rtcontrol.tasks.task import State

SHARED_BAG = Path(__file__).parents[3] / "shared" / "bag"
POSITION = {"action.interface": "position"}


@pytest.fixture(autouse=True)
def small_blocks(folder, monkeypatch):
    monkeypatch.setattr(playback, "BLOCK_BYTES", 1000)


def drive(ticks=range(21), namespace="", every=1):
    """At tick t the left joint is at t/100, and is then told t/50. It reports `every` times a tick."""
    entries = []
    for tick in ticks:
        for part in np.arange(every) / every:
            entries.append(
                ((tick + part) / 50, f"{namespace}/joint_states", joints([(tick + part) / 100, 0]))
            )
        entries.append((tick / 50 - 0.001, f"{namespace}/commands", array([tick / 50, 0])))
    return sorted(entries, key=lambda entry: entry[0])


def bag(entries, name="bag", **options):
    return write_bag(Path(name), sorted(entries, key=lambda entry: entry[0]), **options)


def assert_is_the_drive(steps):
    ticks = np.arange(20)
    np.testing.assert_allclose(steps["observation"][:, 0], ticks / 100, atol=1e-6)
    np.testing.assert_allclose(steps["next_observation"][:, 0], (ticks + 1) / 100, atol=1e-6)
    np.testing.assert_allclose(steps["action"][:, 0], ticks / 100, atol=1e-6)
    assert steps["learnable"].all() and np.flatnonzero(steps["truncated"]).tolist() == [19]


@pytest.mark.parametrize(
    ("storage", "compression", "file"),
    [
        ("MCAP", "NONE", ""),
        ("MCAP", "NONE", "metadata.yaml"),
        ("MCAP", "STORAGE", "bag.mcap"),
        ("MCAP", "FILE", ""),
        ("MCAP", "FILE", "bag.mcap.zstd"),
        ("SQLITE3", "NONE", "bag.db3"),
        ("SQLITE3", "MESSAGE", ""),
        ("SQLITE3", "FILE", "bag.db3.zstd"),
    ],
)
def test_every_storage_gives_the_same_steps(storage, compression, file):
    assert_is_the_drive(read(bag(drive(), storage=storage, compression=compression) / file, two_joints()))


@pytest.mark.parametrize("tick", ["sensor", "timer"])
def test_a_faster_sensor_is_sampled_at_the_robots_rate(tick):
    steps = read(bag(drive(every=10)), two_joints({"sensors.joints.rate_hz": 500, "tick": tick}))
    np.testing.assert_allclose(steps["observation"][:20, 0], np.arange(20) / 100, atol=0.0011)
    np.testing.assert_allclose(steps["action"][:20, 0], np.arange(20) / 100, atol=1e-6)


def test_split_files_without_their_metadata_are_one_recording(folder):
    (folder / "split").mkdir()
    for number, ticks in ((2, range(8)), (9, range(8, 15)), (10, range(15, 21))):
        shutil.copy(bag(drive(ticks), f"b{number}") / f"b{number}.mcap", f"split/drive_{number}.mcap")
    (folder / "split" / "._drive_2.mcap").write_bytes(b"from macOS")
    assert_is_the_drive(read("split", two_joints()))


def without_definitions(path):
    """As Humble writes it."""
    with sqlite3.connect(path / "bag.db3") as database:
        database.execute("DELETE FROM message_definitions")
    database.close()
    return path


def test_standard_types_need_no_definitions_in_the_bag():
    assert_is_the_drive(read(without_definitions(bag(drive(), storage="SQLITE3")), two_joints()))


def test_a_vendors_type_is_read_by_the_bags_own_definition():
    STORE.register(get_types_from_msg("float32[2] angles", "vendor/msg/Legs"))
    legs = message("vendor/Legs", angles=np.array([0.25, 0.5], np.float32))
    path = bag(drive() + [(tick / 50 - 0.002, "/legs", legs) for tick in range(21)], storage="SQLITE3")
    sensor = {"topic": "legs", "type": "vendor/Legs", "fields": {"angles": "angles[0:2]"}}
    changes = {"sensors.legs": sensor, "observation": [{"from": "legs.angles"}]}
    assert read(path, two_joints(changes))["observation"].tolist() == [[0.25, 0.5]] * 20
    with pytest.raises(UserError, match=r"message 0 of /legs .*sensors\.legs\.fields do not fit"):
        read(path, two_joints(changes | {"sensors.legs.fields": {"angles": "angle[0:2]"}}))
    with pytest.raises(UserError, match=r"definition of vendor/msg/Legs.*ros2 bag convert"):
        read(without_definitions(path), two_joints(changes))


def test_a_namespace_is_found_and_two_are_refused():
    assert_is_the_drive(read(bag(drive(namespace="/lab/arm")), two_joints()))
    both = bag(drive(namespace="/one") + drive(range(5), "/two"), "both")
    with pytest.raises(UserError, match=r"each of /one, /two.*remap"):
        read(both, two_joints())
    remap = {"joint_states": "/one/joint_states", "commands": "/one/commands"}
    assert_is_the_drive(read(both, two_joints({"remap": remap})))


@pytest.mark.parametrize("silent", [("/joint_states", "/commands"), ("/joint_states",), ("/commands",)])
def test_a_gap_splits_the_episode(silent):
    entries = [one for one in drive(range(80)) if not (0.41 < one[0] < 1.19 and one[1] in silent)]
    notices = []
    steps = read(bag(entries), two_joints({"dataset.command_gap_seconds": 0.1}), notices)
    assert steps["truncated"].sum() == len(set(steps["episode"])) == 2
    np.testing.assert_allclose((steps["next_observation"] - steps["observation"])[:, 0], 0.01, atol=1e-6)
    assert not ((steps["observation"][:, 0] > 0.25) & (steps["observation"][:, 0] < 0.59)).any()
    assert "episodes cut short: 1" in notices[0]


def test_the_step_across_a_lost_reading_is_not_learned_from():
    notices = []
    steps = read(bag(drive([*range(10), *range(11, 21)])), two_joints(), notices)
    assert np.flatnonzero(~steps["learnable"]).tolist() == [9] and "1 of 19 steps" in notices[0]


def test_the_task_rewards_and_a_robot_that_stays_at_its_goal_succeeds_once(folder):
    (folder / "task.py").write_text(
        "import rtcontrol\nclass Far(rtcontrol.Task):\n"
        "    def reward(self, before, command, after): return after['joints.position'][0] + command[0]\n"
        "    def succeeded(self, after): return after['joints.position'][0] > 0.125\n"
        "    def terminated(self, before, command, after): return self.succeeded(after)\n"
    )
    steps = read(bag(drive()), two_joints({"task": "task.py:Far", "episode_seconds": 0.16}))
    ticks = np.array([*range(8), *range(9, 13)])
    np.testing.assert_allclose(steps["reward"], (ticks + 1) / 100 + ticks / 50, atol=1e-6)
    assert np.flatnonzero(steps["truncated"]).tolist() == [7]
    assert steps["terminated"][-1] and steps["outcome"][-1] == Outcome.SUCCESS


class Wandering(Bench):
    def act(self, observation):
        self.actions += 1
        return np.array([np.sin(self.actions), 0.25], np.float32)


PREVIOUS = {"from": "previous_action", "scale": 3, "clip": 2, "history": {"length": 3}}


@pytest.mark.parametrize(
    "changes",
    [
        {"delay": 1},
        {"delay": 3, "observation": [{"from": "joints.position"}, PREVIOUS]},
        {"delay": 1, "latency_ms": [0, 30], "action.smoothing_seconds": 0.05},
        {"delay": 0, "action.smoothing_seconds": 0.05} | POSITION,
        {"delay": 1, "action.relative": True, "action.scale": 0.02} | POSITION,
        {"delay": 1, "action.relative": True, "action.scale": 0.02, "action.relative_to": "pose"} | POSITION,
        {"delay": 0, "action.relative": True, "action.scale": 0.02, "action.smoothing_seconds": 0.1}
        | POSITION,
    ],
)
def test_a_bag_of_a_policys_commands_gives_back_that_policys_own_steps(changes):
    robot = Wandering(changes)
    entries = []
    for tick in range(30):
        robot.tick(left=tick / 500)
        entries.append((robot.now, "/joint_states", joints([tick / 500, 0.5])))
        entries.append((robot.now - 0.001, "/commands", array(robot.machine.limiter.last_command)))
    steps = read(bag(entries), two_joints(changes))
    assert steps["learnable"].all()
    # At an episode's start a policy's queue is at rest, and at its end the last actions are never sent.
    for field in "observation", "action", "command", "next_observation":
        np.testing.assert_allclose(steps[field][6:25], robot.steps[field][6:25], atol=1e-4)
    np.testing.assert_array_equal(steps["observation"][1:], steps["next_observation"][:-1])


def arm_reach_bag(goal_from):
    """A simulated arm that steps its tool, with the steps that it logged."""
    pytest.importorskip("mujoco")
    description = find_robot("arm-reach", {"safety.blend_seconds": 0})
    session = session_of(description)
    logged = bytearray()
    policy = NoPolicy(3)
    policy.act = lambda *_: np.array([0.3, np.sin(len(logged)), -0.1], np.float32)
    options = LoopOptions(training=True, arm=True, simulated=True)
    robot = Lockstep(description, policy, Recorder(session, 0, logged.extend), options, 0, print)
    entries = []
    while robot.loop.steps < 15:
        robot.advance()
        if robot.loop.in_episode:
            now = robot.loop.steps / 10
            state = State(description.layout, robot.loop.readings.values)
            reading = joints(state["joints.position"], state["joints.velocity"], description.actions.joints)
            entries += [(now - 0.002, "/goal", array(state["goal.desired"]))] * (
                robot.loop.steps == goal_from
            )
            entries.append((now - 0.001, "/arm_controller/commands", array(robot.loop.machine.commanded)))
            entries.append((now, "/joint_states", reading))
    return description, bag(entries), session.unpack(bytes(logged), 0)


def test_joint_commands_become_a_tools_steps_once_the_goal_is_known():
    description, path, logged = arm_reach_bag(goal_from=2)
    steps = read(path, description)
    assert steps["learnable"].all()
    np.testing.assert_allclose(steps["reward"][:10], logged["reward"][2:12], atol=1e-6)
    for field in "observation", "action":
        np.testing.assert_allclose(steps[field][1:10], logged[field][3:12], atol=0.03)
    with pytest.raises(UserError, match=r"no step .*the step of a `relative` action or a tool"):
        read(path, description.changed({"actions.arm.tool.step": 0.0001}))
    with pytest.raises(UserError, match="no messages on /aim"):
        read(path, description.changed({"sensors.goal.topic": "aim"}))


def test_an_episode_that_is_shorter_than_the_delay_keeps_its_steps():
    steps = read(bag(drive(range(3))), two_joints({"delay": 3}))
    np.testing.assert_allclose(steps["action"][:, 0], 0.01)
    np.testing.assert_allclose(steps["observation"][:, 4::2], [[0.01, 0.01, 0], [0.01, 0.01, 0.01]])


def test_a_command_that_outruns_the_smoothing_is_not_learned_from():
    entries = [one for one in drive() if one[1] == "/joint_states"]
    entries += [(tick / 50 - 0.001, "/commands", array([1.9 * (tick >= 10), 0])) for tick in range(21)]
    steps = read(bag(entries), two_joints({"action.smoothing_seconds": 0.05}))
    assert np.flatnonzero(~steps["learnable"]).tolist() == [10]


def picture(shade, compressed):
    pixels = np.full((12, 16, 3), shade, np.uint8)
    if not compressed:
        sizes = {"height": 12, "width": 16, "step": 48, "is_bigendian": 0}
        return message("sensor_msgs/Image", header=header(), encoding="rgb8", data=pixels.ravel(), **sizes)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    data = np.frombuffer(file.getvalue(), np.uint8)
    return message("sensor_msgs/CompressedImage", header=header(), format="png", data=data)


@pytest.mark.parametrize("topic", ["/image", "/image/compressed"])
def test_a_camera_gives_each_tick_its_newest_image(topic):
    images = [(number / 100 - 0.002, topic, picture(number, topic != "/image")) for number in range(41)]
    camera = {"sensors.eye": {"topic": "image", "type": "Image"}}
    camera["observation"] = [{"from": "eye.image", "resize": [8, 6]}]
    steps = read(bag(drive() + images), two_joints(camera))
    assert steps["frame"].tolist() == [[2 * tick] * 144 for tick in range(20)]
    assert steps["next_frame"][:, 0].tolist() == list(range(2, 42, 2))


def test_with_sim_time_the_stamps_are_the_clock():
    entries = []
    for tick in range(21):  # at a tenth of real time
        entries.append((tick / 5, "/joint_states", joints([tick / 100, 0], stamp=7 + tick / 50)))
        entries.append((tick / 5 + 0.01, "/commands", array([tick / 50, 0])))
    steps = read(bag(entries), two_joints({"use_sim_time": True}))
    np.testing.assert_allclose(steps["action"][:, 0], np.arange(1, 20) / 100, atol=1e-6)


def test_a_runs_own_bag_is_read_within_the_episodes_of_its_log(folder):
    description = two_joints()
    session = session_of(description)
    logged = make_records(session, 18, episode_steps=6, outcomes={1: Outcome.DISCARD})
    run = write_run(folder / "run", description, session, logged)
    writer = BagWriter(run.bag_file(session.id))
    for seconds, topic, one in drive(range(-5, 30)):
        kind = one.__msgtype__
        stored = Topic(topic, kind, STORE.generate_msgdef(kind, ros_version=2)[0], False)
        writer.add(stored, START_NS + round(seconds * 1e9), bytes(STORE.serialize_cdr(one, kind)))
    writer.close()
    steps = read(run.bags, description)
    np.testing.assert_allclose(steps["observation"][:, 0] * 100, [*range(6), *range(12, 18)], atol=1e-4)
    assert len(read(shutil.copy(run.bag_file(session.id), folder), description)) == 34


@pytest.mark.parametrize(
    ("topic", "wrong", "said"),
    [
        ("/joint_states", joints([np.nan, 0]), r"joints\.position\[left\] is NaN"),
        ("/commands", array([0, np.inf]), "the command for 'right' is NaN, infinite"),
        ("/commands", array([0, 0, 0]), "'data' has 3 values, but the robot commands 2"),
    ],
)
def test_a_bad_message_is_refused_with_its_topic_and_number(topic, wrong, said):
    entries = drive()
    place = [number for number, entry in enumerate(entries) if entry[1] == topic][7]
    entries[place] = entries[place][0], topic, wrong
    with pytest.raises(UserError, match=f"^bag, message 7 of {topic} .*{said}"):
        read(bag(entries), two_joints())


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"action.topic": "efforts"}, "no messages on /efforts.* It has /commands, /joint_states"),
        ({"action.type": "JointState"}, "/commands carries std_msgs/msg/Float64MultiArray"),
        ({"action.joints": ["left", "knee"]}, "no step .*sensor 'joints'.* knee"),
        ({"action.offset": 1.5, "action.scale": 0.1}, "no step .*outside the action's range"),
        ({"action.pd": {"kp": 1, "kd": 0}, "action.scale": 1}, "commands of `pd` are efforts"),
    ],
)
def test_a_bag_of_another_robot_is_refused_with_the_cause(changes, said):
    with pytest.raises(UserError, match=said):
        read(bag(drive()), two_joints(changes))


@pytest.mark.parametrize(("storage", "file"), [("MCAP", "bag.mcap"), ("SQLITE3", "bag.db3")])
def test_a_cut_file_is_refused(storage, file):
    path = bag(drive(), storage=storage) / file
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(UserError, match=f"cannot read the bag {path}"):
        read(path, two_joints())


@pytest.mark.skipif(not SHARED_BAG.exists(), reason="../shared/bag is absent")
def test_a_recording_of_rosbag2_without_commands_is_refused():
    with pytest.raises(UserError, match=r"no messages on /commands.* It has /imu/data, /joint_states"):
        read(SHARED_BAG, find_robot("pendulum", {}))


@pytest.mark.skipif(not SHARED_BAG.exists(), reason="../shared/bag is absent")
def test_a_recording_of_rosbag2_gives_steps_if_its_joint_states_stand_in_for_commands():
    recorded = read_bag(next(SHARED_BAG.glob("*.mcap")))["/joint_states"]
    names = recorded[0][1].name[:2]
    changes = {"action.topic": "joint_states", "action.type": "JointState", "action.joints": names}
    changes |= {"rate_hz": 20, "action.low": -1000, "action.high": 1000}
    changes["sensors.imu"] = {"topic": "imu/data", "type": "Imu"}
    steps = read(SHARED_BAG, two_joints(changes | POSITION))
    assert steps["learnable"].sum() > 0.9 * len(recorded)
    poses = {tuple(np.float32(one.position[:2])) for _, one in recorded}
    assert set(map(tuple, steps["observation"][:, :2])) <= poses


def test_a_learner_reads_a_bag_without_ros(folder):
    pytest.importorskip("torch")
    words = ["learn", str(write_two_joints(folder, {"delay": 1})), "--offline", str(bag(drive()))]
    words += ["--updates=2", "--algo=td3", "--set=algo.hidden=[8]", "--set=algo.batch_size=4"]
    code = f"import sys; sys.modules['rclpy'] = None; from rtcontrol.cli.main import main; main({words})"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0 and "read 20 steps" in result.stdout, result.stderr
