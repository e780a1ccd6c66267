"""How much `train --base` wins back of a policy that almost works, with no settings.

Training, demonstrations and scoring each have seeds of their own. A policy is scored without exploration noise, and at
minute 0 it is the base. One minute has too few episodes for a score. So for the first two, the policy that the robot
ran at the minute's end is scored on the same episodes, with its noise.
"""

import argparse
import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import common

from flawed_policies import write_chunked_lift, write_go1
from lifting import FIRST_SCORING_SEED
from training_runs import TrainingRun, frozen

from rtcontrol.catalog import find_policy
from rtcontrol.config.description import Description
from rtcontrol.evaluation import Score, evaluate
from rtcontrol.learn.accelerate.machine import tune_process
from rtcontrol.policies.corrected import CorrectedPolicy
from rtcontrol.policies.opening import open_base, open_policy
from rtcontrol.policies.training_policy import TrainingPolicy
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.report.digest import Digest

MINUTES = {"go1": [3, 5, 10], "lift": [3, 5, 10, 15]}
EPISODES = {"go1": 20, "lift": 100}


class Result(NamedTuple):
    scores: list[list[Score]]
    """The base's, and then one list for each of the minutes."""
    with_noise: list[float]
    """At the end of the first minute, and of the second."""
    training_falls: int


def scored(
    policy: Path, description: Description, episodes: int, seed: int = FIRST_SCORING_SEED
) -> list[Score]:
    with open_policy(policy, description) as opened:
        return evaluate(description, opened, episodes, seed, print)


def mean(scores: list[Score]) -> float:
    return fmean(score.total for score in scores)


def falls(scores: list[Score]) -> int:
    return sum(bool(score.travel and score.travel.fell_at is not None) for score in scores)


def correct(
    folder: Path, robot: Path, base: Path, words: list[str], minutes: list[float], episodes: int
) -> Result:
    run = TrainingRun([str(robot), f"--base={base}", *words], folder)
    description = run.description
    at = [run.steps_in(minute) for minute in minutes]
    scores = [scored(*find_policy(str(base), str(robot), {}, print), episodes)]

    exploring = [TrainingPolicy(description, FIRST_SCORING_SEED) for _ in range(2)]

    def score(steps: int, update: PolicyUpdate) -> None:
        for policy in exploring[int(steps / description.robot.rate_hz / 60) :]:
            policy.apply(update, math.inf)
        if len(scores) <= len(at) and steps >= at[len(scores) - 1]:
            scores.append(scored(frozen(update, folder / "scored.onnx"), description, episodes))

    run.train(at[-1], score)
    with open_base(description) as opened:
        both = [CorrectedPolicy(opened, policy, description) for policy in exploring]
        with_noise = [mean(evaluate(description, one, episodes, FIRST_SCORING_SEED, print)) for one in both]
    digest = Digest(run.folder, description)
    lengths = [later - earlier for (earlier, _), (later, _) in pairwise([(0, 0), *digest.episodes])]
    cut_short = sum(60 * length < description.robot.episode_seconds - 1e-6 for length in lengths)
    return Result(scores, with_noise, cut_short)


def go1_row(folder: Path, seed: int, options: argparse.Namespace) -> list[float]:
    policy = common.GO1 / "policy.onnx"
    episodes = options.episodes or EPISODES["go1"]
    unchanged = mean(
        scored(*find_policy(str(policy), str(write_go1(folder / "as built", False)), {}, print), episodes)
    )
    words = [f"--seed={seed}", *options.words]
    result = correct(
        folder / "run", write_go1(folder), policy, words, options.minutes or MINUTES["go1"], episodes
    )
    base, *later = map(mean, result.scores)
    won_back = [100 * (value - base) / (unchanged - base) for value in later]
    fallen = falls(result.scores[0]), falls(result.scores[-1]), result.training_falls
    return [
        100 * (1 - base / unchanged),
        *(100 * value / base for value in result.with_noise),
        *won_back,
        *fallen,
    ]


def lift_row(folder: Path, seed: int, options: argparse.Namespace) -> list[float]:
    robot = write_chunked_lift(folder, seed)
    words = [f"--seed={seed}", *[f"--demos={folder / 'demos'}"] * options.demos, *options.words]
    minutes = options.minutes or MINUTES["lift"]
    result = correct(folder / "run", robot, robot, words, minutes, options.episodes or EPISODES["lift"])
    base, *later = (100 * mean(scores) for scores in result.scores)
    return [base, *(100 * value for value in result.with_noise), *later]


def rows(case: str, options: argparse.Namespace) -> Iterator[list[object]]:
    results = []
    for seed in options.seeds:
        with common.scratch() as folder:
            results.append({"go1": go1_row, "lift": lift_row}[case](folder, seed, options))
        yield [seed, *(f"{value:.0f}" for value in results[-1])]
    yield ["median", *(f"{median(column):.0f}" for column in zip(*results, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(MINUTES), default=list(MINUTES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    parser.add_argument("--minutes", nargs="+", type=float, help="of robot time, after which to score")
    parser.add_argument("--episodes", type=int, help="for each score")
    parser.add_argument(
        "--demos", action="store_true", help="give the lift's correction the demonstrations too"
    )
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as for `train`")
    options = common.options(parser, only=["lift"], seeds=[10], episodes=2, minutes=[0.3])
    options.words = [f"--set={change}" for change in options.set]
    tune_process()
    for case in options.only:
        minutes = [f"{minute:g} min" for minute in options.minutes or MINUTES[case]]
        if case == "go1":
            title = "The changed Go1: percent of its loss that is won back, and falls"
            header = [
                "Loss, %",
                "First minute, % of the base",
                "Second",
                *minutes,
                "Falls of the base",
                "After",
                "In training",
            ]
        else:
            title = "The chunked clone: successes in percent"
            header = ["Base", "First minute", "Second", *minutes]
        common.table(title, ["Seed", *header], rows(case, options))


if __name__ == "__main__":
    main()
