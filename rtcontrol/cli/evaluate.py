"""`rtcontrol eval`."""

import contextlib
import json
import sys
from argparse import Namespace
from statistics import fmean
from typing import Any

from rtcontrol.catalog import find_policy
from rtcontrol.cli.display import say, warn
from rtcontrol.cli.options import assignments, rehearse
from rtcontrol.control.policy_file import load_policy
from rtcontrol.lockstep import Score, evaluate


def run(args: Namespace) -> None:
    with contextlib.redirect_stdout(sys.stderr):  # what a user's task prints must not spoil the JSON
        path, description = find_policy(args.policy, args.robot, assignments(args)[0], warn)
        rehearse(description, simulated=False, view=False)
        outcomes = evaluate(description, load_policy(path, description), args.episodes, args.seed or 0, warn)
    returns = [outcome.total for outcome in outcomes]
    by_level = {name: [one for one in outcomes if one.level == name] for _, _, name in outcomes if name}
    if args.json:
        levels = {"levels": {name: _scores(those) for name, those in by_level.items()}} if by_level else {}
        print(json.dumps(_scores(outcomes) | {"returns": returns} | levels))
        return
    spread = f"lowest {min(returns):.1f}, highest {max(returns):.1f}"
    say(f"{description.robot.name}: mean return {fmean(returns):.1f} over {len(returns)} episodes ({spread})")
    for name, those in (
        by_level or ({"all": outcomes} if any(one.success for one in outcomes) else {})
    ).items():
        scores = _scores(those)
        say(
            f"  {name}: {scores['success_rate']:.0%} of {len(those)} succeeded, mean return {scores['mean_return']:.1f}"
        )


def _scores(outcomes: list[Score]) -> dict[str, Any]:
    return {
        "mean_return": fmean(one.total for one in outcomes),
        "success_rate": fmean(one.success for one in outcomes),
    }
