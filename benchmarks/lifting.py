"""How often an arm lifts a cube or reaches a sparse goal, with the default learner and no settings.

The demonstrations are 20 episodes of examples/lift_demonstrator.py. Training, demonstrations and scoring each have
seeds of their own. A policy is scored without exploration noise, and at step 0 it is the clone.
"""

import argparse
import time
from pathlib import Path
from statistics import fmean, median

import common

from panda_lift import write_panda_lift
from training_runs import TrainingRun, frozen, rtcontrol

from rtcontrol.catalog import find_policy
from rtcontrol.config.description import Description
from rtcontrol.evaluation import evaluate
from rtcontrol.learn.accelerate.machine import tune_process
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.policies.update import PolicyUpdate

CASES = "arm-lift", "panda", "sparse-goal"
DEMONSTRATOR = f"{common.ROOT / 'examples' / 'lift_demonstrator.py'}:lift"
DEMONSTRATIONS = 20
FIRST_SCORING_SEED = 900_000


def success(policy: Path, description: Description, episodes: int) -> float:
    """In percent."""
    scores = evaluate(description, load_policy(policy, description), episodes, FIRST_SCORING_SEED, print)
    return 100 * fmean(score.success for score in scores)


def train(folder: Path, words: list[str], options: argparse.Namespace) -> tuple[list[float], float]:
    """The success at each of `options.at`, and the seconds that all but the scoring took."""
    start = time.monotonic()
    run = TrainingRun(words, folder / "run")
    policies: list[Path] = []

    def keep(steps: int, update: PolicyUpdate) -> None:
        if len(policies) < len(options.at) and steps >= options.at[len(policies)]:
            policies.append(frozen(update, folder / f"{len(policies)}.onnx"))

    run.train(options.at[-1], keep)
    seconds = time.monotonic() - start
    return [success(policy, run.description, options.episodes) for policy in policies], seconds


def measure(case: str, seed: int, options: argparse.Namespace) -> list[float | None]:
    """The success of `bc`, that of training at each of `options.at`, and the training's seconds."""
    with common.scratch() as folder:
        if case == "sparse-goal":
            curve, seconds = train(folder, ["arm-reach", "--set=task=reach_goal", f"--seed={seed}"], options)
            return [None, *curve, seconds]
        robot = str(write_panda_lift(options.panda, folder / "panda")) if case == "panda" else case
        demos = folder / "demos"
        words = [f"--policy={DEMONSTRATOR}", f"--episodes={DEMONSTRATIONS}", f"--seed={100 * seed}"]
        rtcontrol("record", robot, "--lockstep", *words, f"--out={demos}")
        rtcontrol(
            "learn", robot, f"--offline={demos}", "--algo=bc", f"--seed={seed}", f"--out={folder / 'bc'}"
        )
        cloned = success(*find_policy(str(folder / "bc"), None, {}, print), options.episodes)
        curve, seconds = train(folder, [robot, f"--demos={demos}", f"--seed={seed}"], options)
        return [cloned, *curve, seconds]


def rows(case: str, options: argparse.Namespace) -> list[list[object]]:
    results = {seed: measure(case, seed, options) for seed in options.seeds}
    medians = [None if None in column else median(column) for column in zip(*results.values(), strict=True)]
    return [
        [case, seed, *("" if value is None else f"{value:.0f}" for value in values)]
        for seed, values in (*results.items(), ("median", medians))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    parser.add_argument("--episodes", type=int, default=100, help="for each score")
    steps = [0, 500, 1000, 2000, 3000, 4500, 6000]
    parser.add_argument("--at", nargs="+", type=int, default=steps, help="the steps after which to score")
    parser.add_argument("--panda", type=Path, default=common.ROOT.parent / "shared/arms/panda/panda.xml")
    options = common.options(parser, seeds=[10], episodes=2, at=[0, 300])
    options.at.sort()
    if "panda" in options.only and not options.panda.is_file():
        parser.error(
            f"there is no {options.panda}: name Menagerie's with --panda, or leave it out with --only"
        )
    tune_process()
    header = ["Case", "Seed", "`bc`", *(f"{steps:,} steps" for steps in options.at), "Seconds of training"]
    common.table(
        "Successes in percent", header, (row for case in options.only for row in rows(case, options))
    )


if __name__ == "__main__":
    main()
