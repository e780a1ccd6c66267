import numpy as np
import pytest
import yaml

from rtcontrol.catalog import find_robot
from rtcontrol.config.importers.mjcf import draft_from_scene
from rtcontrol.errors import UserError
from rtcontrol.simulation.simulated_robot import SimulatedRobot

FINGER = """<body pos="0 {y} 0"><joint name="{name}" type="slide" axis="1 0 0" damping="5" ref="{ref}"/>
<geom size="0.01" mass="0.1" contype="0"/></body>"""
BYTES = 'ctrlrange="0 255" biastype="affine" gainprm="0.02" biasprm="0 -102 0"'
"""Controls from 0 to 255 ask for a length from 0 to 0.05."""


def tendon(left=0.5, right=0.5, tie="0 1"):
    equality = f'<equality><joint joint1="right" joint2="left" polycoef="{tie}" solref="0.005 1"/></equality>'
    return f"""<tendon><fixed name="both"><joint joint="left" coef="{left}"/><joint joint="right" coef="{right}"/>
    </fixed></tendon>{equality if tie else ""}"""


def scene(folder, actuator, extra="", right_ref=0):
    fingers = FINGER.format(y=0, name="left", ref=0) + FINGER.format(y=1, name="right", ref=right_ref)
    path = folder / "scene.xml"
    path.write_text(
        f"<mujoco><worldbody><body>{fingers}</body></worldbody>{extra}<actuator>{actuator}</actuator></mujoco>"
    )
    return path


def simulator(path, joints, interface="position"):
    action = {"topic": "commands", "interface": interface, "joints": joints, "low": -0.1, "high": 0.1}
    robot = {
        "name": "hand",
        "rate_hz": 10,
        "sensors": {"joints": {"topic": "joint_states", "type": "JointState", "joints": ["left", "right"]}},
        "observation": [{"from": "joints.position"}],
        "action": action,
        "sim": {"scene": path.name},
    }
    (path.parent / "robot.yaml").write_text(yaml.safe_dump(robot))
    return SimulatedRobot(find_robot(str(path.parent / "robot.yaml"), {}), 0)


def settled(robot, command):
    """The two positions, and the two speeds."""
    robot.send(np.array([command]), robot.time)
    return robot.advance(robot.time + 20 * robot.substeps)["joints"][:4].tolist()


@pytest.mark.parametrize(
    ("actuator", "extra", "right_ref", "joint", "positions"),
    [
        (f'<general joint="left" {BYTES}/>', "", 0, "left", [0.03, 0]),
        ('<general joint="left" biastype="affine" gainprm="-1" biasprm="5 -100"/>', "", 0, "left", [0.03, 0]),
        (f'<general tendon="both" {BYTES}/>', tendon(), 0, "left", [0.03, 0.03]),
        (f'<general tendon="both" {BYTES}/>', tendon(), 0, "right", [0.03, 0.03]),
        (f'<general tendon="both" {BYTES}/>', tendon(right=-0.5, tie="0 -1"), 0, "left", [0.03, -0.03]),
        ('<position tendon="both" kp="50" gear="2"/>', tendon(1, 1, "0.01 2"), 0.004, "right", [0.008, 0.03]),
    ],
    ids=["0 to 255", "inverted", "a tendon", "its other joint", "mirrored", "geared and offset"],
)
def test_a_position_is_in_the_joints_own_units(tmp_path, actuator, extra, right_ref, joint, positions):
    robot = simulator(scene(tmp_path, actuator, extra, right_ref), [joint])
    assert settled(robot, 0.03)[:2] == pytest.approx(positions, abs=2e-4)


def test_so_is_a_velocity(tmp_path):
    actuator = '<general tendon="both" biastype="affine" gainprm="3" biasprm="0 0 -20"/>'
    robot = simulator(scene(tmp_path, actuator, tendon(1, 1)), ["left"], "velocity")
    # The servo's 20 acts four times over through the tendon, against the joints' damping of 10.
    assert settled(robot, 0.09)[2:] == pytest.approx([0.08, 0.08], rel=0.01)


def test_two_commands_for_one_tendon_are_refused(tmp_path):
    path = scene(tmp_path, f'<general tendon="both" {BYTES}/>', tendon())
    with pytest.raises(UserError, match="one tendon moves both 'left' and 'right'"):
        simulator(path, ["left", "right"])


def test_init_commands_a_tendon_through_its_first_joint_and_in_its_units(tmp_path):
    draft = draft_from_scene(scene(tmp_path, f'<general tendon="both" {BYTES}/>', tendon()), "scene.xml")
    (joint,) = draft.joints
    assert (joint.name, joint.interface, draft.passive, draft.doubts) == ("left", "position", ["right"], [])
    assert joint.range == pytest.approx((0, 0.05))


@pytest.mark.parametrize("tie", ["", "0 1 3"], ids=["untied", "not in proportion"])
def test_init_names_a_tendon_that_one_joint_cannot_stand_for(tmp_path, tie):
    actuators = f'<general name="curl" tendon="both" {BYTES}/><motor joint="left"/>'
    draft = draft_from_scene(scene(tmp_path, actuators, tendon(tie=tie)), "scene.xml")
    assert [joint.interface for joint in draft.joints] == ["effort"]
    assert "Actuator curl is left out" in draft.doubts[0]
