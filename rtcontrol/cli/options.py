"""Arguments that several commands share."""

from argparse import Namespace

from rtcontrol.config.loading import Values, parse_assignments
from rtcontrol.errors import UserError
from rtcontrol.launcher.run_options import RunOptions


def assignments(args: RunOptions, learns: bool = False) -> tuple[Values, Values]:
    """`--set` and `--delay`, as changes to the robot and changes to the algorithm."""
    changes = parse_assignments(args.set) | ({} if args.delay is None else {"delay": args.delay})
    changes |= {f"remap.{old}": new for old, new in args.remap}
    algo = {key.removeprefix("algo."): changes.pop(key) for key in list(changes) if key.startswith("algo.")}
    if algo and not learns:
        raise UserError(
            f"--set algo.{next(iter(algo))}: no learner runs here. Give it to the command that learns"
        )
    return changes, algo


def refuse(args: RunOptions | Namespace, reason: str, *flags: str) -> None:
    """Refuse flags that would otherwise be ignored without a word."""
    for flag in flags:
        if getattr(args, flag.removeprefix("--").replace("-", "_")):
            raise UserError(f"{flag} has no meaning {reason}: leave one of them out")
