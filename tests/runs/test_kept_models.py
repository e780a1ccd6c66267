"""A run keeps its own copy of each tool's model."""

import shutil

import pytest
from support.robots import two_joints

from rtcontrol.catalog import robot_of_run
from rtcontrol.runs.folder import RunFolder, RunSettings

pytest.importorskip("mujoco")

URDF = """<robot name="arm"><link name="base"/>
<link name="tip"><visual><geometry><mesh filename="tip.stl"/></geometry></visual></link>
<joint name="left" type="continuous"><parent link="base"/><child link="tip"/><origin xyz="0 0 0.25"/></joint>
</robot>"""
BODY = """<mujoco><worldbody><body name="tip" pos="0 0 0.5">
<joint name="right"/><geom size="0.1"/></body></worldbody></mujoco>"""


def test_a_moved_run_finds_its_tools_without_the_originals(folder):
    models = folder / "models"
    models.mkdir()
    (models / "arm.urdf").write_text(URDF)
    (models / "tip.stl").write_text("not needed")
    (models / "scene.xml").write_text('<mujoco><include file="body.xml"/></mujoco>')
    (models / "body.xml").write_text(BODY)
    tools = {
        "one": {"site": "tip", "model": "models/arm.urdf", "joints": ["left"]},
        "two": {"site": "tip", "model": "models/scene.xml", "joints": ["right"]},
    }
    run = RunFolder(folder / "run")
    run.save(two_joints({"tools": tools}), RunSettings())
    run.unlock()
    shutil.rmtree(models)
    moved = run.path.rename(folder / "moved")
    arms = robot_of_run(RunFolder(moved), {}).layout.arms
    assert [arm.chain.at([0.0]).position[2] for arm in arms.values()] == [0.25, 0.5]
    assert not list(moved.rglob("*.stl"))
