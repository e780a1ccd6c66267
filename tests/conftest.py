import gc
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Set before rclpy or ONNX Runtime is imported; the processes that tests start inherit them.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start hundreds of processes
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")])
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


_frozen_modules = 0


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Each command that runs in this process ends in a collection, which need not search the libraries again."""
    global _frozen_modules
    if len(sys.modules) > _frozen_modules + 20:
        _frozen_modules = len(sys.modules)
        gc.collect()
        gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """No encoder comes from the user's cache, or stays there. The hub's downloads keep their place."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("HF_HOME", str(usual / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def rtcontrol(folder, capsys):
    """Runs a command in this process, and returns its status and what it printed."""
    from support.commands import run_here

    def run(*words):
        result = run_here(capsys, *words)
        if _IS_BASE_INSTALL and (said := _LACKS_AN_EXTRA.search(result.err)):
            pytest.skip(said[0])
        return result

    return run


@pytest.fixture
def start(folder):
    """Starts a command as a real process. Whatever is left of it is ended after the test."""
    from support.commands import Command

    commands = []

    def start(*words, **options):
        if _IS_BASE_INSTALL and {"train", "learn", "sim", "--sim"}.intersection(words):
            pytest.skip("needs torch or mujoco")
        commands.append(Command(folder, *words, **options))
        return commands[-1]

    yield start
    for command in commands:
        command.close()
        print(command.output)


@pytest.fixture
def standin():
    """Makes a robot in plain rclpy."""
    from support.standin import StandIn

    robots = []

    def make(**options):
        robots.append(StandIn(**options))
        return robots[-1]

    yield make
    for robot in robots:
        robot.close()


@pytest.fixture
def go1():
    """The folder with MuJoCo Playground's Go1 policy and scene, which the repository does not hold."""
    path = Path(__file__).parents[2] / "shared" / "go1"
    if not (path / "policy.onnx").exists():
        pytest.skip("../shared/go1 is absent")
    return path


@pytest.fixture
def needs_opengl():
    from rtcontrol.errors import UserError
    from rtcontrol.simulation.opengl import open_context

    try:
        open_context(8, 8, beside_a_window=False).free()
    except UserError as error:
        pytest.skip(str(error))


_IS_BASE_INSTALL = not find_spec("torch")
_EXTRAS = (
    "torch|safetensors|tensorboard|mujoco|gymnasium|minari|h5py|mcap_ros2|rosbags|matplotlib|av|pyarrow"
    "|huggingface_hub|transformers|websockets"
)
_LACKS_AN_EXTRA = re.compile(f"No module named '({_EXTRAS})|needs ({_EXTRAS}), which is not installed")


def _skip_for_lack_of_an_extra(report, path):
    """In the base install only, so that nothing skips unnoticed beside torch."""
    said = (
        report.failed and _IS_BASE_INSTALL and _LACKS_AN_EXTRA.search(f"{report.longrepr}{report.sections}")
    )
    if said:
        report.outcome, report.longrepr = "skipped", (str(path), 0, f"needs {said[1] or said[2]}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _skip_for_lack_of_an_extra((yield), collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _skip_for_lack_of_an_extra((yield), item.path)
