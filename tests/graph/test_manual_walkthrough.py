"""The manual's way from a scene to a deployed policy, by its own commands."""

import shlex

import pytest
from cli.test_manual import DOCS, examples
from support.commands import summary

pytestmark = pytest.mark.slow


def test_from_a_scene_through_init_doctor_train_and_export_to_deploy(start, folder, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv(
        "ROS_DOMAIN_ID", "19"
    )  # it uses the robot's plain topics, which no other test may share
    (folder / "scene.xml").write_text((DOCS.parent / "sim/pendulum/scene.xml").read_text())
    text = "".join(examples("your-robot.md", "sh", "Rehearse with a MuJoCo scene"))
    lines = text.replace("--steps 2000", "--steps 300").splitlines()
    for program, *words in (shlex.split(line, comments=True) for line in lines):
        if program == "rtcontrol" and words[-1] == "&":
            start(*words[:-1]).wait_for("simulating")
        elif program == "rtcontrol":
            command = start(*words)
            assert command.finish() == 0, command.output
    assert summary("runs/mine")["received"] == 300 and "steps 100/100" in command.output
