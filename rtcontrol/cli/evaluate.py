"""`rtcontrol eval`."""

import contextlib
import json
import sys
from functools import partial
from statistics import fmean
from typing import Any

from rtcontrol.catalog import find_policy_or_server
from rtcontrol.cli.episodes import episode_values, show_episodes, travel_summary
from rtcontrol.cli.options import assignments, refuse
from rtcontrol.cli.printing import counted, say, warn
from rtcontrol.cli.rehearsal import rehearse
from rtcontrol.cli.video import filming
from rtcontrol.config.schema import Robot
from rtcontrol.evaluation import Score, evaluate, unheard_wishes
from rtcontrol.launcher.run_commands import DEFAULT_EPISODES
from rtcontrol.launcher.run_options import RunOptions
from rtcontrol.policies.chunks.policy import ChunkedPolicy
from rtcontrol.policies.corrected import CorrectedPolicy
from rtcontrol.policies.opening import open_policy
from rtcontrol.tasks.built_in import judges_success

_ADDED_PERIODS = (0.5, 1, 2, 3, 4, 6, 8)
_BAR_WIDTH = 30
_TWIST_SECONDS = 10
"""The length of an episode under `--twist`, where the robot file has none."""


def run(args: RunOptions) -> None:
    episodes = args.episodes or DEFAULT_EPISODES
    if args.video:
        refuse(args, "with --video", "--view")
    # What a user's task prints must not spoil the JSON.
    with contextlib.redirect_stdout(sys.stderr), contextlib.ExitStack() as stack:
        source, description = find_policy_or_server(args.policy, args.robot, assignments(args)[0], warn)
        if args.twist and description.robot.episode_seconds is None:
            description = description.changed({"episode_seconds": _TWIST_SECONDS})
        rehearse(description, simulated=False, view=args.view)
        policy = stack.enter_context(open_policy(source, description))
        for problem in unheard_wishes(description, args.twist) if args.twist else ():
            warn(f"--twist: {problem}")
        robot = description.robot
        is_judged = judges_success(robot)
        scores_of = partial(
            evaluate, policy=policy, episodes=episodes, seed=args.seed or 0, notify=warn, twist=args.twist
        )
        with filming(args.video, robot.rate_hz) if args.video else contextlib.nullcontext() as film:
            sweep = {0.0: scores_of(description, view=args.view, film=film)}
        if args.video:
            say(f"wrote {args.video}")
        for added in _added_latencies(robot) if args.delay_sweep else ():
            later = description.changed({"latency_ms": [bound + added for bound in robot.latency_ms]})
            sweep[added] = scores_of(later)
    scores = sweep[0]
    levels = dict.fromkeys(score.level for score in scores if score.level)
    by_level = {name: [one for one in scores if one.level == name] for name in levels}
    if args.json:
        result = _summary(scores) | {"episodes": [episode_values(score, robot.period) for score in scores]}
        if args.twist:  # a base that is fixed in place neither moves nor falls, and Gymnasium tells of none
            result.setdefault("twist", None if robot.sim.gymnasium else [0.0, 0.0, 0.0])
            result.setdefault("falls", None if robot.sim.gymnasium else 0)
        if by_level:
            result["levels"] = {name: _summary(those) for name, those in by_level.items()}
        if args.delay_sweep:
            result["delay_sweep"] = [{"added_ms": added} | _summary(those) for added, those in sweep.items()]
        print(json.dumps(result))
        return
    returns = [score.total for score in scores]
    spread = f"lowest {min(returns):.1f}, highest {max(returns):.1f}"
    say(f"{robot.name}: mean return {fmean(returns):.1f} over {counted(len(returns), 'episode')} ({spread})")
    is_judged |= any(score.success or score.is_judged for score in scores)
    for name, those in (by_level or ({"all": scores} if is_judged else {})).items():
        summary = _summary(those)
        say(
            f"  {name}: {summary['success_rate']:.0%} of {len(those)} succeeded, "
            f"mean return {summary['mean_return']:.1f}"
        )
    if isinstance(policy, CorrectedPolicy):
        policy = policy.base
    if isinstance(policy, ChunkedPolicy):
        say(
            f"  chunks of {policy.length} ticks came after policy.latency_ms, which is {robot.policy.latency_ms:g}. "
            "`rtcontrol doctor --policy` measures it"
        )
    show_episodes(scores, robot, args.twist)
    if args.delay_sweep:
        _show_sweep({added: _summary(those) for added, those in sweep.items()})


def _added_latencies(robot: Robot) -> list[float]:
    """In ms. A Gymnasium environment has no moment between two steps."""
    periods = [count for count in _ADDED_PERIODS if not (robot.sim.gymnasium and count % 1)]
    return [count * 1000 / robot.rate_hz for count in periods]


def _show_sweep(summaries: dict[float, dict[str, Any]]) -> None:
    returns = {added: summary["mean_return"] for added, summary in summaries.items()}
    floor = min(0.0, *returns.values())
    span = max(returns.values()) - floor or 1.0
    is_mobile = "falls" in summaries[0]
    say("added latency  mean return" + "  falls  m/s forward" * is_mobile)
    for added, value in returns.items():
        summary = summaries[added]
        travel = f"  {summary['falls']:5}  {summary['twist'][0]:11.3f}" if is_mobile else ""
        bar = "#" * round(_BAR_WIDTH * (value - floor) / span)
        say(f"{added:10.4g} ms  {value:11.1f}{travel}  {bar}".rstrip())


def _summary(scores: list[Score]) -> dict[str, Any]:
    returns = [score.total for score in scores]
    return {
        "mean_return": fmean(returns),
        "success_rate": fmean(score.success for score in scores),
        "returns": returns,
    } | travel_summary(scores)
