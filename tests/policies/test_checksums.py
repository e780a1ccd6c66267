"""No flipped byte gets past the files that hold weights."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.robots import training_graph, two_joints

import rtcontrol as api
from rtcontrol.config.assets import builtin_models
from rtcontrol.config.contract import contract_of
from rtcontrol.errors import UserError
from rtcontrol.launcher.weights_gate import WeightsGate
from rtcontrol.link import wire
from rtcontrol.policies.freeze import freeze
from rtcontrol.policies.policy_file import read_label
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.runs.folder import RunFolder

STORED = Path(__file__).parents[1] / "stored" / "1"
WEIGHTS = {"weight": np.eye(4, 2, dtype=np.float32)}
UPDATE = PolicyUpdate(1, contract_of(two_joints()), training_graph().SerializeToString(), WEIGHTS, 0)


def flips(path, places=None, masks=(0xFF, 0x01)):
    """Leaves the file with one byte changed, in each way in turn."""
    data = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for place in places or range(len(data)):
            for mask in (*masks, 0):
                file.seek(place % len(data))
                file.write(bytes([data[place] ^ mask]))
                if mask:
                    yield place


def assert_refused(path, places=None):
    assert read_label(path)
    for _ in flips(path, places):
        with pytest.raises(UserError, match="checksum is wrong"):
            read_label(path)


def test_any_flipped_byte_of_an_onnx_policy_is_found(folder):
    path = folder / "policy.onnx"
    path.write_bytes(freeze(UPDATE.graph, UPDATE, "")[0])
    onnx.checker.check_model(path)
    assert_refused(path)


@pytest.mark.parametrize("name", ["policy.onnx", "policy.pt"])
def test_an_export_has_a_checksum_though_its_run_had_none(rtcontrol, folder, name):
    assert rtcontrol("export", STORED / "run", "--out", name).status == 0
    assert_refused(folder / name, [*range(-60, 60), *range(60, (folder / name).stat().st_size, 37)])


@pytest.mark.parametrize("name", sorted(builtin_models()))
def test_a_shipped_model_has_a_checksum_and_says_what_it_saw(folder, name):
    path = Path(shutil.copy(builtin_models()[name], folder))
    label = read_label(path)
    assert len(label.seen.low) == label.contract["observation_size"]
    assert_refused(path, [0, 5000, -30, -1])


def test_a_policy_altered_on_purpose_runs_once_its_checksum_is_deleted(folder):
    model = onnx.load(builtin_models()["pendulum"])
    model.doc_string = "mine"
    onnx.save(model, "mine.onnx")
    with pytest.raises(UserError, match="delete its metadata entry 'checksum'"):
        api.load_policy("mine.onnx")
    assert model.metadata_props.pop().key == "checksum"
    onnx.save(model, "mine.onnx")
    assert api.load_policy("mine.onnx")([1, 0, 0, 0]) == api.load_policy("pendulum")([1, 0, 0, 0])


def test_a_runs_damaged_policy_is_not_exported_and_a_resume_writes_it_again(rtcontrol, folder):
    shutil.copytree(STORED / "run", "run")
    resume = "train", "--resume", "--out=run"
    assert rtcontrol(*resume).status == 0
    path = folder / "run/policy.onnx"
    path.write_bytes(b"\xff" + path.read_bytes()[1:])
    result = rtcontrol("export", "run", "--out=copy.onnx")
    assert result.status == 2 and "resume the run" in result.err
    assert rtcontrol(*resume).status == 0
    assert read_label(path)


def test_an_older_torchscript_file_is_guarded_by_its_archives_checksums(folder):
    path = Path(shutil.copyfile(STORED / "policy.pt", folder / "policy.pt"))
    for _ in flips(path, [path.read_bytes().index(b"/data/0") + 9]):
        with pytest.raises(UserError, match="cut or damaged"):
            read_label(path)


def test_any_flipped_byte_of_a_checkpoint_brings_back_the_one_before(folder):
    import torch

    from rtcontrol.learn import checkpoint

    for version in (10, 11):
        checkpoint.save(folder, checkpoint.Checkpoint({"weight": torch.ones(2, 3)}, version))
    assert checkpoint.load(folder, pytest.fail).policy_version == 11
    for place in flips(folder / "latest.safetensors", masks=(0xFF, 0x01, ord("F") ^ ord("I"))):
        notices = []
        assert checkpoint.load(folder, notices.append).policy_version == 10, place
        assert "latest.safetensors is damaged" in notices[0]


def test_kept_weights_with_any_flipped_byte_never_reach_the_robot(folder):
    run = RunFolder(folder)
    run.kept_update_file.write_bytes(wire.encode_update(UPDATE, with_graph=True))
    description = two_joints()
    assert WeightsGate(description, run, False, lambda update: None, pytest.fail).version == 1
    for _ in flips(run.kept_update_file, masks=(0x01,)):
        notices = []
        WeightsGate(description, run, False, pytest.fail, notices.append)
        assert "is of no use" in notices[0]
