"""--ros-args, parameter files, and what the launch files make of their surroundings."""

import codecs
from pathlib import Path

import pytest
import yaml
from cli.test_manual import examples

from rtcontrol.catalog import find_policy, find_robot
from rtcontrol.cli.options import assignments
from rtcontrol.cli.parser import build_parser, typed
from rtcontrol.cli.ros_args import translated
from rtcontrol.config.ros_parameters import as_parameters
from rtcontrol.launcher.launch_arguments import command_line
from rtcontrol.notices import Level

EXAMPLES = sorted(map(str, (Path(__file__).parents[2] / "examples").glob("*.yaml")))
MODES = {
    "stand": {"keyframes": [{"pose": "default_pose", "seconds": 2}]},
    "walk": {"policy": "own", "from": ["stand"]},
}
PARAMETERS = """\
/**:
  ros__parameters:
    steps: 100
    delay: 2
    safety:
      blend_seconds: 0.25
    algo.lr: 3e-4
"""


def options(*words):
    return typed(build_parser().parse_args(translated(list(words))))


def changes(*words):
    return assignments(options(*words), learns=True)[0]


@pytest.fixture
def file(folder):
    def file(text):
        (folder / "params.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return "--ros-args", "--params-file", "params.yaml"

    return file


def test_what_launch_gives_every_node_is_taken():
    ros_args = "-r __ns:=/a -r __node:=x -r a:=b -p use_sim_time:=True --log-level WARN --disable-stdout-logs"
    args = options("deploy", "--ros-args", *ros_args.split(), "--ros-args", "--", "p")
    assert (args.policy, args.whole_namespace, args.log_level) == ("p", "/a", Level.WARN)
    assert assignments(args)[0] == {"use_sim_time": True, "remap.a": "b"}
    assert options("arm", "--ros-args", "-r", "__ns:=/a", "--log-level", "debug").namespace == "/a"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--namespace b --ros-args -r __ns:=/a", "/a"),
        ("--namespace=/b --ros-args -r __ns:=/a", "/a"),
        ("--namespace b --ros-args -r __ns:=/", "/"),
        ("--ros-args -r __ns:=/a -- --namespace b", "b"),
        ("--ros-args -r __ns:=/a -- --namespace=", ""),
        ("--ros-args -r __ns:=/a -- --namespace b --ros-args -r __ns:=/c", "/c"),
    ],
)
@pytest.mark.parametrize("command", ["train --no-sim", "deploy p", "sim", "doctor r", "arm"])
def test_of_two_namespaces_the_last_one_counts(command, words, expected):
    args = options(*command.split(), *words.split())
    assert (args.namespace, getattr(args, "outer_namespace", "")) == (expected, "")


def test_another_loggers_level_is_not_ours():
    levels = "--log-level", "a.rtcontrol_policy:=error", "--log-level", "rcl:=debug", "--log-level", "info"
    assert options("train", "--ros-args", *levels).log_level is Level.ERROR


def test_robot_file_keys_are_parameters_under_their_dotted_names():
    rules = "safety.blend_seconds:=0.5", "latency_ms:=[0, 20]", "observation.1.scale:=2", "name:='007'"
    given = changes("sim", "--ros-args", *(word for rule in rules for word in ("-p", rule)))
    robot = find_robot("pendulum", given).robot.to_values()
    assert (robot["safety"]["blend_seconds"], robot["name"]) == (0.5, "007")
    assert (list(robot["latency_ms"]), robot["observation"][1]["scale"]) == ([0, 20], 2)


@pytest.mark.parametrize(
    "saved",
    [
        PARAMETERS,
        codecs.BOM_UTF8 + PARAMETERS.replace("\n", "\r\n").encode(),
        PARAMETERS.encode("utf-16"),
        PARAMETERS.replace("/**", "rtcontrol_policy"),
        PARAMETERS.replace("/**", "/**/rtcontrol_policy"),
    ],
    ids=["plain", "Windows", "UTF-16", "by name", "in any namespace"],
)
def test_a_parameter_file(file, saved):
    args = options("train", *file(saved))
    assert args.steps == 100
    assert assignments(args, learns=True) == ({"delay": 2, "safety.blend_seconds": 0.25}, {"lr": 3e-4})


def test_the_file_that_launch_writes_for_a_node(file):
    written = yaml.dump({"/right/policy": {"ros__parameters": {"latency_ms": (0, 20)}}})
    names = "-r", "__node:=policy", "-r", "__ns:=/right"
    assert changes("deploy", "p", *file(written), *names) == {"latency_ms": [0, 20]}


def test_the_manuals_parameter_file(file):
    args = options("deploy", *file(examples("ros.md", "yaml")[0]))
    _, description = find_policy(args.policy, args.robot, assignments(args)[0], print)
    assert description.robot.safety.blend_seconds == 0.5


def test_flags_go_before_rules_and_rules_before_files(file):
    from_file = file(PARAMETERS)
    rules = "--ros-args", "-p", "steps:=7", "-p", "delay:=3"
    assert (options("train", *rules, *from_file).steps, changes("train", *rules, *from_file)["delay"]) == (
        7,
        3,
    )
    words = "train", *rules, *from_file, "--", "--steps=9", "--set=delay=4"
    assert (options(*words).steps, changes(*words)["delay"]) == (9, 4)


def test_one_file_serves_two_robots_and_other_nodes(file, capsys):
    words = file(
        """
        /left/rtcontrol_policy: {ros__parameters: {delay: 1, policy: left.onnx}}
        right: {rtcontrol_policy: {ros__parameters: {delay: 2, policy: right.onnx}}}
        /**: {ros__parameters: {delay: 5, rate_hz: 25, update_rate: 500, algo: {lr: 0.1}, out: run}}
        controller_manager: {ros__parameters: {delay: 9}}
        """
    )
    for side, delay in (("left", 1), ("right", 2)):
        args = options("deploy", *words, "-r", f"__ns:=/{side}")
        assert (args.policy, assignments(args)[0]) == (f"{side}.onnx", {"delay": delay, "rate_hz": 25})
    assert "update_rate is no parameter of rtcontrol" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        *((name, {}) for name in ("pendulum", "pendulum-pixels", "rover", *EXAMPLES)),
        (
            "quadruped",
            {"modes": MODES, "remap": {"/imu": "filtered/imu"}, "reset.prompt": "[left]: stand it up"},
        ),
    ],
)
def test_a_dump_turns_a_changed_robot_back(file, name, keys):
    robot = find_robot(name, keys).robot.to_values()
    nested = {}
    for key, value in as_parameters(robot).items():
        *parents, last = key.split(".")
        holder = nested
        for part in parents:
            holder = holder.setdefault(part, {})
        holder[last] = value
    dump = yaml.dump({"/rtcontrol_0123abcd/rtcontrol_policy": {"ros__parameters": nested}})
    changed = {"rate_hz": 40, "observation.0.scale": 3}
    assert find_robot(name, changed | changes("train", *file(dump))).robot.to_values() == robot


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-p rate:=3", "Did you mean 'rate_hz'"),
        ("-p safety.blend_second:=3", "blend_seconds"),
        ("-p rate_hz:=fast", "rate_hz"),
        ("-p steps", "NAME:=VALUE"),
        ("-p", "a value should follow"),
        ("-p other:steps:=3", "no node here is called other"),
        ("--log-level loud", "debug, info, warn, error, fatal"),
        ("--params-file absent.yaml", "cannot read absent.yaml"),
        ("--enclave /a", "not --enclave"),
        ("-r __ns:=/a-b", "a-b"),
    ],
)
def test_bad_arguments_are_refused(rtcontrol, words, said):
    pytest.importorskip("rclpy")
    result = rtcontrol("deploy", "pendulum", "--ros-args", *words.split())
    assert result.status == 2 and said in result.err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "has no parameters"),
        ("steps: 3", "'steps' is out of place"),
        ("extends: pendulum", "looks like a robot file"),
        ("/**: {ros_parameters: {steps: 3}}", "two underscores"),
        ("/**: {ros__parameters: {stpes: 3}}", "Did you mean 'steps'"),
        ("/**: {ros__parameters: {steps: }}", "steps has no value"),
        ("/**: {ros__parameters: {steps: [1, 2]}}", "one value, not a list"),
        ("/**: {ros__parameters: {algo.lr: 1, algo: {lr: 2}}}", "given twice"),
        ("/left/rtcontrol_policy: {ros__parameters: {steps: 3}}", "nothing for the node /rtcontrol_policy"),
    ],
)
def test_bad_files_are_refused(rtcontrol, file, folder, text, said):
    result = rtcontrol("train", *file(text))
    assert result.status == 2 and said in result.err and "params.yaml" in result.err
    assert not (folder / "runs").exists()


@pytest.mark.parametrize(
    ("pushed", "given", "expected"),
    [
        ("/cell", "", "/cell"),
        ("/cell", "arm", "/cell/arm"),
        ("/cell", "/arm", "/arm"),
        ("/cell/arm", "arm", "/cell/arm"),
        ("/", "", ""),
    ],
)
@pytest.mark.parametrize("command", ["train", "deploy", "sim"])
def test_an_included_launch_file_takes_the_pushed_namespace(command, pushed, given, expected):
    words = command_line(command, {"ros_namespace": pushed, "namespace": given, "policy": "p"})
    assert options(*words).whole_namespace == expected


def test_launch_arguments_go_before_the_file_and_the_file_before_the_group(file):
    file("/**: {ros__parameters: {policy: p, arm: true, steps: 5, delay: 1}}")
    group = [("use_sim_time", True), ("delay", 4), ("wheel_radius", 0.1), ("latency_ms", (0, 20))]
    configurations = {"params_file": "params.yaml", "arm": "false", "steps": "6", "global_params": group}
    args = options(*command_line("deploy", configurations | {"ros_remaps": [("a", "/b"), ("~/c", "d")]}))
    assert (args.policy, args.arm, args.steps) == ("p", False, 6)
    assert assignments(args)[0] == {"use_sim_time": True, "delay": 1, "latency_ms": [0, 20], "remap.a": "/b"}
