"""`init --tool`, and `record` with a Python function."""

import json

import numpy as np
import pytest
from cli.test_manual import examples
from support.arms import LIFT, SHARED_TOOLS, URDF, Played, arm, shared_arm
from support.commands import SMALL_LEARNER, logged

from rtcontrol.cli.rehearsal import rehearse
from rtcontrol.config.assets import builtin_robots

BUILT_IN = builtin_robots()["arm-reach"].parent


def reaches_its_goals_and_works_its_gripper(description):
    for seed in range(3):
        robot = Played(description, seed)
        for _ in range(40):
            gap = robot["goal.error"] - 0.1 * robot["tool.linear_velocity"]
            robot.play(np.clip(0.3 * gap / description.actions.scale, -1, 1))
        assert np.linalg.norm(robot["goal.error"]) < 0.01
    for part in description.actions.parts[1:]:
        for action, name in ([0, 0, 0, 0, 1], "shut"), ([0, 0, 0, 1, 0], "open"):
            robot.play(action, 25)
            span = part.high[0] - part.low[0]
            assert robot["joints.position"][-1] == pytest.approx(part.choices[name][0], abs=0.03 * span)


@pytest.mark.parametrize("scene", ["scene.xml", "arm.xml"])
def test_init_writes_an_arm_that_trains_with_or_without_a_keyframe(rtcontrol, scene):
    result = rtcontrol("init", "it", "--mjcf", BUILT_IN / scene, "--tool", "tcp")
    assert result.status == 0 and ("default_pose is made up" in result.out) == (scene == "arm.xml")
    reaches_its_goals_and_works_its_gripper(arm(robot="it"))
    assert rtcontrol("train", "it", "--lockstep", "--steps", 45, "--out", "run", *SMALL_LEARNER).status == 0
    assert json.loads(rtcontrol("eval", "run", "--episodes", 1, "--json").out)["success_rate"] is not None


@pytest.mark.parametrize("name", SHARED_TOOLS)
def test_init_on_other_peoples_arms(rtcontrol, name):
    assert rtcontrol("init", "it", "--mjcf", shared_arm(name), "--tool", SHARED_TOOLS[name]).status == 0
    description = arm(robot="it")
    ends = {"panda": [0.04, 0], "so101": [1.7453, -0.17453], "ur5e": [], "ur5e_2f85": [0, 0.8]}
    assert [end.item() for part in description.actions.parts for end in part.choices.values()] == ends[name]
    reaches_its_goals_and_works_its_gripper(description)


def test_init_from_a_urdf_is_cautious_and_needs_no_meshes(rtcontrol, folder):
    (folder / "arm.urdf").write_text(URDF)
    result = rtcontrol("init", "it", "--urdf", "arm.urdf", "--tool", "tcp")
    assert result.status == 0 and "`rtcontrol doctor` says where the tool is" in result.out
    real = arm(robot="it")
    tool, gripper = real.actions.parts
    assert tool.arm.settings.base == "link0" and "finger" not in result.out
    assert tool.steps.step == 0.01 and real.command_limits.max_change[:6].max() <= 0.1
    assert {name: end.item() for name, end in gripper.choices.items()} == {"open": 0.04, "shut": 0}
    assert (
        real.changed({"reset.home": {}}).reset.home.joints[-1] == "finger"
        and real.robot.default_pose["finger"] == 0.04
    )
    pose = tool.arm.chain.at(np.array([real.robot.default_pose[joint] for joint in tool.joints]))
    assert (tool.steps.box.low < pose.position).all() and (pose.position < tool.steps.box.high).all()
    assert np.linalg.svd(pose.jacobian[:3], compute_uv=False)[-1] > 0.1


def test_init_doubts_a_tool_on_a_finger(rtcontrol):
    result = rtcontrol("init", "it", "--mjcf", BUILT_IN / "scene.xml", "--tool", "left_finger")
    assert "finger counts as a joint of the arm, but looks like one of several fingers" in " ".join(
        result.out.split()
    )


def test_the_guides_robot_file_and_task_fit_what_init_writes(rtcontrol, folder):
    (folder / "arm.urdf").write_text(URDF)
    assert rtcontrol("init", "my_arm", "--urdf", "arm.urdf", "--tool", "tcp").status == 0
    (folder / "my_arm" / "lift.yaml").write_text(examples("arms.md", "yaml")[0])
    with (folder / "my_arm" / "task.py").open("a") as task:
        task.write(examples("arms.md", "python")[0])
    description = arm(robot="my_arm/lift.yaml")
    rehearse(description, simulated=False, view=False)
    assert description.spaces.observation_size == 15 and description.reset.home


@pytest.mark.parametrize("block", examples("tools.md", "yaml"))
def test_the_manuals_fragments_load(folder, block):
    (folder / "robot.yaml").write_text(f"extends: arm-lift\n{block}")
    robot = Played(arm(robot="robot.yaml"))
    robot.play([0, 0, -1], 3)
    assert robot["tool.linear_velocity"][2] < -0.01


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--tool", "tcp"), "needs the arm's geometry"),
        (("--urdf", "arm.urdf", "--tool", "tool0"), "unknown site, body or link 'tool0'"),
        (("--urdf", "arm.urdf", "--tool", "link2"), "a step needs three joints"),
        (("--urdf", "arm.urdf", "--tool", "link0"), "no joint moves 'link0'"),
        (("--urdf", "arm.urdf", "--tool", "tcp", "--interface", "effort"), "--interface"),
        (("--mjcf", BUILT_IN.parent / "arm-lift" / "scene.xml", "--tool", "cube"), "no named hinge or slide"),
    ],
)
def test_init_names_a_mistake_and_writes_nothing(rtcontrol, folder, words, cause):
    (folder / "arm.urdf").write_text(URDF)
    result = rtcontrol("init", "it", *words)
    assert result.status == 2 and cause in result.err and not (folder / "it").exists()


@pytest.mark.parametrize("name", ["arm-reach", "arm-lift"])
@pytest.mark.parametrize("kind", ["Float64MultiArray", "PoseStamped"])
def test_the_shipped_policies_succeed(rtcontrol, name, kind):
    result = rtcontrol("eval", name, "--episodes", 2, f"--set=actions.arm.type={kind}", "--json")
    assert json.loads(result.out)["success_rate"] == 1


def test_the_example_demonstrator_lifts_the_cube_and_repeats_for_a_seed(rtcontrol):
    for out in "one", "two":
        result = rtcontrol(
            "record", "arm-lift", "--lockstep", "--policy", LIFT, "--episodes", 3, "--out", out
        )
        assert result.status == 0 and "3 of them succeeded" in result.out
    assert rtcontrol("learn", "arm-lift", "--offline", "one", "--updates", 5, "--out", "clone").status == 0
    assert "of 1 succeeded" in rtcontrol("eval", "clone", "--episodes", 1).out
    steps = logged("one")
    assert steps["learnable"].all() and steps["reward"].sum() == 3 == steps["terminated"].sum()
    assert steps["action"].tolist() == logged("two")["action"].tolist()


def test_a_demonstrator_that_is_a_class_is_made_anew_for_each_episode(rtcontrol, folder):
    (folder / "mine.py").write_text(
        "class Counting:\n    count = 0\n    def __call__(self, state, rng):\n"
        "        self.count += 1\n        return [self.count / 4]\n"
    )
    words = "--policy", "mine.py:Counting", "--episodes", 2, "--set=episode_seconds=0.15", "--set=rate_hz=20"
    assert rtcontrol("record", "pendulum", "--lockstep", *words, "--out", "run").status == 0
    assert logged("run")["action"].ravel().tolist() == [0.25, 0.5, 0.75] * 2


@pytest.mark.parametrize(
    ("policy", "status", "cause"),
    [
        ("mine.py", 2, "name a function in that file"),
        ("none.py:act", 2, "there is no file none.py"),
        ("mine.py:shrot", 2, "unknown function 'shrot'"),
        ("mine.py:short", 1, "{'continuous': [tool.x, tool.y, tool.z], 'choices': 'open' or 'shut'}"),
        ("mine.py:fails", 1, "the demonstrator failed: ZeroDivisionError"),
    ],
)
def test_a_demonstrators_mistake_is_named(rtcontrol, folder, policy, status, cause):
    (folder / "mine.py").write_text("short = lambda state, rng: [0, 0]\nfails = lambda state, rng: 1 / 0\n")
    result = rtcontrol("record", "arm-lift", "--lockstep", "--policy", policy)
    assert result.status == status and cause in " ".join(result.err.split())
