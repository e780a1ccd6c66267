"""Grippers that are actions, without ROS: which goals go out, and what a robot file may say."""

import math

import numpy as np
import pytest
from support.bench import Bench
from support.robots import two_joints

from rtcontrol.control import events
from rtcontrol.control.states import State
from rtcontrol.errors import UserError
from rtcontrol.simulation.simulated_robot import SimulatedRobot

GRIPPER = {
    "action": None,
    "actions": {
        "gripper": {
            "topic": "gripper_cmd",
            "type": "control_msgs/action/GripperCommand",
            "interface": "position",
            "joints": ["left"],
            "low": -1,
            "high": 1,
        },
        "arm": {"topic": "commands", "interface": "position", "joints": ["right"], "low": -1, "high": 1},
    },
}


class Gripping(Bench):
    wish = 0.8

    def __init__(self, changes=(), **options):
        super().__init__(GRIPPER | dict(changes), **{"can_reset": False} | options)

    def act(self, observation):
        return np.array([self.wish, 0.5], np.float32)

    @property
    def goals(self):
        return [goal for goal in self.sent if not math.isnan(goal)]


def test_no_goal_is_the_measured_gap_at_a_stop_or_while_standing_still():
    bench = Gripping({"delay": 3, "safety.max_following_error": 0.1})
    bench.tick(10, left=0.3)
    assert bench.loop.in_episode and set(bench.goals) == {0.8}
    bench.sent.clear()
    bench.submit(events.Disarm("asked to"))
    bench.tick(60, left=0.3)
    assert bench.loop.arm(bench.now) is None
    bench.tick(3, left=0.3)
    assert len(bench.sent) > 50 and bench.goals == []
    bench.tick(3, left=0.3)
    assert set(bench.goals) == {0.8}


def test_a_stated_stop_is_a_goal():
    bench = Gripping({"actions.gripper.safety": {"stop": -0.5}})
    bench.tick(3)
    bench.submit(events.Estop(True))
    assert bench.sent[-2:] == [0.8, -0.5]


def test_tiny_changes_make_a_goal_only_once_they_add_up():
    bench = Gripping()
    for _ in range(10):
        bench.wish += 0.0007
        bench.tick()
    assert np.diff(np.unique(bench.goals)) == pytest.approx([0.0021] * 3, abs=1e-5)


def test_a_following_error_applies_where_the_joint_is_named():
    bench = Gripping({"safety.max_following_error": {"left": 0.1}})
    bench.tick(3)
    assert "'left' is 0.8 from its command" in bench.machine.reason


def test_nothing_is_sent_until_the_controllers_have_been_switched():
    bench = Gripping({"reset.timeout_seconds": 1}, arm=False)
    bench.why_not_in_control = lambda: "the switch is under way"
    assert bench.loop.arm(bench.now) is None
    bench.tick(40)
    assert (bench.machine.state, bench.sent) == (State.IDLE, [])
    bench.tick(20)
    assert bench.machine.reason == "the episode could not begin: the switch is under way"


def test_the_simulator_keeps_the_last_goal(folder):
    (folder / "scene.xml").write_text(
        """<mujoco><option gravity="0 0 0"/><worldbody>
        <body><joint name="left" type="slide" damping="20"/><geom size="0.05" contype="0"/></body>
        <body><joint name="right" type="slide" damping="20"/><geom size="0.05" contype="0"/></body>
        </worldbody><actuator><position joint="left" kp="200"/><position joint="right" kp="200"/></actuator>
        </mujoco>"""
    )
    robot = SimulatedRobot(two_joints(GRIPPER | {"sim.scene": str(folder / "scene.xml")}), 0)
    assert robot.send(np.array([0.8, 0.0]), 0)
    assert robot.send(np.array([math.nan, 0.2]), 0)
    assert not robot.send(np.array([0.0, math.nan]), 0)
    assert robot.advance(100 * robot.substeps)["joints"][:2] == pytest.approx([0.8, 0.2], abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"actions.gripper.interface": "effort"}, "needs `interface: position`"),
        ({"actions.gripper.joints": ["left", "other"]}, "exactly one of `joints`"),
        ({"actions.gripper.stream_hz": 200}, "`stream_hz` does not apply"),
        ({"actions.gripper.fields": "command.position"}, "`fields` does not apply"),
        ({"actions.gripper.max_effort": -1}, "max_effort"),
        ({"actions.arm.max_effort": 1}, "`max_effort` needs a `type` of GripperCommand"),
        ({"actions.arm.topic": "gripper_cmd", "actions.arm.type": "GripperCommand"}, "of another gripper"),
        ({"actions.arm.controller": "my arm"}, "not a ROS name"),
        ({"actions.arm.controller": "a", "safety.ask_controller_manager": False}, "switching needs"),
        (
            {
                "actions.gripper.type": "Float64MultiArray",
                "actions.gripper.topic": "commands",
                "actions.gripper.controller": "a",
                "actions.arm.controller": "b",
            },
            "need the same `controller`",
        ),
    ],
)
def test_a_mistake_in_the_file_is_named(changes, cause):
    with pytest.raises(UserError, match=cause):
        two_joints(GRIPPER | changes)
