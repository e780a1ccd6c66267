import re
from pathlib import Path

from rtcontrol.robot import spec
from rtcontrol.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


def test_the_manuals_robot_file_and_task_train(rtcontrol, folder):
    page = (DOCS / "robot-file.md").read_text()
    for language, name in (("yaml", "robot.yaml"), ("python", "my_task.py")):
        (folder / name).write_text(re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
    result = rtcontrol("train", "robot.yaml", "--set", "task=my_task.py:Reach", "--lockstep", "--steps", 60)
    assert (result.status, result.err) == (0, "")


def test_the_manual_names_every_key_of_the_robot_file():
    words = set(
        re.findall(r"\w+", (DOCS / "robot-file.md").read_text() + (DOCS / "deploying.md").read_text())
    )
    sections = [
        value for value in vars(spec).values() if isinstance(value, type) and issubclass(value, Settings)
    ]
    keys = {field.alias or name for section in sections for name, field in section.model_fields.items()}
    assert keys - words == set()
