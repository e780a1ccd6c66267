import re

import pytest
from support.robots import two_joints

from rtcontrol.catalog import find_robot
from rtcontrol.config.assets import builtin_robots
from rtcontrol.config.contract import contract_of, fit, latency_warning
from rtcontrol.config.loading import parse_assignments
from rtcontrol.config.yaml_text import dump_yaml, parse_yaml
from rtcontrol.errors import UserError

PENDULUM = builtin_robots()["pendulum"].read_text()


def read(folder, data, name="robot.yaml"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return find_robot(str(folder / name), {})


@pytest.mark.parametrize(
    "saved",
    [
        PENDULUM.encode("utf-8-sig"),
        PENDULUM.encode("utf-16"),
        PENDULUM.replace("\n", "\r\n"),
        PENDULUM.replace("\n", "\t \n"),
        PENDULUM.replace("rate_hz: 50", "rate_hz: 5e1").replace("delay: 1", "delay: 1.0"),
        PENDULUM.replace("rate_hz: 50", "rate_hz: 050").replace("0.125", "125e-3"),
        PENDULUM.replace("low: -2", "low:\u00a0\u22122.0"),
        ("# 5° off\n" + PENDULUM).encode("cp1252"),
        "---\n" + PENDULUM + "...\n",
    ],
    ids=["bom", "utf-16", "crlf", "trailing-tabs", "exponent", "leading-zero", "pasted", "cp1252", "markers"],
)
def test_a_file_reads_the_same_however_it_was_saved(folder, saved):
    assert read(folder, saved).robot == find_robot("pendulum", {}).robot


def test_numbers_and_words_read_as_meant():
    assert parse_yaml("[3e-4, 1e6, on, no, 1:30, 1_000]", "") == [3e-4, 1e6, "on", "no", "1:30", 1000]
    robot = two_joints({"action.joints": ["on", "no"], "safety.allow_other_publishers": "yes"}).robot
    assert (robot.action.joints, robot.safety.allow_other_publishers) == (["on", "no"], True)


def test_text_that_looks_like_a_number_survives_being_written():
    values = {"name": "1e6", "joints": ["on", "3e-4", "010"], "lr": 1e-7}
    assert parse_yaml(dump_yaml(values), "") == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nrate_hz: 1\nname: b\n", "line 3: duplicate key 'name', first given on line 1"),
        ("name: a\nsensors:\n\tjoints: 1\n", "line 3.*indent with spaces"),
        ("", "is not a robot file"),
        ("extends: robot.yaml", "circle"),
        ("extends: pendulm", "Did you mean 'pendulum'"),
        ("a: !!python/object/apply:os.getcwd []", "line 1.*constructor"),
        ("a: " + "[" * 100, "nested more than 20"),
        ("a: &a [*a]", "expands"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(9)), "expands"),
        ("#" * 200_000, "larger than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(folder, text, message):
    with pytest.raises(UserError, match=message):
        read(folder, text)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate": 5}, "unknown key 'rate'. Did you mean 'rate_hz'?"),
        ({"safety.stpo": "zero"}, "safety: unknown key 'stpo'"),
        ({"rate_hz": "fast"}, "rate_hz: should be a valid number, not 'fast'"),
        ({"delay": True}, "delay: should be a valid integer"),
        ({"delay": 1.5}, "delay: should be a valid integer"),
        ({"action.low": 3}, "low (3) must be below high (2) for 'left'"),
        ({"action.low": float("nan")}, "action.low: should be a finite number"),
        ({"action.high": [1, 2, 3]}, "action.high: has 3 values, but needs one or 2"),
        ({"action.joints": ["left", "left"]}, "'left' is listed twice"),
        ({"action.topic": "my commands"}, "is not a ROS name"),
        ({"latency_ms": [30, 10]}, "low (30) is above high (10)"),
        ({"sensors.joints.type": "Joints"}, "Gymnasium, Image, Imu, JointState"),
        ({"observation.0.from": "joints.angle"}, "observation.0: unknown source 'joints.angle'"),
        ({"observation.0.offset": "default_pose"}, "gives no default_pose"),
        ({"observation.0.value": [1]}, "`value` does not apply to joints.position"),
        ({"action.interface": "position", "safety.stop": "zero"}, "Use `hold`, or state the pose"),
        ({"safety.stop": "hold"}, "`hold` would keep up the last effort"),
        ({"action.low": 1}, "safety.stop: 0 is outside 1..2"),
        ({"safety.stale_after_ms": 10}, "must be longer than the period"),
        ({"safety.soft.tilt": 1}, "add an Imu"),
        ({"sensors.joints.rate_hz": 10}, "slower than rate_hz"),
        ({"action.pd": {"kp": 1, "kd": 1}}, "action.scale: this key is required"),
    ],
    ids=str,
)
def test_a_bad_value_is_refused_with_its_key(changes, message):
    with pytest.raises(UserError, match=re.escape(message)):
        two_joints(changes)


def test_extends_merges_keys_and_keeps_each_files_paths(folder):
    read(folder, "extends: pendulum\nsim: {scene: mine.xml}\ntask: task.py:Mine\n", "base/robot.yaml")
    robot = read(folder, "extends: base/robot.yaml\naction: {topic: /real}\nepisode_seconds: null\n").robot
    assert (robot.action.topic, robot.action.high, robot.episode_seconds) == ("/real", 2, None)
    assert (robot.sim.scene, robot.task) == (str(folder / "base/mine.xml"), f"{folder}/base/task.py:Mine")


def test_set_reaches_into_lists_and_takes_paths_as_text(folder):
    changes = parse_assignments(["observation.1.scale=1e-1", "latency_ms=[0,30]", "sim.scene=a #1: b.xml"])
    robot = find_robot("pendulum", changes).robot
    assert (robot.observation[1].scale, robot.past_actions) == (0.1, 3)
    assert robot.sim.scene == str(folder / "a #1: b.xml")


def test_a_contract_ignores_spelling_topics_limits_and_latency():
    trained = contract_of(two_joints({"delay": 1}))
    changes = {"delay": 1, "action.topic": "/x", "action.low": {"right": -2.0, "left": -2}, "safety.slew": 5}
    fitted = fit(two_joints(changes | {"latency_ms": 30}), trained, "policy")
    assert fitted.spaces.observation_size == 6
    assert "keep up to 3 in flight" in latency_warning(fitted)


@pytest.mark.parametrize(
    ("changes", "row"),
    [
        ({"action.joints": ["right", "left"]}, r"action.joints +\['left', 'right'\] +\['right', 'left'\]"),
        ({"observation.1.scale": 0.05}, r"observation.1.scale +1.0 +0.05"),
        ({"default_pose": 0.5, "observation.0.offset": "default_pose"}, r"observation.0.offset +0.0 +0.5"),
        ({"action.high": 3}, r"action.high +2.0 +3.0"),
        ({"rate_hz": 100}, r"rate_hz +50.0 +100.0"),
        ({"delay": 2}, r"delay +0 +2"),
    ],
)
def test_a_misfit_shows_the_differences_side_by_side(changes, row):
    with pytest.raises(UserError, match=row):
        fit(two_joints(changes), contract_of(two_joints()), "policy")
