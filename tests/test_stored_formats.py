"""Files as this release stores them. Every later one must open them, so they are never written again."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from support.bags import read_bag
from support.commands import logged, summary

import rtcontrol as api
from rtcontrol.catalog import find_policy
from rtcontrol.link import wire
from rtcontrol.link.keys import learner_keys, robot_keys
from rtcontrol.policies.policy_file import example_image, load_policy
from rtcontrol.runs.bag_repair import repair_bag
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.timeline import read_timeline
from rtcontrol.sensing.sight import Sight

STORED = Path(__file__).parent / "stored" / "1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


def test_the_log_and_the_timeline():
    steps = logged(STORED / "run")
    assert (len(steps), float(steps["reward"].sum())) == (40, pytest.approx(EXPECTED["reward"]))
    assert read_timeline(STORED / "run" / "timeline.jsonl")[-1]["steps"] == 40


@pytest.mark.parametrize("file", ["run", "run/policy.onnx", "policy.pt"])
def test_a_policy_acts_as_it_did(file):
    if file.endswith(".pt"):
        pytest.importorskip("torch")
    np.testing.assert_allclose(
        api.load_policy(STORED / file)(EXPECTED["observation"]), EXPECTED["action"], atol=1e-5
    )


def test_the_run_resumes_from_its_journal_and_checkpoint(rtcontrol, folder):
    shutil.copytree(STORED / "run", "run")
    assert rtcontrol("export", "run", "--out=again.pt").status == 0
    np.testing.assert_allclose(
        api.load_policy("again.pt")(EXPECTED["observation"]), EXPECTED["action"], atol=1e-5
    )
    shutil.rmtree("run/log")  # so that only the journal can tell of the first 40
    result = rtcontrol("train", "--resume", "--out=run", "--steps=10")
    assert (result.status, result.err, summary("run")["received"], summary("run")["updates"]) == (
        0,
        "",
        50,
        60,
    )


@pytest.mark.parametrize("how", [("--resume", "--out=run"), ("--init-from=run", "--lockstep", "--out=new")])
def test_the_run_goes_on_with_the_settings_and_networks_that_it_had(rtcontrol, folder, how):
    shutil.copytree(STORED / "run", "run")
    assert rtcontrol("train", *how, "--steps=10").status == 0
    before, after = (
        json.loads((run / "settings.json").read_text())["algo"]
        for run in (STORED / "run", Path(how[-1].removeprefix("--out=")))
    )
    assert after.items() >= before.items()
    added = "batch_norm", "unit_weights", "early_share", "warmup_episodes", "settle_steps"
    assert not any(after[key] for key in added)


def test_the_run_and_its_minari_dataset_serve_as_data(rtcontrol):
    for name in "run", "minari":
        result = rtcontrol(
            "learn", "pendulum", "--offline", STORED / name, "--updates=1", "--algo=td3", f"--out=from-{name}"
        )
        assert (result.status, summary(f"from-{name}")["received"]) == (0, 40)


def test_the_keys_and_the_kept_weights():
    assert robot_keys(STORED / "keys").public in learner_keys(STORED / "keys").peers
    update = wire.decode_update(*wire.decode((STORED / "last-weights.bin").read_bytes()))
    assert update.graph and update.weights["actor.mlp.layer0.weight"].shape == (4, 4)


def test_the_second_timeline():
    stop, sample = read_timeline(STORED.parent / "2" / "timeline.jsonl")
    assert (stop["stop"]["session"], sample["steps"]) == (0x1A2AEA6B9F5149C6, 40)


@pytest.mark.parametrize(("name", "pixels_crc"), [("1-camera", 481845823), ("3", 2802897078)])
def test_plain_and_compressed_frames_in_the_log_and_the_journal(name, pixels_crc):
    run = STORED.parent / name / "run"
    steps = logged(run)
    assert (steps["frame"].shape, zlib.crc32(steps["frame"].tobytes())) == ((12, 24 * 24), pixels_crc)
    journal = Journal(run / "received.journal", pytest.fail, writable=False)
    assert b"".join(block.tobytes() for _, block in journal.load()) == steps.tobytes()
    journal.close()


def test_the_first_bag(folder):
    (stored,) = (STORED.parent / "3" / "run" / "bags").iterdir()
    bag = Path(shutil.copy(stored, folder))
    assert repair_bag(bag, pytest.fail) is None
    counts = {topic: len(messages) for topic, messages in read_bag(bag).items()}
    assert counts == {"/joint_states": 156, "/image_raw": 153, "/commands": 63}


WITH_AN_ENCODER = STORED.with_name("1-encoder")


def test_a_policy_with_its_encoder_a_detector_and_a_lerobot_export(folder):
    pytest.importorskip("pyarrow")
    expected = json.loads((WITH_AN_ENCODER / "expected.json").read_text())
    policy = WITH_AN_ENCODER / "policy.onnx"
    _, description = find_policy(str(policy), str(WITH_AN_ENCODER / "robot.yaml"), {}, print)
    action = load_policy(policy, description).act(
        np.linspace(-1, 1, description.spaces.observation_size, dtype="f4")
    )
    np.testing.assert_allclose(action[:3], expected["continuous"], atol=1e-5)
    frame = example_image(description.images.shape, 0)
    probability = Sight(description.robot, description.images).probability(frame)
    assert probability == pytest.approx(expected["probability"], abs=1e-4)
    ((_, steps, _),) = read_dataset(
        str(WITH_AN_ENCODER / "lerobot"), description.changed({"detector": None}), print
    )
    assert steps["action"].tolist() == expected["actions"]


CORRECTIONS = STORED.with_name("1-correction")


@pytest.mark.parametrize("name", ["merged.onnx", "carrying.onnx", "run"])
def test_a_correction_with_its_base(rtcontrol, name):
    result = rtcontrol("eval", CORRECTIONS / name, "--episodes=1", "--json", "--set=episode_seconds=0.4")
    expected = json.loads((CORRECTIONS / "expected.json").read_text())[name]
    assert json.loads(result.out)["mean_return"] == pytest.approx(expected, rel=1e-4)


def test_a_correction_resumes(rtcontrol, folder):
    shutil.copytree(CORRECTIONS / "run", "run")
    assert rtcontrol("train", "--resume", "--out=run", "--steps=50").status == 0
    assert json.loads((folder / "run" / "summary.json").read_text())["updates"] == 40
