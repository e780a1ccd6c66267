"""A run as a LeRobot dataset, and back."""

import json

import numpy as np
import pytest
from support.datasets import read, write_mean_encoder, write_run
from support.robots import make_records, session_of, two_joints

from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError

pq = pytest.importorskip("pyarrow.parquet")

CAMERAS = {
    "sensors.eye": {"topic": "image", "type": "Image"},
    "observation": [
        {"from": "joints.position"},
        {"from": "eye.image", "resize": [15, 9]},
        {"from": "eye.image", "resize": [15, 9], "as": "gray"},
    ],
}
CHOICES = {"action.choices": {"in": [1, -1], "out": [-1, 1]}}
EXACT = ["observation", "action", "reward", "next_observation", "terminated", "truncated", "outcome"]


@pytest.fixture
def export(rtcontrol, folder, monkeypatch):
    monkeypatch.setattr("rtcontrol.runs.datasets.lerobot.writing._SECONDS_IN_A_FILE", 0.3)

    def export(description):
        session = session_of(description)
        logged = make_records(
            session, 40, episode_steps=10, outcomes={1: Outcome.DISCARD, 2: Outcome.SUCCESS}
        )
        write_run(folder / "run", description, session, logged)
        result = rtcontrol("export", "run", "--format", "lerobot", "--out", "set")
        assert (result.status, result.out) == (0, "wrote 30 steps into set\n"), result.err
        return folder / "set"

    return export


@pytest.mark.parametrize("changes", [{"delay": 1}, CHOICES, CAMERAS, {"action.joints": ["left"]}])
def test_an_export_reads_back_as_the_run(export, changes):
    description = two_joints(changes)
    back = read(export(description), description)
    steps = read("run", description)
    for field in EXACT:
        np.testing.assert_array_equal(back[field], steps[field], field)
    for field in "frame", "next_frame":
        np.testing.assert_allclose(back[field].astype(int), steps[field], atol=1)


def test_an_export_has_what_lerobot_reads(export):
    path = export(two_joints(CAMERAS | {"dataset.instruction": "Wave", "rate_hz": 49.8}))
    info = json.loads((path / "meta/info.json").read_text())
    assert [info[key] for key in ("codebase_version", "fps", "total_episodes", "total_frames")] == [
        "v3.0",
        50,
        3,
        30,
    ]
    assert info["features"]["action"] == {"dtype": "float32", "shape": [2], "names": ["left", "right"]}
    assert info["features"]["observation.images.eye_2"]["shape"] == [9, 15, 3]
    rows = pq.read_table(path / "data").to_pydict()
    assert set(rows) == {key for key, feature in info["features"].items() if feature["dtype"] != "video"}
    assert rows["index"] == list(range(30)) and np.flatnonzero(rows["next.success"]).tolist() == [19]
    episodes = pq.read_table(path / "meta/episodes").to_pydict()
    assert episodes["videos/observation.images.eye/from_timestamp"] == [0, 0.2, 0]
    assert episodes["data/file_index"] == [0, 0, 1] and episodes["dataset_to_index"] == [10, 20, 30]
    assert pq.read_table(path / "meta/tasks.parquet").to_pydict() == {"task_index": [0], "task": ["Wave"]}
    statistics = json.loads((path / "meta/stats.json").read_text())
    assert set(statistics) == set(info["features"])
    for name, function in {"mean": np.mean, "std": np.std, "max": np.max, "q50": np.median}.items():
        np.testing.assert_allclose(statistics["action"][name], function(rows["action"], axis=0))
    assert np.shape(statistics["observation.images.eye"]["q99"]) == (3, 1, 1)


def test_each_video_has_its_own_size_and_an_encoders_features_are_made_anew(export, folder):
    small = {"from": "eye.image"} | write_mean_encoder(folder / "small.onnx", 8, 6)
    large = {"from": "eye.image"} | write_mean_encoder(folder / "large.onnx", 16, 12)
    description = two_joints(CAMERAS | {"observation": [small, {"from": "joints.position"}, large]})
    path = export(description)
    features = json.loads((path / "meta/info.json").read_text())["features"]
    assert features["observation.state"]["names"] == ["joints_position.0", "joints_position.1"]
    assert [features[f"observation.images.{name}"]["shape"] for name in ("eye", "eye_2")] == [
        [6, 8, 3],
        [12, 16, 3],
    ]
    back = read(path, description)
    steps = read("run", description)
    for field in "observation", "next_observation":  # each logged value and shade is the step's number
        np.testing.assert_allclose(back[field], steps[field], atol=1)


def test_an_export_fits_only_its_own_contract(export):
    with pytest.raises(UserError, match="taken at delay 0, but the robot has delay 1"):
        read(export(two_joints()), two_joints({"delay": 1}))
