"""`init --from-graph` on a gripper whose controller does not state its joints."""

import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from support.drivers import Driver
from support.robots import URDF

from rtcontrol.catalog import find_robot

NARROW = URDF.replace(
    'effort="40"/>', 'effort="40"/><safety_controller soft_lower_limit="0" soft_upper_limit="0.4"/>'
)


@pytest.mark.slow
def test_mimic_joints_are_left_out_and_the_narrowest_limits_hold(start):
    arm = Driver("controller")
    names = ["elbow", "finger", "other_finger", "other_finger_mimic"]
    arm.stream(
        JointState, "joint_states", 50, lambda: JointState(name=names, position=[0.7, 0.02, 0.02, 0.02])
    )
    arm.node.create_subscription(Float64MultiArray, "commands", print, 1)
    arm.latch("robot_description", String(data=NARROW))
    with arm:
        command = start("init", "mine", "--from-graph", "--interface=position", "--namespace", arm.namespace)
        assert command.finish() == 0
    description = find_robot("mine", {})
    assert description.robot.joints == ["elbow", "finger"]
    assert (description.actions.low.tolist(), description.actions.high.tolist()) == (
        [0.02, 0.002],
        [0.4, 0.038],
    )
    assert "leaves out other_finger, other_finger_mimic" in command.output
    assert "elbow stands at 0.7, and the URDF allows 0 to 0.4" in command.output
