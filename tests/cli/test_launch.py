import runpy
from pathlib import Path

import pytest
from support.commands import summary

from rtcontrol.cli.parser import build_parser
from rtcontrol.errors import UserError
from rtcontrol.launcher.launch_arguments import ARGUMENTS, command_line


def parsed(command, **values):
    return build_parser().parse_args(command_line(command, dict.fromkeys(ARGUMENTS[command], "") | values))


@pytest.mark.parametrize("command", ARGUMENTS)
def test_every_launch_argument_reaches_the_command(command):
    required = {name: "given" for name, argument in ARGUMENTS[command].items() if argument.required}
    for name, argument in ARGUMENTS[command].items():
        value = (
            ("a:=b" if name == "remap" else "3") if argument.switch_on is None else str(argument.switch_on)
        )
        assert parsed(command, **required | {name: value}) != parsed(command, **required), name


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
