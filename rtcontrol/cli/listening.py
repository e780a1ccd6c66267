"""The robot as `record --listen` sees it."""

from rtcontrol.cli.options import refuse
from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.launcher.run_options import RunOptions


def for_listening(args: RunOptions, description: Description) -> Description:
    refuse(args, "with --listen, which commands nothing and gives data at delay 0", "--arm", "--delay")
    if len(description.actions.grippers):
        raise UserError(
            "--listen hears topics, and the goals of a gripper's action are sent to its server alone"
        )
    if any(part.pd_gains or part.sends_efforts for part in description.actions.parts):
        raise UserError(
            "--listen hears efforts, and cannot tell from them the targets that `pd` and `as_effort` take as actions"
        )
    if description.command_limits.inertia is not None or len(description.actions.relative):
        raise UserError(
            "--listen hears commands, and cannot undo `smoothing_seconds` or `relative` to get actions. "
            "Take that key out of the robot file, for training too"
        )
    return description.changed({"delay": 0, "safety.blend_seconds": 0})
