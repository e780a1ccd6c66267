"""How `rtcontrol sim` takes a gripper's goals when it stands in for the robot. It reports no results."""

from collections.abc import Callable
from typing import Any

from rtcontrol.actions.command_types import AsGoal
from rtcontrol.config.field_paths import action_class
from rtcontrol.ros import node as ros
from rtcontrol.ros.endpoints import FEEDBACK, SEND_GOAL


def serve_goals(
    node: Any, spinner: ros.Spinner, name: str, channel: AsGoal, on_goal: Callable[[list[float]], None]
) -> None:
    parts = action_class(channel.action_type).Impl

    def answer(request: Any, response: Any) -> None:
        positions = channel.read_goal(request.goal)
        response.accepted = len(positions) == 1
        on_goal(positions)

    spinner.offer(parts.SendGoalService, name + SEND_GOAL, answer)
    node.create_publisher(parts.FeedbackMessage, name + FEEDBACK, ros.RELIABLE)  # a server is found by it
