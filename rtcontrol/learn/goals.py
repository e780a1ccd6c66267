"""Finding a robot's goal, for hindsight replay."""

from importlib.util import find_spec

from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.learn.replay.hindsight import GoalView
from rtcontrol.tasks.goal_view import task_goal_view


class NoHindsightError(Exception):
    """There is a goal, but steps cannot be retold under another. The message says why."""


def goal_view(description: Description) -> GoalView | None:
    """None for a robot without a goal."""
    try:
        view = task_goal_view(description) or _of_gymnasium(description)
    except UserError as error:
        raise NoHindsightError(str(error)) from None
    if view and description.images:
        raise NoHindsightError("a camera may show the goal, and its pictures cannot be changed")
    if view and description.spaces.holds_actions:
        raise NoHindsightError("an action that lasts has rewards between the states that replay keeps")
    return view


def required_goal_view(description: Description) -> GoalView:
    try:
        view = goal_view(description)
    except NoHindsightError as reason:
        raise UserError(f"algo.hindsight: {reason}. Add --set algo.hindsight=0") from None
    if view is None:
        raise UserError(
            "algo.hindsight: the robot has no goal. It needs a task that draws one, or a Gymnasium environment "
            "that observes achieved_goal and desired_goal. Add --set algo.hindsight=0"
        )
    return view


def _of_gymnasium(description: Description) -> GoalView | None:
    robot = description.robot
    if not robot.sim.gymnasium or robot.task != "gymnasium" or find_spec("gymnasium") is None:
        return None
    from rtcontrol.simulation.gymnasium_goals import gymnasium_goal_view

    return gymnasium_goal_view(description)
