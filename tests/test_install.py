"""Installing beside a real ROS, and on a computer whose accelerator does not work."""

import shlex
import subprocess
from pathlib import Path

import onnxruntime
import pytest
from defusedxml import ElementTree
from packaging.requirements import Requirement

from rtcontrol.errors import UserError
from rtcontrol.onnx_session import check_provider
from rtcontrol.policies.onnx_policy import open_file

ROOT = Path(__file__).parents[1]
CUDA = "CUDAExecutionProvider"


def test_setup_on_humble_allows_the_numpy_that_onnx_runtime_needs_and_no_newer_kind(tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\necho 1.21.5\n")
    python.chmod(0o755)
    words = ["make", "--dry-run", "--always-make", "setup", "ROS_DISTRO=humble", f"PYTHON={python}"]
    planned = subprocess.run(words, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    (numpy,) = [Requirement(word) for word in shlex.split(planned, comments=True) if word.startswith("numpy")]
    assert list(numpy.specifier.filter(["1.21.4", "1.21.6", "1.22.0", "2.0.0"])) == ["1.21.6"]


def test_rosdep_runs_no_pip_on_the_system():
    keys = [key.text for key in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")]
    assert "rclpy" in keys
    assert not [key for key in keys if key.endswith("-pip")]


@pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="it may load here")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_listed_and_does_not_load_is_refused(monkeypatch):
    # Asked for it all the same, ONNX Runtime gives a session on the CPU, as it does without CUDA's libraries.
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, "CPUExecutionProvider"])
    with pytest.raises(UserError, match=f"^realtime.provider: {CUDA} does not load"):
        check_provider(CUDA)
    with pytest.raises(UserError, match=f"^realtime.provider: {CUDA} does not load"):
        open_file(next((ROOT / "models").glob("*.onnx")), CUDA)


def test_a_provider_that_fails_as_it_starts_is_refused_with_its_cause(monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("CUDA failure 100: no CUDA-capable device is detected")

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(onnxruntime, "InferenceSession", fail)
    with pytest.raises(UserError, match=r"does not load \(CUDA failure 100"):
        check_provider(CUDA)
