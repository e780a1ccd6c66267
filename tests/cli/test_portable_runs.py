"""A run folder holds its own task, extra loss and scene, and works wherever it is taken."""

import json
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest
from support.commands import SMALL_LEARNER, logged

from rtcontrol.config.assets import share_folder
from rtcontrol.runs.bundles import code_bundle, scene_bundle

TASK = (
    "import rtcontrol\nclass Flat(rtcontrol.Task):\n    def reward(self, before, command, after): return 2\n"
)
TASK_WITH_NEIGHBOURS = """
from pathlib import Path
import rtcontrol
from portable_parts.gains import GAIN
class Flat(rtcontrol.Task):
    def reward(self, before, command, after):
        return GAIN * float((Path(__file__).parent / "data" / "reward.txt").read_text())
"""
MESH = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
SHORT = "--lockstep", "--algo=sac", *SMALL_LEARNER


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def edit(path):
    Path(path).write_text(Path(path).read_text().replace("return 2", "return 5"))


@pytest.fixture
def succeeds(rtcontrol):
    def succeeds(*words):
        result = rtcontrol(*words)
        assert result.status == 0, result.err
        return result

    return succeeds


@pytest.fixture
def reward(succeeds):
    """Of one step, as `eval` has it."""

    def reward(run):
        result = succeeds("eval", run, "--episodes=1", "--json")
        return json.loads(result.out)["mean_return"] / 5, result.err

    return reward


@pytest.fixture
def project(folder, succeeds):
    write(
        folder / "project",
        {
            "flat.py": TASK,
            "robot.yaml": "extends: pendulum\ntask: flat.py:Flat\nepisode_seconds: 0.1\nsafety: {blend_seconds: 0}",
        },
    )
    succeeds("train", "project", "--out=project/run", "--steps=10", *SHORT)
    return folder / "project"


def as_the_first_release_wrote(run):
    (run / "sources.json").unlink()
    text = (run / "robot.yaml").read_text()
    (run / "robot.yaml").write_text(text.replace("task.py:", f"{run.parent}/flat.py:"))


def test_a_run_works_alone_on_another_computer(succeeds, reward, folder):
    files = {
        "flat.py": TASK_WITH_NEIGHBOURS,
        "portable_parts/gains.py": "GAIN = 2",
        "data/reward.txt": "1.5",
        "loss.py": "def small(policy, batch): return policy(batch.observation).square().mean()",
        "sim/scene.xml": '<mujoco><include file="parts/body.xml"/><asset><mesh file="../m.obj"/></asset></mujoco>',
        "sim/parts/body.xml": (share_folder() / "sim/pendulum/scene.xml").read_text(),
        "m.obj": MESH,
        "robot.yaml": "extends: pendulum\ntask: flat.py:Flat\nepisode_seconds: 0.1\n"
        "sim: {scene: sim/scene.xml}\nalgo: {extra_loss: 'loss.py:small'}",
    }
    write(folder / "project", files)
    succeeds(
        "train",
        "project",
        "--out=project/run",
        "--steps=10",
        *SHORT,
        "--algo=ppo",
        "--set=algo.rollout_steps=20",
    )
    shutil.move("project/run", "sent")
    shutil.rmtree("project")
    assert (folder / "sent/task/portable_parts/gains.py").is_file()
    assert reward("sent") == (3, "")
    assert succeeds("train", "--resume", "--out=sent", "--steps=40").err == ""
    assert set(logged("sent")["reward"]) == {3}
    succeeds("train", "sent", "--init-from=sent", "--out=next", "--steps=5", "--lockstep")
    shutil.rmtree("sent")
    succeeds("train", "--resume", "--out=next", "--steps=10")


@pytest.mark.parametrize("is_older", [False, True])
def test_a_copied_or_renamed_project_does_not_use_the_originals_task(project, reward, is_older):
    if is_older:
        as_the_first_release_wrote(project / "run")
    shutil.copytree(project, "copy")
    edit(project / "flat.py")
    assert reward("copy/run")[0] == 2
    project.rename("renamed")
    assert reward("copy/run") == (2, "")
    edit("copy/flat.py")
    value, notice = reward("copy/run")
    assert value == 2 and ("copy/flat.py has changed" in notice) != is_older


@pytest.mark.parametrize(("is_older", "robot"), [(False, []), (False, ["project"]), (True, ["project"])])
def test_a_task_edited_before_a_resume_is_noticed_and_not_used(project, succeeds, is_older, robot):
    if is_older:
        as_the_first_release_wrote(project / "run")
    edit(project / "flat.py")
    for steps in 20, 30:
        result = succeeds("train", *robot, "--resume", "--out=project/run", f"--steps={steps}")
        assert "flat.py has changed" in result.err
    assert set(logged("project/run")["reward"]) == {2}
    assert (project / "run/task.py").read_text() == TASK


def test_another_task_is_refused_and_an_edit_of_the_runs_own_copy_is_told(project, rtcontrol, succeeds):
    write(project, {"other.py": TASK.replace("2", "7")})
    for task in "project/other.py:Flat", "null":
        result = rtcontrol("train", "--resume", "--out=project/run", f"--set=task={task}")
        assert result.status == 2 and "would mix two rewards" in result.err
    edit(project / "run/task.py")
    result = succeeds("train", "--resume", "--out=project/run", "--steps=20")
    assert "own copy of its task was edited" in result.err
    assert logged("project/run")["reward"].tolist() == [2] * 10 + [5] * 10


def test_the_first_command_resumes_in_a_renamed_project(project, succeeds):
    succeeds("train", "project", "--demos=project/run", "--out=project/second", "--steps=10", *SHORT)
    project.rename("renamed")
    words = "--demos=renamed/run", "--out=renamed/second", "--steps=20", "--resume"
    assert succeeds("train", "renamed", *words).err == ""


def test_code_brings_only_what_it_imports_or_names(folder):
    files = {
        "task.py": "import os, near\nfrom package import inner\nNAME = 'unused.py'",
        "near.py": "import task",
        "package/__init__.py": "",
        "package/inner.py": "from . import deep\nfrom ... import outside",
        "package/deep.py": "print(__file__, 'table.csv', '..', '/', 'x' * 3, '\\0')",
        "package/table.csv": "1",
    }
    write(folder, files | {"unused.py": "", "package/unused.py": ""})
    assert set(code_bundle(folder / "task.py").files) == set(files)


@pytest.mark.parametrize(
    ("compiler", "mesh", "place"),
    [
        ('meshdir="../meshes"', "m.obj", "meshes/m.obj"),
        ('assetdir="assets"', "deep/m.obj", "sim/assets/deep/m.obj"),
        ('meshdir="{root}/meshes"', "m.obj", "meshes/m.obj"),
        ('meshdir="assets"', "{root}/a&amp;b/m.obj", "a&b/m.obj"),
        ('strippath="true"', "nowhere/m.obj", "sim/m.obj"),
        ("", "m.obj", "sim/parts/m.obj"),
    ],
)
@pytest.mark.parametrize("include", ["parts/body.xml", "{root}/sim/parts/body.xml"])
def test_a_scenes_copy_compiles_as_the_original_did(folder, compiler, mesh, place, include):
    root = folder / "project"
    files = {
        "sim/scene.xml": f'<!-- a -- b --><mujoco><compiler {compiler}/><include file="{include}"/>'
        '<asset><model name="tool" file="../tool/tool.xml"/></asset>'
        '<worldbody><body><attach model="tool" body="tip" prefix="t"/></body></worldbody></mujoco>',
        "sim/parts/body.xml": f"<mujoco><asset><mesh name='m' file='{mesh}'/></asset>"
        '<worldbody><geom type="mesh" mesh="m"/></worldbody></mujoco>',
        "tool/tool.xml": '<mujoco><asset><mesh file="tip.obj"/></asset>'
        '<worldbody><body name="tip"><geom type="mesh" mesh="tip"/></body></worldbody></mujoco>',
        "tool/tip.obj": MESH,
        place: MESH.replace("v 1", "v 2"),
    }
    write(root, {name: text.replace("{root}", str(root)) for name, text in files.items()})
    original = mujoco.MjModel.from_xml_path(str(root / "sim/scene.xml"))
    bundle = scene_bundle(root / "sim/scene.xml")
    shutil.rmtree(root)
    write(folder / "copy", {name: data.decode() for name, data in bundle.files.items()})
    copy = mujoco.MjModel.from_xml_path(str(folder / "copy" / bundle.entry))
    np.testing.assert_array_equal(copy.mesh_vert, original.mesh_vert)
