"""The ros2_control controllers behind the commands: whether they are active, and how they take a stream."""

from collections.abc import Callable, Iterator

from rtcontrol.actions.command_types import AsTrajectory, Channel
from rtcontrol.config.description import Description
from rtcontrol.doctor.finding import Finding, error, ok, warning
from rtcontrol.ros.controller_manager import NO_TYPES, silent
from rtcontrol.ros.controller_route import Listed, Route, switch_for
from rtcontrol.ros.controllers import Controller, namespace_of
from rtcontrol.ros.survey import Survey

_FROM_THE_LAST_COMMAND = "interpolate_from_desired_state", "open_loop_control"
"""The newer name first. A trajectory controller has one of them, or both."""
_LARGEST_STEP = 0.04
"""That a UR takes, in radians."""


def check_controllers(
    survey: Survey, description: Description, resolve: Callable[[str], str]
) -> Iterator[Finding]:
    robot = description.robot
    channels = description.actions.channels
    routes = [Route.of(channel, robot, resolve) for channel in channels]
    for channel, route in zip(channels, routes, strict=True):
        ends = survey.servers(route.topic) if route.is_action else survey.subscribers(route.topic)
        route.receivers = {end.node for end in ends}
        for node in sorted(route.receivers) if isinstance(channel, AsTrajectory) else ():
            yield from _check_interpolation(survey, node)
    if not robot.safety.ask_controller_manager:
        return
    listing = survey.controllers(node for route in routes for node in route.nodes)
    if listing.lacks_types:
        yield warning("controller", *NO_TYPES)
        return
    unanswered = set()
    for channel, route in zip(channels, routes, strict=True):
        controllers = route.controllers(listing.controllers)
        near = [name for name in listing.silent if namespace_of(name) in map(namespace_of, route.nodes)]
        if near and not controllers:
            unanswered.update(near)
        elif obstacle := route.obstacle(listing.controllers, may_switch=True):
            yield error("controller", *obstacle)
        elif controllers:
            controller = max(controllers, key=lambda one: one.takes_commands)
            yield ok("controller", _outlook(controller, listing.controllers))
            yield from _check_steps(description, channel, controller)
    for name in sorted(unanswered):
        yield error("controller", *silent(name))


def _outlook(controller: Controller, listed: Listed) -> str:
    if controller.takes_commands:
        return f"{controller.node} is active"
    others = ", ".join(sorted(switch_for(controller, listed).deactivate))
    return f"arming will activate {controller.node}" + f", in place of {others}" * bool(others)


def _check_interpolation(survey: Survey, node: str) -> Iterator[Finding]:
    stated = {name: survey.parameter(node, name) for name in _FROM_THE_LAST_COMMAND}
    known = [name for name, value in stated.items() if isinstance(value, bool)]
    if turned_on := [name for name in known if stated[name]]:
        yield ok("interpolation", f"{node} starts each command from the last one, by `{turned_on[0]}`")
    elif known:
        yield warning(
            "interpolation",
            f"{node} starts each command from the measured pose, so the robot will lag and jerk",
            f"set `{known[0]}: true` in its parameter file, and start the driver again",
        )


def _check_steps(description: Description, channel: Channel, controller: Controller) -> Iterator[Finding]:
    """A forward controller passes a whole tick's step on within one of its cycles."""
    if type(channel) is not Channel or channel.is_streamed:
        return
    max_change = description.command_limits.max_change
    for part in description.actions.parts:
        is_sent_here = part.spec.topic == channel.topic and part.sent_interface == "position"
        is_slewed = max_change is not None and max_change[part.place].max() <= _LARGEST_STEP
        if is_sent_here and not (part.choices or is_slewed):
            yield warning(
                "steps",
                f"{controller.node} gets a whole tick's motion as one step. A UR ignores one of over "
                f"{_LARGEST_STEP} rad, and a Franka faults",
                f"set `{part.key}.stream_hz` to the controller manager's `update_rate`, up to 500",
            )
