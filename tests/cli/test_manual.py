import json
import re
import runpy
from pathlib import Path

import pytest
from support.robots import TWO_JOINTS

from rtcontrol.catalog import find_robot
from rtcontrol.config import schema
from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.config.yaml_text import parse_yaml
from rtcontrol.policies.named_inputs import named_inputs
from rtcontrol.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language, section=None):
    """The page's code blocks in that language, or only those under one heading."""
    text = (DOCS / page).read_text(encoding="utf-8")
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def keys(page, section=None):
    return parse_yaml(examples(page, "yaml", section)[0], page)


def test_the_manuals_gripper_camera_and_joystick_load():
    parts = keys("robot-file.md", "What the policy commands")
    spaces = Description({"name": "arm", "rate_hz": 20} | parts | keys("cameras.md") | keys("data.md")).spaces
    assert (spaces.action_size, spaces.choices, spaces.image_shape) == (4, (2,), (9, 84, 84))


def test_the_manuals_gripper_action_loads():
    (block,) = (one for one in examples("robot-file.md", "yaml") if "GripperCommand" in one)
    action = parse_yaml(block, "robot-file.md")
    (channel,) = Description(TWO_JOINTS | action).actions.channels
    assert (channel.action_type, channel.max_effort) == ("control_msgs/action/GripperCommand", 20)


@pytest.mark.parametrize(
    ("base", "page", "section"),
    [
        ("pendulum", "robot-file.md", "Limits"),
        ("pendulum", "robot-file.md", "Make the simulator less perfect"),
        ("quadruped", "robot-file.md", "What the policy sees"),
        ("quadruped", "your-robot.md", "Resets"),
        ("pendulum", "your-robot.md", "Rewards from topics"),
    ],
)
def test_the_manuals_fragments_load(folder, base, page, section):
    (folder / "robot.yaml").write_text(f"extends: {base}\n{examples(page, 'yaml', section)[0]}")
    assert find_robot("robot.yaml", {}).robot != find_robot(base, {}).robot


def test_the_manuals_keys_for_others_policies_load():
    sensors = {"joints": "JointState", "imu": "Imu", "cmd_vel": "Twist"}
    robot = {"name": "legs", "rate_hz": 50, "delay": 0}
    robot["sensors"] = {name: {"topic": name, "type": kind} for name, kind in sensors.items()}
    blocks = examples("robot-file.md", "yaml", "Match a policy that was trained elsewhere")
    joints, *others = (parse_yaml(block, "robot-file.md") for block in blocks)
    described = [Description(robot | joints | more) for more in ({}, *others)]
    assert [one.spaces.observation_size for one in described] == [6, 8, 36, 12]
    cuts = named_inputs(described[2].robot.policy, described[2]).cuts
    assert {name: len(places) for name, places in cuts.items()} == {"proprio": 6, "recent": 18}


def test_the_manuals_whole_file_is_the_pendulum():
    described = Description(keys("robot-file.md", "A whole file"))
    assert contract_of(described) == contract_of(find_robot("pendulum", {}))


def test_the_manuals_robot_file_and_task_train(rtcontrol, folder):
    (folder / "robot.yaml").write_text(examples("robot-file.md", "yaml", "Build on another file")[0])
    (folder / "my_task.py").write_text("".join(examples("tasks.md", "python")[:2]))
    (folder / "my_loss.py").write_text(examples("algorithms.md", "python")[0])
    words = ("--algo=ppo", "--set=algo.extra_loss=my_loss.py:smoothness", "--set=max_action_seconds=0.1")
    result = rtcontrol(
        "train", "robot.yaml", "--set", "task=my_task.py:Reach", "--lockstep", "--steps", 60, *words
    )
    assert (result.status, result.err) == (0, "")


@pytest.mark.parametrize("name", ["robot-file-reference.md", "command-reference.md", "robot.schema.json"])
def test_the_generated_reference_is_current(name):
    pytest.importorskip("jsonschema", reason="the files are made with the versions of `make setup`")
    generated = runpy.run_path(str(DOCS / "make_reference.py"))["generated"]()
    assert (DOCS / name).read_text(encoding="utf-8") == generated[name], "run `python docs/make_reference.py`"


def kinds_of(base):
    return [base, *(kind for child in base.__subclasses__() for kind in kinds_of(child))]


def test_the_reference_has_a_row_with_a_sentence_for_every_key():
    text = (DOCS / "robot-file-reference.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([\w.]+)` \|.*\| (.*) \|$", text, re.MULTILINE)
    sections = [one for one in kinds_of(Settings) if one.__module__.startswith(schema.__name__)]
    fields = [(name, field) for section in sections for name, field in section.model_fields.items()]
    described = {(field.alias or name, field.description) for name, field in fields}
    assert described == {(key.rpartition(".")[2], meaning) for key, meaning in rows if key != "extends"}
    assert all(meaning.endswith(".") for _, meaning in rows)


def test_the_manuals_vendor_messages_load():
    values = keys("robot-file.md", "Any other message")
    values["action"] |= {"interface": "position", "joints": ["hip", "knee"], "low": -1, "high": 1}
    terms = [{"from": "legs.position"}, {"from": "body.orientation", "as": "projected_gravity"}]
    assert (
        Description({"name": "vendor", "rate_hz": 50, "observation": terms} | values).observation.stacked_size
        == 5
    )


def test_the_manuals_unitree_messages_are_those_of_the_example(folder):
    example = DOCS.parent / "examples" / "unitree_go2.yaml"
    simulated = parse_yaml(example.read_text(), example.name)
    simulated["sensors"] |= {
        "joints": {"topic": "joint_states", "type": "JointState"},
        "imu": {"topic": "imu", "type": "Imu"},
    }
    for key in "type", "checksum", "fields", "constants":
        del simulated["action"][key]
    simulated["action"]["gains"] = {"kp": 20, "kd": 0.5, "topic": "joint_gains"}
    (folder / "go2").mkdir()
    (folder / "go2" / "robot.yaml").write_text(json.dumps(simulated))
    (folder / "real.yaml").write_text(examples("unitree.md", "yaml")[0])
    real = find_robot("real.yaml", {})
    assert contract_of(real) == contract_of(find_robot("go2/robot.yaml", {}))
    (ours,) = real.actions.channels
    (theirs,) = find_robot(str(example), {}).actions.channels
    assert (ours.paths, ours.constants, ours.has_checksum) == (theirs.paths, theirs.constants, True)
