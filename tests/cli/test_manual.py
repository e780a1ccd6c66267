import re
from pathlib import Path

from rtcontrol.config import schema as spec
from rtcontrol.config.description import Description
from rtcontrol.config.yaml_text import parse_yaml
from rtcontrol.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_manuals_gripper_camera_and_joystick_load():
    pages = "robot-file.md", "cameras.md", "data.md"
    parts, camera, operator = (
        parse_yaml(examples(page, "yaml")[-2 if page == pages[0] else -1], page) for page in pages
    )
    spaces = Description({"name": "arm", "rate_hz": 20} | parts | camera | operator).spaces
    assert (spaces.action_size, spaces.choices, spaces.image_shape) == (4, (2,), (9, 84, 84))


def test_the_manuals_robot_file_and_task_train(rtcontrol, folder):
    (folder / "robot.yaml").write_text(examples("robot-file.md", "yaml")[0])
    (folder / "my_task.py").write_text("".join(examples("tasks.md", "python")[:2]))
    (folder / "my_loss.py").write_text(examples("algorithms.md", "python")[0])
    words = ("--algo=ppo", "--set=algo.extra_loss=my_loss.py:smoothness", "--set=max_action_seconds=0.1")
    result = rtcontrol(
        "train", "robot.yaml", "--set", "task=my_task.py:Reach", "--lockstep", "--steps", 60, *words
    )
    assert (result.status, result.err) == (0, "")


def test_the_manual_names_every_key_of_the_robot_file():
    pages = ("robot-file.md", "tasks.md", "cameras.md", "data.md", "deploying.md", "your-robot.md")
    words = {word for page in pages for word in re.findall(r"\w+", (DOCS / page).read_text())}
    sections = [
        value for value in vars(spec).values() if isinstance(value, type) and issubclass(value, Settings)
    ]
    keys = {field.alias or name for section in sections for name, field in section.model_fields.items()}
    assert keys - words == set()


def test_the_manuals_vendor_messages_load():
    values = parse_yaml(examples("robot-file.md", "yaml")[-1], "robot-file.md")
    values["action"] |= {"interface": "position", "joints": ["hip", "knee"], "low": -1, "high": 1}
    terms = [{"from": "legs.position"}, {"from": "body.orientation", "as": "projected_gravity"}]
    assert (
        Description({"name": "vendor", "rate_hz": 50, "observation": terms} | values).observation.stacked_size
        == 5
    )
