"""The test motions of `record --excite`."""

import numpy as np
import pytest
from support.commands import logged
from support.robots import ARM_AND_GRIPPER, two_joints
from support.swings import excited, write_swing

from rtcontrol.catalog import find_robot
from rtcontrol.cli.excite import with_joints_observed
from rtcontrol.faults import Fault
from rtcontrol.policies.action_source import Situation
from rtcontrol.policies.excitation.source import Excitation
from rtcontrol.runs.datasets.logged_readings import readings_in

pytest.importorskip("mujoco")
pytestmark = pytest.mark.usefixtures("folder")

POSITION = {"action.interface": "position"}
LIMITS = {"safety.hard": {"position": {"left": [-0.2, 0.9], "right": [-0.5, 0.5]}, "speed": 3}}
LATE = {"delay": 1, "latency_ms": 20, "safety.blend_seconds": 1}
KINDS = {
    "position": POSITION,
    "scaled": POSITION | {"action.scale": 0.25, "action.offset": 0.1},
    "velocity": {"action.interface": "velocity"},
    "effort": {},
    "pd": {"action.pd": {"kp": 3, "kd": 0.2}, "action.scale": 0.5},
    "relative": POSITION | {"action.relative": True, "action.scale": 0.02},
    "from the pose": POSITION | {"action.relative": True, "action.scale": 0.1, "action.relative_to": "pose"},
    "choices of speed": {"action.interface": "velocity", "action.choices": {"back": -0.3, "forth": 0.3}},
}


def assert_moves_within_the_limits(steps):
    positions = steps["observation"][:, :2]
    assert steps["episode"].max() == 0, "a limit was broken"
    assert np.abs(positions[:10]).max() < 0.003
    assert positions[len(steps) // 2 :].std(0).min() > 0.015


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_action_grows_from_nothing_and_keeps_to_the_limits(kind):
    steps = excited(find_robot(write_swing("robot", KINDS[kind] | LIMITS | LATE, gravity=0), {}), 12)
    assert_moves_within_the_limits(steps)
    assert np.abs(steps["action"]).max() <= 1


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
@pytest.mark.parametrize("mass", [0.01, 10])
def test_efforts_keep_a_frictionless_joint_of_any_mass_from_its_limits(mass, seed):
    robot = write_swing("robot", LIMITS | LATE, gravity=0, damping=0, mass=mass, armature=mass / 20)
    assert_moves_within_the_limits(excited(find_robot(robot, {}), 30, seed))


def test_a_tool_moves_along_every_axis_within_its_box_and_its_joints_are_logged():
    description = with_joints_observed(find_robot("arm-lift", {}))
    readings = readings_in(description, excited(description, 20)["observation"])
    tool = readings[:, description.layout.fields["tool.position"]]
    (part,) = description.actions.tools
    tool = tool[len(tool) // 4 :]  # it starts above its box
    assert max(map(part.outside_by, tool)) < 0 and tool.std(0).min() > 0.01
    assert np.isfinite(readings[:, description.layout.find("joints.velocity", part.joints)]).all()
    assert np.ptp(readings[:, description.layout.find_joint("position", "finger")]) > 0.02


def test_an_observation_that_has_the_joints_stays_as_it_is():
    assert with_joints_observed(find_robot("pendulum", {})).robot == find_robot("pendulum", {}).robot


def test_the_command_logs_its_steps_past_the_time_limit_and_the_seed_decides_them(rtcontrol):
    for name, seed in ("first", 1), ("same", 1), ("other", 2):
        result = rtcontrol(
            "record", "pendulum", "--excite", "--lockstep", "--steps=300", "--seed", seed, "--out", name
        )
        assert result.status == 0 and f"identify {name} --robot pendulum" in result.out
    first, same, other = (logged(name) for name in ("first", "same", "other"))
    assert (len(first), first["episode"].max()) == (300, 0)
    assert (first["command"] == same["command"]).all() and (first["command"] != other["command"]).any()


@pytest.mark.parametrize("flag", ["--policy=pendulum", "--listen", "--episodes=2"])
def test_flags_that_name_another_driver_are_refused(rtcontrol, flag):
    result = rtcontrol("record", "pendulum", "--excite", flag)
    assert result.status == 2 and "has no meaning with --excite" in result.err


def commands_for(description, readings_after, seconds, overrule=None):
    """Without a simulator: `readings_after(positions, command)` gives the joints' next positions."""
    source = Excitation(description, 0)
    actions = description.actions
    places = [description.layout.find_joint("position", joint) for joint in actions.joints]
    readings = np.zeros(len(description.layout.labels))
    command = still = np.zeros(2)
    source.reset(still)
    action = actions.action_for(still)
    for tick in range(round(seconds * description.robot.rate_hz)):
        now = tick * description.robot.period
        action = source.propose(Situation(now, None, None, None, readings, action, command)).action
        if overrule:
            action = overrule(now, action)
            source.amend(action)
        command = actions.target(action, still)
        readings[places] = readings_after(readings[places], command)
        yield command


@pytest.mark.parametrize("interface", ["velocity", "effort"])
def test_a_reversed_encoder_is_a_fault_and_no_runaway(interface):
    description = two_joints({"action.interface": interface, "action.low": -10, "action.high": 10})
    sent = []
    with pytest.raises(Fault, match="check the sign of its encoder"):
        sent.extend(commands_for(description, lambda pose, command: pose - 0.02 * command, 60))
    assert interface == "effort" or np.abs(sent).max() < 3


def test_after_a_person_a_sagging_joint_keeps_its_target_and_a_gripper_its_grip():
    description = two_joints(
        ARM_AND_GRIPPER | {"actions.arm.interface": "position", "actions.gripper.safety": None}
    )
    persons = description.actions.action_aiming_at(np.array([0.04, 0.5]))

    def overrule(now, action):
        return persons if now < 0.1 else action

    *_, last = commands_for(description, lambda pose, command: command - 0.03, 0.6, overrule)
    assert last == pytest.approx([0.04, 0.5], abs=1e-6)


def test_a_joint_beside_a_limit_stays_near_its_start():
    limits = {"safety.hard": {"position": {"left": [-3.6, 0.4], "right": [-2, 2]}}}
    steps = excited(find_robot(write_swing("robot", limits, gravity=0), {}), 12)
    assert 0.3 < np.abs(steps["observation"][:, 0]).max() < 1.1


def test_efforts_are_not_sent_blind(rtcontrol):
    robot = write_swing(
        "robot", {"sensors.joints.joints": ["left"], "observation": [{"from": "clock", "period_seconds": 1}]}
    )
    result = rtcontrol("record", robot, "--excite", "--lockstep")
    assert result.status == 2 and "no sensor gives the position of 'right'" in result.err


def test_a_joint_that_starts_far_from_its_usual_pose_stays_near_its_start():
    description = two_joints(POSITION | {"action.scale": 0.1, "action.offset": 0.9})
    commands = np.array(list(commands_for(description, lambda pose, command: command, 10)))
    assert 0.1 < np.abs(commands).max() < 0.4


def test_a_joint_that_no_action_keeps_near_its_start_is_not_moved():
    description = two_joints(POSITION | {"action.scale": 0.1, "action.offset": 0.9, "action.clip": 1})
    with pytest.raises(Fault, match=r"'left' is 0\.8 outside"):
        next(commands_for(description, lambda pose, command: command, 1))


def test_lasting_actions_do_not_change_the_motion():
    usual, lasting = (
        excited(find_robot("pendulum", changes), 3) for changes in ({}, {"max_action_seconds": 0.2})
    )
    assert (usual["command"] == lasting["command"]).all()
