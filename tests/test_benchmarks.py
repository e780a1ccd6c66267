"""Each benchmark runs for a moment, so that none goes stale. No figure is judged."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"
PARTS_OF_OTHERS = {
    "bare_timer",
    "common",
    "flawed_policies",
    "learning_delay",
    "learning_ours",
    "learning_peer",
    "learning_suites",
    "panda_lift",
    "peer_node",
    "real_robots",
    "training_runs",
}
NAMES = sorted({path.stem for path in FOLDER.glob("*.py")} - PARTS_OF_OTHERS)
LIGHT = {"tick"}

pytest.importorskip("torch")


def test_each_imports():
    """All in one process, which costs little. Most of them run among the slow tests only."""
    code = f"import common, learning_ours, peer_node, {', '.join(NAMES)}"
    result = subprocess.run([sys.executable, "-c", code], cwd=FOLDER, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in LIGHT else pytest.mark.slow) for name in NAMES]
)
def test_a_quick_run_prints_its_table(folder, name):
    if name == "bad_network" and not can_make_networks():
        pytest.skip("needs root, iproute2 and /dev/net/tun")
    result = subprocess.run(
        [sys.executable, FOLDER / f"{name}.py", "--quick"], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"^\|---.*\n\| .*\d", result.stdout, re.MULTILINE), result.stdout
    assert not re.search(r"\bnan\b", result.stdout), result.stdout


def can_make_networks():
    has_tools = os.geteuid() == 0 and shutil.which("ip") and Path("/dev/net/tun").exists()
    return has_tools and subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0
