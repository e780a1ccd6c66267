"""What `rtcontrol eval` says of its episodes: how long each lasted, why it ended, and how the base moved."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from rtcontrol.cli.printing import counted, say
from rtcontrol.config.schema import Robot
from rtcontrol.evaluation import Score

_MOST_LINES = 10


def travel_summary(scores: list[Score]) -> dict[str, Any]:
    """Nothing for a robot whose base does not move. Every tick weighs the same in the twist."""
    travels = [score.travel for score in scores if score.travel]
    if not travels:
        return {}
    weights = [max(1, travel.ticks) for travel in travels]
    return {
        "twist": np.average([travel.twist for travel in travels], axis=0, weights=weights).tolist(),
        "falls": sum(travel.fell_at is not None for travel in travels),
    }


def episode_values(score: Score, period: float) -> dict[str, Any]:
    values = {"steps": score.steps, "seconds": round(score.steps * period, 6), "ending": score.ending}
    if travel := score.travel:
        values |= {"twist": travel.twist, "fell_at": travel.fell_at and round(travel.fell_at, 6)}
    return values


def show_episodes(scores: list[Score], robot: Robot, wish: Sequence[float] | None) -> None:
    if summary := travel_summary(scores):
        if wish:
            say(f"  wished:  {_speeds(wish)}")
        say(f"  reached: {_speeds(summary['twist'])}")
        say(f"  falls: {summary['falls']} in {counted(len(scores), 'episode')}")
    elif all(score.steps == robot.episode_steps for score in scores):
        return
    stories = [_story(score, robot.period) for score in scores]
    runs = [(story, len(list(alike))) for story, alike in groupby(stories)]
    first = 1
    for story, count in runs[:_MOST_LINES]:
        which = f"episode {first}" if count == 1 else f"episodes {first} to {first + count - 1}"
        say(f"  {which}: {story}")
        first += count
    if len(runs) > _MOST_LINES:
        say("  --json lists the other episodes")


def _speeds(twist: Sequence[float]) -> str:
    forward, sideways, turning = (round(speed, 3) + 0.0 for speed in twist)  # the sum makes 0 of −0
    return f"{forward:6.3f} m/s forward, {sideways:6.3f} m/s left, {turning:6.3f} rad/s yaw"


def _story(score: Score, period: float) -> str:
    fell_at = score.travel and score.travel.fell_at
    fall = f"fell at {fell_at:.2f} s, " if fell_at else ""
    return f"{fall}ended after {score.steps * period:.2f} s ({score.ending})"
