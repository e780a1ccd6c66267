"""`init` from a URDF, from a scene and from nothing."""

import json
import math

import pytest
from support.robots import URDF

from rtcontrol.catalog import find_robot
from rtcontrol.config import xml_text
from rtcontrol.config.yaml_text import parse_yaml
from rtcontrol.tasks.built_in import load_task, rehearse_task

REACHER = """<mujoco>
  <option gravity="0 0 0"/>
  <worldbody><body><joint name="first link" range="-90 90" damping="0.5"/>
    <geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.02"/>
    <body pos="0.2 0 0"><joint name="on" range="0 120" damping="0.5"/>
    <geom type="capsule" fromto="0 0 0 0.2 0 0" size="0.02"/></body>
  </body></worldbody>
  <actuator><motor joint="first link" gear="2" ctrlrange="-1 1"/><position joint="on" kp="5"/></actuator>
</mujoco>"""


def from_urdf(rtcontrol, folder, data, *words):
    (folder / "arm.urdf").write_bytes(data if isinstance(data, bytes) else data.encode())
    return rtcontrol("init", "mine", "--urdf", "arm.urdf", *words)


def test_a_urdf_gives_its_joints_and_cautious_limits(rtcontrol, folder):
    assert from_urdf(rtcontrol, folder, URDF).status == 0
    description = find_robot("mine", {})
    robot, actions = description.robot, description.actions
    assert robot.joints == ["elbow", "shoulder", "finger", "wheel"]
    assert [part.interface for part in robot.parts.values()] == ["position", "velocity"]
    assert (actions.low.tolist(), actions.high.tolist()) == ([-0.5, -0.5, 0.002, -3], [0.5, 0.5, 0.038, 3])
    assert [part.stream_hz for part in robot.parts.values()] == [500, None]
    assert robot.safety.slew == {"elbow": 0.5, "shoulder": 1, "finger": 0.05}
    assert (
        robot.safety.hard.position["elbow"] == [-1.02, 1.02] and robot.reset.prompt and not robot.reset.home
    )
    rehearse_task(description)
    before = (folder / "mine" / "robot.yaml").read_text()
    again = rtcontrol("init", "mine")
    assert (
        again.status == 2
        and "never overwritten" in again.err
        and (folder / "mine" / "robot.yaml").read_text() == before
    )


def test_ros2_control_decides_the_joints_their_order_and_their_interface(rtcontrol, folder):
    joints = "".join(
        f'<joint name="{name}"><command_interface name="effort"/></joint>' for name in ("shoulder", "elbow")
    )
    assert (
        from_urdf(
            rtcontrol, folder, URDF.replace("</robot>", f"<ros2_control>{joints}</ros2_control></robot>")
        ).status
        == 0
    )
    description = find_robot("mine", {})
    assert (description.robot.joints, description.actions.high.tolist()) == (
        ["shoulder", "elbow"],
        [37.5, 10],
    )


@pytest.mark.parametrize(
    "saved",
    [
        ("\n  " + URDF.replace("\n", "\r\n")).encode("utf-8-sig"),
        URDF.encode("utf-16"),
        URDF.replace("?>", ' encoding="ISO-8859-1"?><!-- 90° -->').encode("latin-1"),
        URDF.replace(
            "<robot ", '<robot xmlns="http://www.ros.org" xmlns:xacro="http://www.ros.org/wiki/xacro" '
        ),
    ],
    ids=["BOM, CRLF and a blank line", "UTF-16", "Latin-1", "namespaces"],
)
def test_a_urdf_reads_the_same_however_it_was_saved(rtcontrol, folder, saved):
    assert from_urdf(rtcontrol, folder, saved).status == 0
    assert find_robot("mine", {}).actions.high.tolist() == [0.5, 0.5, 0.038, 3]


def test_names_stay_text(rtcontrol, folder):
    name = "no: [x] # '\"\n{import os} ü"
    spelled = name.replace('"', "&quot;").replace("\n", "&#10;")
    assert (
        from_urdf(
            rtcontrol, folder, URDF.replace('"elbow"', f'"{spelled}"').replace('"shoulder"', '"1e3"')
        ).status
        == 0
    )
    description = find_robot("mine", {})
    assert description.robot.joints[:2] == [name, "1e3"]
    rehearse_task(description)


_LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f'<!DOCTYPE robot [<!ENTITY e0 "ha">{_LAUGHS}]><robot name="&e11;"/>', "XML entities"),
        ('<!DOCTYPE robot [<!ENTITY e SYSTEM "arm.urdf">]><robot>&e;</robot>', "XML entities"),
        ("<robot>" + " " * xml_text.MAX_BYTES + "</robot>", "larger than the limit of 2 MiB"),
        ("<a>" * 100_000, "nested more than 100 deep"),
        ("<robot>" + "<a/>" * 60_000 + "</robot>", "more than 50,000 elements"),
        (URDF[:300], "not whole XML"),
        ("", "not whole XML"),
        (URDF.replace('"3.1"', '"${pi}"'), "xacro"),
        (URDF.replace('"3.1"', '"3,1"'), """'shoulder' has upper="3,1\""""),
        (URDF.replace('lower="-1" upper="1"', ""), "'elbow' needs a <limit>"),
        (URDF.replace('"elbow"', '"shoulder"'), "two joints named 'shoulder'"),
        (REACHER, "give it as --mjcf"),
        ("<robot/>", "no revolute"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_urdf_is_refused_by_its_cause_and_nothing_is_written(rtcontrol, folder, text, words):
    result = from_urdf(rtcontrol, folder, text)
    assert result.status == 2 and words in result.err and not (folder / "mine").exists()


def test_without_a_source_it_writes_a_file_to_fill_in(rtcontrol):
    assert "made up" in rtcontrol("init", "mine", "--interface=velocity").out
    robot = find_robot("mine", {}).robot
    assert (robot.action.interface, type(load_task(robot)).__name__) == ("velocity", "MyTask")


@pytest.mark.slow
def test_what_it_writes_from_a_scene_trains_as_it_stands(rtcontrol, folder):
    pytest.importorskip("torch")
    (folder / "scene.xml").write_text(REACHER)
    assert rtcontrol("init", "mine", "--mjcf", "scene.xml").status == 0
    assert find_robot("mine", {}).actions.high.tolist() == [2, 0.5]
    trained = rtcontrol("train", "mine", "--lockstep", "--steps=1200", "--out=run")
    assert (trained.status, trained.err) == (0, "")
    standing = 200 * math.exp(-5 * 0.25)
    assert json.loads(rtcontrol("eval", "run", "--episodes=1", "--json").out)["mean_return"] > 2 * standing


def test_a_floating_base_gets_an_imu_and_is_rewarded_for_speed(rtcontrol, folder):
    pytest.importorskip("torch")
    from rtcontrol.config.assets import locate

    assert (
        rtcontrol("init", "mine", "--mjcf", locate("package://rtcontrol/sim/quadruped/scene.xml")).status == 0
    )
    robot = find_robot("mine", {}).robot
    assert (list(robot.sensors), robot.sim.keyframe, robot.safety.soft.tilt) == (
        ["joints", "imu", "odom"],
        "standing",
        0.8,
    )
    assert rtcontrol("train", "mine", "--lockstep", "--steps=100").status == 0


def controlled(joint, interface, low, high):
    bounds = f'<param name="min">{low}</param><param name="max">{high}</param>'
    return f'<joint name="{joint}"><command_interface name="{interface}">{bounds}</command_interface></joint>'


def with_control(*joints, urdf=URDF):
    return urdf.replace("</robot>", f"<ros2_control>{''.join(joints)}</ros2_control></robot>")


def with_soft_limits(low, high):
    safety = f'<safety_controller soft_lower_limit="{low}" soft_upper_limit="{high}"/>'
    return URDF.replace('effort="40"/>', f'effort="40"/>{safety}')


@pytest.mark.parametrize(
    ("urdf", "low", "high", "check"),
    [
        (
            with_control(controlled("elbow", "position", -0.3, 0.1)),
            -0.28,
            0.08,
            "allows less than <limit> for elbow",
        ),
        (with_soft_limits(0.2, 0.6), 0.22, 0.58, "allows less than <limit> for elbow"),
        (
            with_control(controlled("elbow", "position", -9, 0.1), urdf=with_soft_limits(-0.1, 0.6)),
            -0.09,
            0.09,
            "",
        ),
        (with_control(controlled("wheel", "position", 1, 2)), 1.05, 1.95, "for wheel"),
        (with_control(controlled("wheel", "velocity", 0, 4)), 0, 1, "for wheel"),
        (with_control(controlled("elbow", "effort", -80, 8)), -10, 2, "for elbow"),
        (with_soft_limits(0, 0), -0.5, 0.5, ""),
        (with_control(controlled("elbow", "position", "{-pi}", 9)), -0.5, 0.5, '"{-pi}", which is no number'),
    ],
    ids=["min and max", "soft", "both", "endless", "one way", "effort", "two zeros", "no number"],
)
def test_the_narrowest_limits_of_a_urdf_hold(rtcontrol, folder, urdf, low, high, check):
    assert check in from_urdf(rtcontrol, folder, urdf).out
    actions = find_robot("mine", {}).actions
    assert (actions.low[0], actions.high[0]) == pytest.approx((low, high))


def test_limits_that_leave_no_room_are_refused(rtcontrol, folder):
    result = from_urdf(rtcontrol, folder, with_soft_limits(2, 3))
    assert (result.status, "'elbow' has no room to move" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("joint", "commanded"),
    [
        ('<joint name="shoulder"><param name="mimic">elbow</param>', ["elbow"]),
        ('<joint name="other_finger">', ["elbow"]),
        ('<joint name="other_finger" mimic="false">', ["elbow", "other_finger"]),
    ],
)
def test_a_mimic_joint_is_not_commanded(rtcontrol, folder, joint, commanded):
    urdf = with_control(
        controlled("elbow", "position", -1, 1), f'{joint}<command_interface name="position"/></joint>'
    )
    assert from_urdf(rtcontrol, folder, urdf).status == 0
    assert find_robot("mine", {}).robot.joints == commanded


def from_scene(rtcontrol, folder, rest):
    (folder / "scene.xml").write_text(REACHER.partition("<actuator>")[0] + rest + "</mujoco>")
    return rtcontrol("init", "mine", "--mjcf", "scene.xml")


@pytest.mark.parametrize(
    ("actuator", "low", "high"),
    [
        ('<motor joint="on" gear="2" ctrlrange="-5 5" forcerange="-1 3"/>', -2, 6),
        ('<motor joint="on" gear="-2" ctrlrange="0 1"/>', -2, 0),
        ('<velocity joint="on" ctrlrange="-1 3"/>', -1, 3),
    ],
)
def test_the_narrowest_limits_of_a_scene_hold(rtcontrol, folder, actuator, low, high):
    assert from_scene(rtcontrol, folder, f"<actuator>{actuator}</actuator>").status == 0
    actions = find_robot("mine", {}).actions
    assert (actions.low.tolist(), actions.high.tolist()) == ([low], [high])


@pytest.mark.parametrize(
    ("actuators", "commanded", "fights"),
    [
        ("", ["first link"], False),
        ('<motor joint="first link"/><motor joint="on"/>', ["first link", "on"], True),
    ],
)
def test_a_joint_that_an_equality_moves_is_left_out_or_named(rtcontrol, folder, actuators, commanded, fights):
    tie = '<equality><joint joint1="on" joint2="first link"/></equality>'
    result = from_scene(rtcontrol, folder, f"{tie}<actuator>{actuators}</actuator>")
    assert (find_robot("mine", {}).robot.joints, "can fight" in result.out) == (commanded, fights)


def test_editors_are_pointed_to_a_schema_that_the_file_meets(rtcontrol, folder):
    jsonschema = pytest.importorskip("jsonschema")
    from_urdf(rtcontrol, folder, URDF)
    text = (folder / "mine/robot.yaml").read_text()
    schema = folder / "mine" / text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    validator = jsonschema.Draft202012Validator(json.loads(schema.read_text()))
    values = parse_yaml(text, "robot.yaml")
    assert validator.is_valid(values) and not validator.is_valid(values | {"rate_hz": "fast"})
