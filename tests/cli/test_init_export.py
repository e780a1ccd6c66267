"""`init --export`: what it finds, says, asks for and refuses."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from support import exports

from rtcontrol.catalog import find_policy

DEPLOY = Path("export/config/policy/v0/params/deploy.yaml")


def refusal(rtcontrol, *flags, path="export"):
    result = rtcontrol("init", "bot", "--export", path, *flags)
    assert result.status == 2 and not Path("bot").exists()
    return result.err


@pytest.mark.parametrize("path", ["export", "export/config/policy/v0", DEPLOY.parent, DEPLOY])
def test_the_folder_is_a_policy_that_needs_the_export_no_more(rtcontrol, path):
    exports.unitree()
    weights = {"save_as_external_data": True, "location": "policy.onnx.data", "size_threshold": 100}
    exports.write_model("export/config/policy/v0/exported/policy.onnx", 21, **weights)
    assert rtcontrol("init", "bot", "--export", path, "--mjcf", exports.write_scene()).status == 0
    shutil.rmtree("export")
    result = rtcontrol(
        "eval", "bot", "--twist", "0.5,0,0", "--episodes=1", "--set=episode_seconds=0.1", "--json"
    )
    assert json.loads(result.out)["episodes"][0]["steps"] == 5


def test_the_head_of_the_file_lists_all_that_was_assumed_and_given(rtcontrol):
    exports.holosoma()
    result = rtcontrol("init", "bot", "--export", "export/run.onnx", "--set", "default_pose=0.1")
    head = " ".join(Path("bot/robot.yaml").read_text().partition("\nname:")[0].replace("#", "").split())
    assumed = [
        line.removeprefix("assumed: ") for line in result.out.splitlines() if line.startswith("assumed")
    ]
    assert {"The policy runs at 50 Hz.", "action.scale is 0.25."} <= set(assumed)
    assert all(line in head for line in [*assumed, "- default_pose"])


@pytest.mark.parametrize(
    ("write", "answers"),
    [
        (exports.holosoma, {"default_pose": "[0, 0, 0, 1]"}),
        (lambda: exports.isaac_lab(gains=0), {"action.gains.kp": "80", "action.gains.kd": "2"}),
        (lambda: exports.mjlab(2, observation_names="phase"), {"observation.0.period_seconds": "0.6"}),
        (lambda: exports.rl_sar(model_name="gone.pt"), {"policy.file": "export/walk/model.onnx"}),
    ],
)
def test_what_no_convention_settles_is_asked_for(rtcontrol, write, answers):
    write()
    asked = refusal(rtcontrol)
    assert [line.split()[1] for line in asked.splitlines()[1:]] == [f"{key}=..." for key in answers]
    flags = [f"--set={key}={value}" for key, value in answers.items()]
    assert rtcontrol("init", "bot", "--export", "export", *flags).status == 0


def test_a_damping_that_is_given_also_damps_the_passive_mode(rtcontrol):
    exports.isaac_lab(gains=0)
    rtcontrol("init", "bot", "--export", "export", "--set=action.gains.kp=80", "--set=action.gains.kd=2")
    assert find_policy("bot", None, {}, print)[1].robot.modes["passive"].damping == 2


@pytest.mark.parametrize(
    "write",
    [
        lambda: exports.unitree(observations={"height_scan": exports.unitree_term()}),
        lambda: exports.unitree(observations={"obs": {"height_scan": exports.unitree_term()}}),
        lambda: exports.rl_sar(observations=["ang_vel", "height_scan"]),
        lambda: exports.mjlab(observation_names="actions,height_scan"),
        lambda: exports.isaac_lab(terms=[exports.isaac_term("height_scan", 187)]),
    ],
)
def test_an_unknown_term_is_named(rtcontrol, write):
    write()
    assert "unknown observation term 'height_scan'" in refusal(rtcontrol)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda: exports.unitree(stiffness=[1, 2]), "stiffness: has 2 values, but needs one or 4"),
        (lambda: exports.unitree(step_dt="fast"), "step_dt: should be a valid number"),
        (lambda: exports.unitree(joint_ids_map=[0, 0, 1, 2]), "one motor two joints"),
        (lambda: exports.unitree(actions={"JointEffortAction": {}}), "unknown action 'JointEffortAction'"),
        (lambda: exports.unitree(20), "the robot's observation has 21 values"),
        (lambda: exports.rl_sar(joint_mapping=[0, 1, 2, 9]), "joint_mapping: 9 is no joint's number"),
        (lambda: exports.rl_sar(dof_vel_scale=None), "dof_vel_scale: this key is required"),
        (lambda: exports.rl_gym(num_obs=30), "states 30 observations"),
        (lambda: exports.mjlab(joint_damping="1,2,x,4"), "joint_damping: could not convert"),
        (lambda: exports.mjlab(command_names="squat"), "unknown command 'squat'"),
        (lambda: exports.holosoma(kp=[1, 2, 3, float("nan")]), "kp.3: should be a finite number"),
        (lambda: exports.isaac_lab(terms=[exports.isaac_term("generated_commands", 7)]), "no wished twist"),
        (lambda: exports.write_model("export/plain.onnx", 3), "holds no export"),
        (lambda: (exports.unitree(), exports.rl_sar()), "holds 2 exports"),
        (lambda: (exports.unitree(), exports.mjlab()), "holds 2 exports"),
        (lambda: (exports.rl_sar(), Path("export/base.yaml").unlink()), "base.yaml"),
        (lambda: (exports.unitree(), DEPLOY.write_text("joint_ids_map: [0, 1")), "deploy.yaml, line 1"),
        (lambda: None, "there is no file or folder export"),
    ],
)
def test_a_bad_export_is_refused_with_its_cause(rtcontrol, write, cause):
    write()
    assert cause in refusal(rtcontrol)


def test_a_description_and_its_model_with_metadata_are_one_export(rtcontrol):
    exports.unitree()
    exports.mjlab(21)
    Path("export/run.onnx").replace(DEPLOY.parents[1] / "exported" / "policy.onnx")
    assert rtcontrol("init", "bot", "--export", "export").status == 0


def test_another_robots_scene_is_refused(rtcontrol):
    exports.mjlab()
    scene = exports.write_scene(["hip", "knee", "ankle"], ["hip"])
    assert "lacks its joints toe" in refusal(rtcontrol, "--mjcf", scene)


def test_joints_that_the_scene_calls_otherwise_can_be_renamed(rtcontrol):
    exports.rl_sar(wheel_indices=[exports.POLICY.index("toe")])
    assert rtcontrol("init", "plain/bot", "--export", "export").status == 0
    names = ["hip", "knee", "ankle", "tyre"]
    scene = f"--mjcf={exports.write_scene(names, names)}"
    assert "calls them otherwise, give --set action.joints" in refusal(rtcontrol, scene)
    for unclear in "[knee, hip, ankle, tyre]", "[tyre]":
        assert "in this order: hip, knee, ankle, toe" in refusal(rtcontrol, f"--set=action.joints={unclear}")
    assert rtcontrol("init", "bot", "--export", "export", scene, f"--set=action.joints={names}").status == 0
    renamed = yaml.safe_load(Path("bot/robot.yaml").read_text())
    del renamed["sim"]
    assert renamed == yaml.safe_load(Path("plain/bot/robot.yaml").read_text().replace("toe", "tyre"))


def test_python_tags_are_never_run(rtcontrol):
    exports.unitree()
    everything = "joint_ids: !!python/object/apply:builtins.slice [null, null, null]"
    attack = "!!python/object/apply:os.mkdir [ran]"
    text = DEPLOY.read_text().replace("joint_ids: null", everything)
    DEPLOY.write_text(text.replace("step_dt: 0.02", f"step_dt: {attack}"))
    assert "step_dt" in refusal(rtcontrol)
    DEPLOY.write_text(f"{text}unused: {attack}\n")
    assert rtcontrol("init", "bot", "--export", "export").status == 0
    assert len(find_policy("bot", None, {}, print)[1].robot.moved_joints) == 4
    assert not Path("ran").exists()


def test_names_from_an_export_stay_text(rtcontrol):
    names = ["a: b", "#c\ntask: evil.py:Task", "1e3", "null"]
    exports.holosoma(dof_names=names)
    assert rtcontrol("init", "bot", "--export", "export", "--set", "default_pose=0").status == 0
    robot = find_policy("bot", None, {}, print)[1].robot
    assert (robot.joints, robot.task) == (names, None)


def test_an_export_saved_on_windows_reads_the_same(rtcontrol):
    exports.unitree()
    rtcontrol("init", "a/bot", "--export", "export")
    DEPLOY.write_text(DEPLOY.read_text(), encoding="utf-8-sig", newline="\r\n")
    rtcontrol("init", "b/bot", "--export", "export")
    assert Path("a/bot/robot.yaml").read_text() == Path("b/bot/robot.yaml").read_text()


@pytest.mark.parametrize("name", ["robot.yaml", "policy.onnx"])
def test_nothing_is_overwritten(rtcontrol, name):
    exports.unitree()
    Path("bot").mkdir()
    Path("bot", name).write_text("mine")
    result = rtcontrol("init", "bot", "--export", "export")
    assert result.status == 2 and "never overwritten" in result.err
    assert [(path.name, path.read_text()) for path in Path("bot").iterdir()] == [(name, "mine")]


@pytest.mark.parametrize(
    "flags", [("--export=x", "--urdf=x"), ("--export=x", "--interface=effort"), ("--set=rate_hz=5",)]
)
def test_flags_that_would_be_ignored_are_refused(rtcontrol, flags):
    result = rtcontrol("init", "bot", *flags)
    assert result.status == 2 and "has no meaning" in result.err


def test_a_robot_file_that_names_no_policy_is_not_one(rtcontrol):
    rtcontrol("init", "bot")
    result = rtcontrol("eval", "bot")
    assert result.status == 2 and "names no policy" in result.err
