"""`rtcontrol eval`."""

import contextlib
import json
import sys
from statistics import fmean
from typing import Any

from rtcontrol.catalog import find_policy
from rtcontrol.cli.options import assignments, refuse
from rtcontrol.cli.printing import say, warn
from rtcontrol.cli.rehearsal import rehearse
from rtcontrol.cli.video import filming
from rtcontrol.config.schema import Robot
from rtcontrol.evaluation import Score, evaluate
from rtcontrol.launcher.run_commands import DEFAULT_EPISODES
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.tasks.built_in import judges_success

_ADDED_PERIODS = (0.5, 1, 2, 3, 4, 6, 8)
_BAR_WIDTH = 30


def run(args: RunOptions) -> None:
    episodes = args.episodes or DEFAULT_EPISODES
    if args.video:
        refuse(args, "with --video", "--view")
    with contextlib.redirect_stdout(sys.stderr):  # what a user's task prints must not spoil the JSON
        path, description = find_policy(args.policy, args.robot, assignments(args)[0], warn)
        rehearse(description, simulated=False, view=args.view)
        policy = load_policy(path, description)
        robot = description.robot
        is_judged = judges_success(robot)
        with filming(args.video, robot.rate_hz) if args.video else contextlib.nullcontext() as film:
            sweep = {
                0.0: evaluate(description, policy, episodes, args.seed or 0, warn, None, args.view, film)
            }
        if args.video:
            say(f"wrote {args.video}")
        for added in _added_latencies(robot) if args.delay_sweep else ():
            later = description.changed({"latency_ms": [bound + added for bound in robot.latency_ms]})
            sweep[added] = evaluate(later, policy, episodes, args.seed or 0, warn)
    scores = sweep[0]
    levels = dict.fromkeys(score.level for score in scores if score.level)
    by_level = {name: [one for one in scores if one.level == name] for name in levels}
    if args.json:
        result = _summary(scores)
        if by_level:
            result["levels"] = {name: _summary(those) for name, those in by_level.items()}
        if args.delay_sweep:
            result["delay_sweep"] = [{"added_ms": added} | _summary(those) for added, those in sweep.items()]
        print(json.dumps(result))
        return
    returns = [score.total for score in scores]
    spread = f"lowest {min(returns):.1f}, highest {max(returns):.1f}"
    say(f"{robot.name}: mean return {fmean(returns):.1f} over {len(returns)} episodes ({spread})")
    is_judged |= any(score.success or score.is_judged for score in scores)
    for name, those in (by_level or ({"all": scores} if is_judged else {})).items():
        summary = _summary(those)
        say(
            f"  {name}: {summary['success_rate']:.0%} of {len(those)} succeeded, "
            f"mean return {summary['mean_return']:.1f}"
        )
    if args.delay_sweep:
        _show_sweep({added: _summary(those)["mean_return"] for added, those in sweep.items()})


def _added_latencies(robot: Robot) -> list[float]:
    """In ms. A Gymnasium environment has no moment between two steps."""
    periods = [count for count in _ADDED_PERIODS if not (robot.sim.gymnasium and count % 1)]
    return [count * 1000 / robot.rate_hz for count in periods]


def _show_sweep(returns: dict[float, float]) -> None:
    floor = min(0.0, *returns.values())
    span = max(returns.values()) - floor or 1.0
    say("added latency  mean return")
    for added, value in returns.items():
        say(f"{added:10.4g} ms  {value:11.1f}  {'#' * round(_BAR_WIDTH * (value - floor) / span)}".rstrip())


def _summary(scores: list[Score]) -> dict[str, Any]:
    returns = [score.total for score in scores]
    return {
        "mean_return": fmean(returns),
        "success_rate": fmean(score.success for score in scores),
        "returns": returns,
    }
