"""The keys of `sim` that identification needs and writes."""

import numpy as np
import pytest
from support.swings import write_swing

from rtcontrol.catalog import find_robot
from rtcontrol.errors import UserError
from rtcontrol.simulation.simulated_robot import SimulatedRobot

pytest.importorskip("mujoco")
pytestmark = pytest.mark.usefixtures("folder")


def speeds_after_a_push(robot, changes, seed=0):
    simulator = SimulatedRobot(find_robot(robot, changes), seed)
    simulator.send(np.ones(2), 0)
    return simulator.advance(simulator.substeps)["joints"][2:4]


@pytest.mark.parametrize("changes", [{}, {"sim.randomize.mass": [0.8, 1.2]}])
def test_a_hanging_base_stays_in_the_air_while_the_legs_move(changes):
    simulator = SimulatedRobot(find_robot("quadruped", {"sim.hang": True} | changes), 0)
    simulator.send(np.tile([0.1, 1.2, -1.2], 4), 0)
    readings = simulator.advance(200)
    np.testing.assert_allclose(readings["odom"][:7], [0, 0, 1.299, 0, 0, 0, 1], atol=1e-6)
    np.testing.assert_allclose(readings["joints"][:3], [0.1, 1.2, -1.2], atol=0.04)


@pytest.mark.parametrize("interface", ["effort", "position"])
def test_a_weaker_motor_moves_its_joint_less(interface):
    robot = write_swing("robot", {"action.interface": interface}, armature=10)
    shares = speeds_after_a_push(robot, {"sim.motor_strength.left": 0.5}) / speeds_after_a_push(robot, {})
    np.testing.assert_allclose(shares, [0.5, 1], atol=0.01)


def test_a_joints_own_range_varies_that_joint_alone():
    robot = write_swing("robot", armature=10)
    changes = {"sim.randomize.joints.left.armature": [1, 2]}
    shares = np.array(
        [speeds_after_a_push(robot, changes, seed) for seed in range(12)]
    ) / speeds_after_a_push(robot, {})
    assert 0.49 < shares[:, 0].min() < 0.65 and 0.8 < shares[:, 0].max() < 1.01
    np.testing.assert_allclose(shares[:, 1], 1, atol=0.01)


@pytest.mark.parametrize(
    ("robot", "changes", "words"),
    [
        ("pendulum", {"sim.hang": True}, "needs a floating base"),
        ("pendulum", {"sim.randomize.joints.hnige.mass": 2}, "Did you mean 'hinge'"),
        ("arm-reach", {"sim.motor_strength.finger": 2}, "does not command 'finger'"),
    ],
)
def test_what_does_not_fit_the_scene_is_refused(robot, changes, words):
    with pytest.raises(UserError, match=words):
        SimulatedRobot(find_robot(robot, changes), 0)
