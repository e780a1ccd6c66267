"""Each command topic: who listens, with what type, QoS and joints, and who else publishes."""

from collections.abc import Iterator

from rtcontrol.actions.command_types import AsGoal, AsTrajectory, Channel
from rtcontrol.actions.unitree import UNITREE_STRUCTS
from rtcontrol.config.description import Description
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.doctor.sensors import absence
from rtcontrol.ros.survey import Survey


def check_commands(
    survey: Survey, description: Description, channel: Channel, topic: str
) -> Iterator[Finding]:
    if isinstance(channel, AsGoal):
        yield from _check_gripper(survey, description, channel, topic)
        return
    if others := sorted({publisher.node for publisher in survey.publishers(topic)}):
        level = warning if description.robot.safety.allow_other_publishers else error
        yield level(
            "other_publisher",
            f"{', '.join(others)} already publishes on {topic}",
            "end it, or the two would fight over the robot",
        )
    if channel.ros_type in UNITREE_STRUCTS and not channel.has_checksum:
        yield warning(
            "checksum",
            f"commands on {topic} have no checksum, and Unitree's robots need one",
            "give the action `checksum: unitree`, unless a relay of yours fills it in",
        )
    subscribers = survey.subscribers(topic)
    fitting = [one for one in subscribers if one.ros_type == channel.ros_type]
    reachable = [one for one in fitting if not one.refuses_our_commands()]
    if not subscribers:
        yield error(
            "listener",
            f"nothing subscribes to {topic}",
            absence(survey, topic).replace("driver", "controller"),
        )
    elif not fitting:
        message = (
            f"{subscribers[0].node} takes a {subscribers[0].ros_type} on {topic}, not a {channel.ros_type}"
        )
        yield error("type", message, "correct the action's `type`")
    elif not reachable:
        message = f"{fitting[0].node} would not hear {topic}: {fitting[0].refuses_our_commands()}"
        yield error(
            "qos",
            message,
            "make its subscription volatile, with no deadline: an old command must never be replayed",
        )
    else:
        yield ok("listener", f"{', '.join(one.node for one in reachable)} listens on {topic}")
        carries_gains = channel.places[0] >= description.actions.command_size
        for controller in reachable if type(channel) in (Channel, AsTrajectory) and not carries_gains else ():
            yield from _check_controller(survey, description, channel, controller.node)


def _check_gripper(
    survey: Survey, description: Description, channel: AsGoal, action: str
) -> Iterator[Finding]:
    servers = survey.servers(action)
    if not servers:
        others = (
            f"These are offered: {', '.join(survey.actions())}" if survey.actions() else "None is offered"
        )
        # A gripper's controller offers its action only once it has been active.
        level = warning if description.robot.controller_of(channel.topic) else error
        fix = f"start the gripper's controller, or correct the action's `topic`. {others}"
        yield level("listener", f"nothing serves the action {action}", fix)
        return
    server = servers[0]
    if server.ros_type != channel.action_type:
        message = f"{server.node} serves a {server.ros_type} at {action}, not a {channel.action_type}"
        yield error("type", message, "correct the action's `type`")
        return
    yield ok("listener", f"{server.node} serves {action}")
    joint = survey.parameter(server.node, "joint")
    if joint and [joint] != channel.joints:
        message = f"{server.node} controls {joint}, and the action has {channel.joints[0]}"
        yield error("joint_order", message, "give the action the controller's joint")


def _check_controller(
    survey: Survey, description: Description, channel: Channel, node: str
) -> Iterator[Finding]:
    """ros2_control's controllers state their joints as a parameter. An array has only its order to go by."""
    joints = survey.parameter(node, "joints")
    by_name = isinstance(channel, AsTrajectory)
    if not isinstance(joints, list):
        return
    if (sorted(joints) != sorted(channel.joints)) if by_name else (joints != channel.joints):
        message = f"{node} controls {joints}, and the action has {channel.joints}"
        yield error("joint_order", message, "give the action the controller's joints, in its order")
        return
    yield ok("joint_order", f"{node} controls the action's joints{'' if by_name else ', in that order'}")
    theirs = None if by_name else survey.parameter(node, "interface_name")
    ours = {part.sent_interface for part in description.actions.parts if part.spec.topic == channel.topic}
    if theirs in ("position", "velocity", "effort") and ours != {theirs}:
        yield error(
            "interface",
            f"{node} takes each value as {theirs}, and the action means {' and '.join(sorted(ours))}",
            "correct the action's `interface`",
        )
