"""`rtcontrol eval`."""

import contextlib
import json
import sys
from argparse import Namespace
from statistics import fmean

from rtcontrol.catalog import find_policy
from rtcontrol.cli.display import say, warn
from rtcontrol.cli.options import assignments, rehearse
from rtcontrol.control.policy_file import load_policy
from rtcontrol.lockstep import evaluate


def run(args: Namespace) -> None:
    with contextlib.redirect_stdout(sys.stderr):  # what a user's task prints must not spoil the JSON
        path, description = find_policy(args.policy, args.robot, assignments(args)[0], warn)
        rehearse(description, simulated=False, view=False)
        returns = evaluate(description, load_policy(path, description), args.episodes, args.seed or 0, warn)
    if args.json:
        print(json.dumps({"mean_return": fmean(returns), "returns": returns}))
    else:
        spread = f"lowest {min(returns):.1f}, highest {max(returns):.1f}"
        say(
            f"{description.robot.name}: mean return {fmean(returns):.1f} over {len(returns)} episodes ({spread})"
        )
