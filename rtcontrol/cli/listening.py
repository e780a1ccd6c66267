"""The robot as `record --listen` sees it."""

from rtcontrol.cli.options import refuse
from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.policies.listener import why_not_audible


def for_listening(args: RunOptions, description: Description) -> Description:
    refuse(args, "with --listen, which commands nothing and gives data at delay 0", "--arm", "--delay")
    if reason := why_not_audible(description):
        raise UserError(f"--listen works back from commands to actions, but {reason}")
    return description.changed({"delay": 0, "safety.blend_seconds": 0})
