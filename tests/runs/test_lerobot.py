"""Steps from LeRobot datasets that others recorded."""

import io
import json
import math

import numpy as np
import pytest
from cli.test_manual import keys
from PIL import Image
from support.datasets import read, write_mean_encoder
from support.robots import ARM_AND_GRIPPER, two_joints

from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError
from rtcontrol.vision.detector import detector_file

pytest.importorskip("pyarrow")
from support.lerobot_files import write_lerobot

STATE = "observation.state"
NAMES = {STATE: ["right.pos", "left.pos"], "action": ["right.pos", "left.pos"]}
ROWS = np.arange(11)
CAMERA = {
    "sensors.eye": {"topic": "image", "type": "Image"},
    "observation": [{"from": "eye.image", "resize": [4, 3]}],
}


def arm(changes=None):
    return two_joints({"action.interface": "position"} | (changes or {}))


def episode(start=0.0, **columns):
    """The left joint goes up by 0.01 a row, and is told to be 0.02 further. The dataset has it second."""
    left = start + ROWS / 100
    both = np.column_stack((np.full(len(ROWS), -1.0), left))
    return {STATE: both, "action": both + np.array([0, 0.02])} | columns


@pytest.fixture
def write(folder):
    def write(episodes=None, names=NAMES, **options):
        return write_lerobot(folder / "set", episodes or [episode(), episode(0.5)], names, **options)

    return write


def edit_info(path, **changes):
    file = path / "meta" / "info.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_joints_are_found_by_name_and_their_speeds_worked_out(write, version):
    notices = []
    steps = read(write(version=version), arm(), notices)
    left = np.concatenate((ROWS[:-1], 50 + ROWS[:-1])) / 100
    np.testing.assert_allclose(steps["observation"][:, :2], np.column_stack((left, left * 0 - 1)), atol=1e-6)
    np.testing.assert_allclose(steps["observation"][:, 2], ([0] + [0.5] * 9) * 2, atol=1e-4)
    np.testing.assert_allclose(steps["next_observation"][:, 0], left + 0.01, atol=1e-6)
    np.testing.assert_allclose(steps["action"][:, 0], (left + 0.02) / 2, atol=1e-6)
    assert steps["learnable"].all() and np.flatnonzero(steps["truncated"]).tolist() == [9, 19]
    assert "speeds" in notices[0] and "all_succeed" in notices[1]


@pytest.mark.parametrize("names", [{"motors": ["right", "left"]}, {"left": 1, "right": 0}])
def test_older_ways_to_name_the_joints(write, names):
    steps = read(write(names=dict.fromkeys(NAMES, names)), arm())
    assert steps["command"][0].tolist() == pytest.approx([0.02, -1])


def test_at_a_delay_the_action_is_the_next_rows_command(write):
    steps = read(write(), arm({"delay": 1}))
    np.testing.assert_allclose(steps["action"][:9, 0], steps["command"][1:10, 0] / 2, atol=1e-6)
    np.testing.assert_allclose(steps["observation"][:, 4], steps["command"][:, 0] / 2, atol=1e-6)


def test_units_and_other_names_come_from_the_robot_file(write):
    columns = {
        STATE: [[50, 90.0]] * 3,
        "action": [[100, 45.0]] * 3,
        "observation.velocity": [[10, 180.0]] * 3,
    }
    path = write([columns], dict.fromkeys(columns, ("gripper", "left")))
    stated = {"unit": "degrees", "joints": {"right": {"name": "gripper", "scale": 0.01, "offset": -1}}}
    steps = read(path, arm({"dataset": stated}))
    assert steps["observation"][0].tolist() == pytest.approx([math.pi / 2, -0.5, math.pi, 0.1])
    assert steps["command"][0].tolist() == pytest.approx([math.pi / 4, 0])
    with pytest.raises(UserError, match=r"row 0 .*'action' comes to 45 for 'left'.*unit: degrees"):
        read(path, arm({"dataset.joints": stated["joints"]}))


def test_the_manuals_keys_read_a_dataset(write):
    columns = {STATE: [[90.0, 50]] * 3, "action": [[45.0, 100]] * 3}
    columns["observation.environment_state"] = [[100.0, 200, 300, 1]] * 3
    videos = dict.fromkeys(("observation.images.handeye", "observation.images.top"), shade)
    path = write([columns], dict.fromkeys((STATE, "action"), ("shoulder_lift", "gripper")), videos=videos)
    changes = {
        "action.joints": ["shoulder", "finger"],
        "sensors.cube": {"topic": "cube", "type": "PoseStamped"},
        "sensors.wrist": {"topic": "image", "type": "Image"},
        "observation": [
            {"from": "joints.position"},
            {"from": "cube.position"},
            {"from": "wrist.image", "resize": [4, 3]},
        ],
    }
    steps = read(path, arm(changes | keys("datasets.md")))
    assert steps["observation"][0].tolist() == pytest.approx([math.pi / 2, 0.02, 0.1, 0.2, 0.3])
    assert steps["reward"].tolist() == [0, 0, 1]


def test_unnamed_values_need_their_places(write):
    path = write([episode(goal=[[9, 9, 1000.0, 2000, 3000]] * 11)], {})
    with pytest.raises(UserError, match=r"lacks a command for 'left', or does not name it.*select"):
        read(path, arm())
    features = {
        "action": {"from": "action", "select": [1, 0]},
        "joints.position": {"from": STATE, "select": [1, 0]},
        "cube.position": {"from": "goal", "select": [2, 3, 4], "scale": 0.001},
    }
    changes = {"sensors.cube": {"topic": "cube", "type": "PoseStamped"}, "dataset.features": features}
    changes["observation"] = [{"from": "joints.position"}, {"from": "cube.position"}]
    assert read(path, arm(changes))["observation"][1].tolist() == pytest.approx([0.01, -1, 1, 2, 3])


def test_a_gripper_with_choices_gets_the_nearest(write):
    rows = episode(action=np.column_stack((ROWS * 0.004, ROWS * 0.0)))
    steps = read(write([rows], NAMES | {"action": ["right", "left"]}), two_joints(ARM_AND_GRIPPER))
    assert steps["action"][:, 1:].argmax(1).tolist() == [2, 2, 2, 1, 1, 1, 1, 1, 0, 0]
    assert steps["learnable"].all()


def test_a_faster_dataset_is_sampled_and_its_rewards_added_up(write):
    path = write([episode(**{"next.reward": ROWS * 1.0})], fps=100)
    steps = read(path, arm())
    np.testing.assert_allclose(steps["observation"][:, 0], ROWS[:-1:2] / 100, atol=1e-6)
    np.testing.assert_allclose(steps["command"][:, 0], ROWS[:-1:2] / 100 + 0.02, atol=1e-6)
    assert steps["reward"].tolist() == [1, 5, 9, 13, 17]
    with pytest.raises(UserError, match=r"'fps' is 100.*--set rate_hz=100"):
        read(path, arm({"rate_hz": 200}))


@pytest.mark.parametrize(
    ("columns", "changes"),
    [
        ({"next.reward": (ROWS == 10) * 1.0, "next.done": ROWS == 10}, {}),
        ({"next.success": ROWS == 10}, {}),
        ({}, {"dataset.all_succeed": True}),
        (
            {"next.success": ROWS == 10},
            {
                "task": "from_topics",
                "sensors.success": {"topic": "a", "type": "std_msgs/Bool", "events": True},
            },
        ),
    ],
)
def test_the_last_row_of_a_success_is_a_step_with_its_reward(write, columns, changes):
    steps = read(write([episode(**columns)] * 2), arm(changes))
    assert steps["reward"].tolist() == ([0] * 10 + [1]) * 2 == steps["terminated"].tolist()
    assert steps["outcome"][-1] == Outcome.SUCCESS


def test_done_at_a_time_limit_is_no_termination(write):
    steps = read(write([episode(**{"next.reward": ROWS * 1.0, "next.done": ROWS == 10})]), arm())
    assert steps["reward"].tolist() == list(range(10)) and not steps["terminated"].any()


def test_the_robots_task_rewards_and_ends_each_episode(write, folder):
    (folder / "task.py").write_text(
        "import rtcontrol\nclass Up(rtcontrol.Task):\n"
        "    def reward(self, before, command, after): return after['joints.position'][0]\n"
        "    def terminated(self, before, command, after): return 0.025 < after['joints.position'][0] < 0.05\n"
        "class Push(rtcontrol.Task):\n"
        "    def reward(self, before, command, after): return after['joints.effort'][0]\n"
    )
    path = write([episode(**{"next.reward": ROWS * 1.0})] * 2)
    steps = read(path, arm({"task": "task.py:Up"}))
    assert steps["reward"].tolist() == pytest.approx([0.01, 0.02, 0.03] * 2)
    with pytest.raises(UserError, match=r"row 1 .*joints\.effort is NaN.*rewards: recorded"):
        read(path, arm({"task": "task.py:Push"}))
    assert read(path, arm({"task": "task.py:Push", "dataset.rewards": "recorded"}))["reward"][3] == 3


def test_a_gap_in_the_timestamps_splits_the_episode(write):
    steps = read(write([episode(timestamp=(ROWS + 5 * (ROWS > 4)) / 50)]), arm())
    assert np.flatnonzero(steps["truncated"]).tolist() == [3, 8]


def test_rows_in_which_no_episode_can_begin_are_told_of(write):
    notices = []
    assert len(read(write([episode(2.5)] * 5 + [episode()]), arm(), notices)) == 10
    assert "at 55 ticks. At the last, 'left' is at 2.6, outside the command range" in notices[0]


def shade(index, row):
    return np.full((24, 32, 3), (20 * row, 200 * index, 100), np.uint8)


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_each_step_gets_its_rows_picture(write, version):
    videos = {"observation.images.eye": shade, "observation.images.other": lambda *_: shade(0, 0)}
    steps = read(write(version=version, videos=videos), arm(CAMERA))
    for field, rows in (("frame", ROWS[:-1]), ("next_frame", ROWS[1:])):
        wanted = [shade(index, row)[0, 0] for index in (0, 1) for row in rows]
        np.testing.assert_allclose(steps[field].reshape(20, 3, 12)[:, :, 0], wanted, atol=8)


def test_pictures_pass_through_the_encoder_and_the_detector(write, folder):
    term = {"from": "eye.image"} | write_mean_encoder(folder / "mean.onnx", 4, 3)
    changes = CAMERA | {"observation": [term]}
    (view,) = arm(changes).images.views
    is_red = detector_file([(view.picture_keys, view.encoder)], np.array([1.0, 0, 0]), -90.0)
    (folder / "red.onnx").write_bytes(is_red)
    steps = read(write([episode()], videos={"top": shade}), arm(changes | {"detector.file": "red.onnx"}))
    np.testing.assert_allclose(steps["observation"][:, 0], 20 * ROWS[:6], atol=8)
    assert steps["reward"].tolist() == [0, 0, 0, 0, 0, 1] and steps["terminated"][-1]


def test_the_only_camera_needs_no_name_and_may_be_kept_as_images(write):
    def as_file(row):
        file = io.BytesIO()
        Image.fromarray(shade(0, row)).save(file, "PNG")
        return {"bytes": file.getvalue(), "path": "frame.png"}

    steps = read(write([episode(**{"observation.image": [as_file(row) for row in ROWS]})]), arm(CAMERA))
    assert steps["frame"][:, 0].tolist() == list(range(0, 200, 20))


def test_a_video_that_is_short_missing_or_no_video_is_refused(write):
    path = write(
        [episode(), {key: values[:5] for key, values in episode().items()}],
        version="v2.1",
        videos={"top": shade},
    )
    first, second = sorted(path.rglob("*.mp4"))
    second.replace(first)
    with pytest.raises(UserError, match=r"000000\.mp4 has no picture at 0\.100 s, which .* row 5"):
        read(path, arm(CAMERA))
    first.write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(UserError, match=r"cannot read .*000000\.mp4"):
        read(path, arm(CAMERA))
    first.unlink()
    with pytest.raises(UserError, match=r"there is no .*000000\.mp4"):
        read(path, arm(CAMERA))


@pytest.mark.parametrize(
    ("field", "value", "said"),
    [
        (STATE, [0, math.nan], "is NaN, infinite or too large"),
        ("action", None, "is missing"),
        ("action", [0.0], "does not have 2 values"),
        ("timestamp", 0.0, "does not rise by 1/fps"),
    ],
)
def test_a_bad_value_is_refused_with_its_file_field_and_row(write, field, value, said):
    episodes = [{key: values.tolist() for key, values in episode(timestamp=ROWS / 50).items()} for _ in "ab"]
    episodes[1][field][3] = value
    with pytest.raises(UserError, match=rf"file-000\.parquet: '{field}' {said} in row 14$"):
        read(write(episodes), arm())


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"data_path": "../elsewhere.parquet"}, "not inside the dataset's folder"),
        ({"data_path": "/elsewhere.parquet"}, "not inside the dataset's folder"),
        ({"data_path": "{episode}.parquet"}, "may hold only the names"),
        ({"data_path": "meta/info.json"}, "cut or damaged"),
        ({"codebase_version": "v1.6"}, "'codebase_version' is 'v1.6'"),
        ({"fps": 0}, "fps: should be greater than 0"),
    ],
)
def test_bad_metadata_is_refused(write, changes, said):
    path = write()
    edit_info(path, **changes)
    with pytest.raises(UserError, match=said):
        read(path, arm())


def test_an_episode_that_lacks_rows_is_refused(write):
    path = write(version="v2.1")
    listed = path / "meta" / "episodes.jsonl"
    listed.write_text(listed.read_text().replace("11", "12"))
    with pytest.raises(UserError, match=r"episode 0 has 11 rows from row 0, but its 'length' .* is 12"):
        read(path, arm())


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (
            {"action.joints": ["left", "knee"]},
            r"lacks a command for 'knee': 'action' has right\.pos, left\.pos",
        ),
        ({"observation": [{"from": "joints.effort"}]}, r"lacks joints\.effort\[left\]"),
        (CAMERA, r"no feature 'observation\.images\.eye'"),
        ({"dataset.features": {"joint.position": {"from": STATE}}}, r"Did you mean 'joints\.position'"),
        ({"dataset.features": {"action": {"from": "actions"}}}, "Did you mean 'action'"),
        ({"dataset.joints": {"lift": {"name": "a"}}}, "Did you mean 'left'"),
    ],
)
def test_what_the_robot_needs_and_the_dataset_lacks_is_named(write, changes, said):
    with pytest.raises(UserError, match=said):
        read(write(), arm(changes))
