"""Parameters, the lifecycle, /rosout and plots, as ROS's tools see a run."""

import math
import signal

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition, TransitionEvent
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Float64, Int64
from support.commands import SMALL_LEARNER, logged, wait_until
from support.robots import write_root_policy, write_two_joints
from support.ros_tools import Tools

from rtcontrol.notices import Level

MOVING = pytest.approx([2 * math.sqrt(0.625), 1.0])
PATIENT = "-p", "safety.stale_after_ms:=1000", "-p", "safety.max_missed_deadlines:=1000"


@pytest.fixture
def deployed(start, standin, folder):
    def deployed(*ros_args):
        robot = standin()
        tools = Tools(robot.node, f"{robot.namespace}/rtcontrol_policy")
        files = write_root_policy(folder), "--robot", write_two_joints(folder)
        command = start("deploy", *files, "--ros-args", "-r", f"__ns:={robot.namespace}", *PATIENT, *ros_args)
        return robot, tools, command

    return deployed


def test_the_lifecycle_arms_and_disarms_through_the_state_machine(deployed):
    robot, tools, command = deployed()
    lines = tools.rosout()
    assert tools.change(id=Transition.TRANSITION_CONFIGURE)
    assert (tools.state(), robot.commands) == ("inactive", [])
    assert tools.change(id=Transition.TRANSITION_ACTIVATE) and tools.state() == "active"
    events = tools.listen(TransitionEvent, "transition_event")
    wait_until(lambda: robot.last_command == MOVING, "commands")
    assert not tools.change(label="cleanup") and not tools.change(id=99)
    assert tools.change(label="deactivate") and tools.state() == "inactive"
    wait_until(lambda: robot.last_command == [0, 0], "the stop command")

    assert robot.call("arm").success
    wait_until(lambda: tools.state() == "active", "the state to follow the service")
    assert robot.call("stop").success
    wait_until(lambda: tools.state() == "inactive", "the state to follow the stop")
    assert tools.change(label="deactivate") and not tools.change(label="activate")
    assert robot.last_command == [0, 0]

    assert robot.call("clear").success and tools.change(label="activate")
    wait_until(lambda: robot.last_command == MOVING, "commands")
    assert tools.change(label="shutdown")
    assert command.finish() == 0 and robot.last_command == [0, 0]
    assert [event.goal_state.label for event in events[-4:]] == [
        "activating",
        "active",
        "shuttingdown",
        "finalized",
    ]
    assert "the robot starts disarmed" in lines[0][1]
    assert {(Level.INFO, "policy: armed"), (Level.ERROR, "policy: stopped: e-stop, by the stop service")} < {
        *lines
    }
    assert any(
        level == Level.WARN and "activate was refused: the robot is stopped" in text for level, text in lines
    )


@pytest.mark.slow
def test_parameters_show_what_the_run_uses_and_the_log_level_holds(deployed, folder):
    (folder / "params.yaml").write_text("/**: {ros__parameters: {arm: true, delay: 3, episode_seconds: 7.0}}")
    robot, tools, command = deployed("--params-file", "params.yaml", "-p", "delay:=1", "--log-level", "warn")
    lines = tools.rosout()
    parameters = tools.parameters()
    assert (parameters["delay"], parameters["episode_seconds"], parameters["use_sim_time"]) == (1, 7, False)
    assert parameters["action.joints"] == ["left", "right"] and "arm" not in parameters
    (described,) = tools.call(
        DescribeParameters, "describe_parameters", names=["safety.blend_seconds"]
    ).descriptors
    assert described.read_only and described.description
    change = Parameter("delay", value=2).to_parameter_msg()
    (result,) = tools.call(SetParameters, "set_parameters", parameters=[change]).results
    assert not result.successful and "start it again" in result.reason

    wait_until(lambda: robot.last_command == MOVING, "commands")
    command.child("policy").kill()
    assert command.finish() == 1
    wait_until(
        lambda: (Level.FATAL, "the policy process was killed by signal 9") in lines, "its last words", 5
    )
    assert min(lines)[0] >= Level.WARN and "policy: armed" not in command.output


@pytest.mark.slow
def test_a_run_needs_nothing_from_its_monitor(deployed):
    robot, tools, command = deployed("-p", "arm:=true")
    wait_until(lambda: tools.state() == "active", "arming")
    command.child("monitor").kill()
    command.wait_for("the run goes on without parameters")
    count = len(robot.commands)
    wait_until(lambda: len(robot.commands) > count + 10, "more commands")
    assert robot.last_command == MOVING
    command.send(signal.SIGINT)
    assert command.finish() == 0


@pytest.mark.slow
def test_a_training_run_under_a_namespace_plots_what_it_logs(start, standin):
    node = standin().node
    rules = "-r", "__ns:=/cell", "-p", "episode_seconds:=0.5", "-p", "algo.lr:=0.002", *PATIENT
    command = start("train", "pendulum", "--out", "run", *SMALL_LEARNER, "--ros-args", *rules)
    namespace = command.wait_for(r"in the namespace (/cell/rtcontrol_\w+)")[1]
    tools = Tools(node, f"{namespace}/rtcontrol_policy")
    rewards = tools.listen(Float64, "reward")
    returns = tools.listen(Float64, "episode_return")
    versions = tools.listen(Int64, "policy_version")
    parameters = tools.parameters()
    assert (parameters["robot"], parameters["algo.lr"], parameters["algo.hidden"]) == (
        "pendulum",
        0.002,
        [16, 16],
    )
    wait_until(
        lambda: len(returns) > 2 and len({one.data for one in versions}) > 2, "episodes and new weights"
    )
    command.send(signal.SIGINT)
    assert command.finish() == 0

    steps = logged("run")
    assert np.float32([one.data for one in rewards]).tobytes() in np.float32(steps["reward"]).tobytes()
    totals = [steps["reward"][steps["episode"] == number].sum() for number in np.unique(steps["episode"])]
    assert all(np.isclose(totals, one.data, atol=1e-4).any() for one in returns)
    assert {one.data for one in versions[:-1]} & set(steps["policy_version"].tolist()) - {0}


@pytest.mark.slow
def test_the_simulator_alone_has_parameters_and_rosout(start, standin):
    robot = standin()
    tools = Tools(robot.node, f"{robot.namespace}/twin/rtcontrol_sim")
    lines = tools.rosout()
    command = start("sim", "--ros-args", "-r", f"__ns:={robot.namespace}/twin", "-p", "rate_hz:=25")
    assert tools.parameters()["rate_hz"] == 25
    wait_until(lambda: any("simulating pendulum" in text for _, text in lines), "its first line")
    command.send(signal.SIGINT)
    assert command.finish() == 0
