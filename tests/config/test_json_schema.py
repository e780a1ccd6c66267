from pathlib import Path

import pytest

from rtcontrol.catalog import find_robot
from rtcontrol.config.json_schema import robot_json_schema
from rtcontrol.config.yaml_text import parse_yaml, read_yaml

jsonschema = pytest.importorskip("jsonschema")

ROOT = Path(__file__).parents[2]
FILES = [
    *ROOT.glob("sim/*/robot.yaml"),
    *ROOT.glob("examples/*.yaml"),
    *ROOT.glob("tests/stored/*/run/robot.yaml"),
]


@pytest.fixture(scope="module")
def complaints():
    schema = robot_json_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    return lambda values: [
        error.json_path for error in jsonschema.Draft202012Validator(schema).iter_errors(values)
    ]


@pytest.mark.parametrize("path", sorted(FILES), ids=lambda path: str(path.relative_to(ROOT)))
def test_it_accepts_the_robot_files_that_we_ship_and_write(complaints, path):
    assert complaints(read_yaml(path)) == []
    assert complaints(find_robot(str(path), {}).robot.to_values()) == []


def test_it_accepts_a_file_that_inherits_and_drops_keys(complaints, folder):
    text = """
        extends: pendulum-pixels
        tick_sensor: null
        sensors: {camera: null, joints: {topic: /joints}}
        observation: [{from: joints.position}]
        action: {topic: /real}
        safety: {slew: {hinge: 40}, stop: null}
    """
    (folder / "robot.yaml").write_text(text)
    assert list(find_robot("robot.yaml", {}).robot.sensors) == ["joints"]
    assert complaints(parse_yaml(text, "")) == []


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("rate: 5", "$"),
        ("rate_hz: fast", "$.rate_hz"),
        ("episode_seconds: 1e308", "$.episode_seconds"),
        ("safety: {stpo: zero}", "$.safety"),
        ("safety: {slew: fast}", "$.safety.slew"),
        ("action: {interface: torque}", "$.action.interface"),
        ("observation: [{scale: 2}]", "$.observation[0]"),
    ],
)
def test_it_finds_a_mistake(complaints, text, place):
    assert complaints(parse_yaml(f"extends: pendulum\n{text}", "")) == [place]


def test_a_file_that_extends_none_needs_the_required_keys(complaints):
    assert len(complaints({"name": "arm"})) == 3
