import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from cli.test_manual import examples
from support.commands import summary

from rtcontrol.cli.parser import build_parser, typed
from rtcontrol.cli.ros_args import translated
from rtcontrol.errors import UserError
from rtcontrol.launcher.launch_arguments import ARGUMENTS, command_line
from rtcontrol.launcher.run_commands import RUN_COMMANDS
from rtcontrol.launcher.run_options import OPTIONS, RunOptions


def parsed(command, **values):
    words = command_line(command, dict.fromkeys(ARGUMENTS[command], "") | values)
    return typed(build_parser().parse_args(translated(words)))


def meant(options):
    delay = [] if options.delay is None else [f"delay={options.delay}"]
    namespace = options.whole_namespace
    return replace(options, namespace=namespace, outer_namespace="", delay=None, set=options.set + delay)


@pytest.mark.parametrize("command", ARGUMENTS)
def test_every_launch_argument_and_ros_parameter_reaches_the_command(command):
    required = {RUN_COMMANDS[command].positional: "given"} if RUN_COMMANDS[command].needs_positional else {}
    for name, argument in ARGUMENTS[command].items():
        value = {"remap": "a:=b", "twist": "-1,0,0", "log_level": "warn"}.get(name, "3")
        value = value if argument.switch_on is None else str(argument.switch_on)
        values = required | {name: value.lower()}
        assert parsed(command, **values) != parsed(command, **required), name
        parameters = [word for pair in values.items() for word in ("-p", ":=".join(pair))]
        words = translated([command, "--ros-args", *parameters])
        assert meant(typed(build_parser().parse_args(words))) == meant(parsed(command, **values)), name


def test_the_launch_arguments_of_the_first_release_remain():
    common = "robot seed delay namespace remap use_sim_time view set"
    released = {
        "train": f"{common} algo steps out sim arm learner keys insecure resume init_from demos device robots",
        "deploy": f"{common} policy sim shadow arm record steps",
        "sim": common,
    }
    for command, names in released.items():
        assert set(names.split()) <= set(ARGUMENTS[command])


def test_every_option_belongs_to_a_command_and_is_empty_until_given():
    assert {name for command in RUN_COMMANDS.values() for name in command.options} == set(OPTIONS)
    assert parsed("train") == RunOptions()
    assert parsed("train", steps="1e3", out="run", remap="a:=b, c:=d") == RunOptions(
        steps=1000, out=Path("run"), remap=[("a", "b"), ("c", "d")]
    )


def test_help_lists_the_algorithms_and_imports_nothing_heavy():
    words = [sys.executable, "-X", "importtime", "-m", "rtcontrol", "train", "--help"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "rtcontrol.cli.parser" in imported and "dcac" in result.stdout
    assert not imported & {"numpy", "pydantic", "yaml", "rich", "torch"}


def test_values_stay_whole():
    args = parsed(
        "train",
        robot="-my robot; rm.yaml",
        sim="False",
        set="algo.hidden=[64, 64] delay=2,name=a b remap./a=/b",
    )
    assert (args.robot, args.no_sim, args.set) == (
        "-my robot; rm.yaml",
        True,
        ["algo.hidden=[64, 64]", "delay=2", "name=a b", "remap./a=/b"],
    )
    with pytest.raises(UserError, match="true or false"):
        parsed("train", sim="flase")


@pytest.mark.parametrize(
    ("command", "arguments"),
    [("train", {"out": "run"}), ("deploy", {"policy": "pendulum", "sim": "true", "record": "run"})],
)
def test_under_launch(folder, command, arguments):
    service = pytest.importorskip(
        "launch.launch_service", reason="ROS 2's launch is not installed"
    ).LaunchService()
    service.context.launch_configurations.update(arguments | {"steps": "50"})
    launch_file = runpy.run_path(str(Path(__file__).parents[2] / "launch" / f"{command}.launch.py"))
    service.include_launch_description(launch_file["generate_launch_description"]())
    assert service.run() == 0
    assert summary("run")["steps"] == 50


def test_the_manuals_launch_file_includes_ours_under_a_namespace(folder, monkeypatch):
    pytest.importorskip("launch_ros", reason="ROS 2's launch_ros is not installed")
    from launch import LaunchService
    from launch.event_handlers import OnProcessIO

    (folder / "share/ament_index/resource_index/packages").mkdir(parents=True)
    (folder / "share/ament_index/resource_index/packages/rtcontrol").touch()
    (folder / "share/rtcontrol").symlink_to(Path(__file__).parents[2])
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(folder), prepend=":")
    (folder / "params.yaml").write_text(examples("ros.md", "yaml")[0])
    (folder / "cell.launch.py").write_text(examples("ros.md", "python")[0])
    service = LaunchService()
    said = bytearray()
    service.context.register_event_handler(OnProcessIO(on_stdout=lambda event: said.extend(event.text)))
    service.context.launch_configurations.update({"sim": "true", "steps": "20", "record": "run"})
    service.include_launch_description(runpy.run_path("cell.launch.py")["generate_launch_description"]())
    assert service.run() == 0
    assert "blend_seconds: 0.5" in (folder / "run/robot.yaml").read_text()
    assert "in the namespace /left_arm/rtcontrol_" in said.decode()
