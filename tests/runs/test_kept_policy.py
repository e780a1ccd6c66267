import shutil

import numpy as np
import onnx
import pytest
from onnx import helper
from support.robots import model, two_joints

from rtcontrol.catalog import find_policy
from rtcontrol.errors import UserError
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.kept_policy import keep_policy, naming_the_copy

WEIGHTS = np.arange(8.0).reshape(4, 2)


def write_onnx(folder, location="walk.onnx.data"):
    linear = model(
        [helper.make_node("MatMul", ["x", "w"], ["a"])], {"x": [1, 4]}, {"a": [1, 2]}, {"w": WEIGHTS}
    )
    onnx.save(
        linear, str(folder / "walk.onnx"), save_as_external_data=True, location=location, size_threshold=0
    )
    return folder / "walk.onnx"


def write_torchscript(folder):
    torch = pytest.importorskip("torch")
    linear = torch.nn.Linear(4, 2, bias=False)
    linear.weight.data = torch.tensor(WEIGHTS.T, dtype=torch.float32)
    torch.jit.trace(linear, torch.zeros(1, 4)).save(str(folder / "walk.pt"))
    return folder / "walk.pt"


@pytest.fixture
def run(folder):
    (folder / "exported").mkdir()
    run = RunFolder.fresh(folder / "run", "")
    run.save(two_joints(), RunSettings())
    run.unlock()
    return run


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("write", [write_onnx, write_torchscript])
def test_a_run_acts_as_its_policy_did_once_that_is_gone(folder, run, write, rtcontrol):
    keep_policy(run, write(folder / "exported"))
    shutil.rmtree(folder / "exported")
    shutil.move(run.path, "moved")
    policy = load_policy(*find_policy("moved", None, {}, print))
    assert policy.act(np.ones(4, np.float32)).tolist() == WEIGHTS.sum(0).tolist()
    refused = rtcontrol("export", "moved", "--out", "again.onnx")
    assert refused.status == 2 and "copy" in refused.err and not (folder / "again.onnx").exists()


def test_the_runs_robot_file_names_the_copy(folder, run):
    policy = write_onnx(folder / "exported")
    run.save(naming_the_copy(two_joints({"policy.file": str(policy)}), run, policy), RunSettings())
    keep_policy(run, policy)
    run.unlock()
    shutil.move(run.path, "moved")
    assert find_policy("moved/robot.yaml", None, {}, print)[0].samefile("moved/policy.onnx")


def test_weights_never_replace_a_file_of_the_run(folder, run):
    before = run.robot_file.read_bytes()
    with pytest.raises(UserError, match=r"needs the name robot\.yaml"):
        keep_policy(run, write_onnx(folder / "exported", "robot.yaml"))
    assert run.robot_file.read_bytes() == before
