"""The whole loop on the stand-ins of real_robots.py: measure, fit, train in simulation, and finish on the robot.

Policies are scored on the "real" robot without noise. A good one earns 90% of the last score from scratch.
The episodes of fine-tuning have their noise, and the start that they are held against has none.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

import common

import numpy as np
from real_robots import LOG_SECONDS, write_fitted, write_real
from training_runs import TrainingRun, frozen

from rtcontrol.catalog import find_robot
from rtcontrol.evaluation import evaluate
from rtcontrol.learn.accelerate.machine import tune_process
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.report.digest import Digest

MINUTES = {"pendulum": (2, 6), "quadruped": (20, 6)}
"""Of robot time: for a run from scratch, and for fine-tuning."""
_FIRST_SCORING_SEED = 100_000
_STRETCH = 5
_GOOD = 0.9


class Training:
    def __init__(self, robot: Path, folder: Path, minutes: float, words: list[str]) -> None:
        run = TrainingRun([str(robot), *words], folder)
        self._steps_a_minute = run.steps_in(1)
        self._description = run.description
        self._folder = folder
        self._policies: list[PolicyUpdate] = []
        """The first, and one after each minute."""
        run.train(run.steps_in(minutes), self._keep)
        self.returns = [value for _, value in Digest(run.folder, run.description).episodes]

    def score(self, minute: int, episodes: int) -> float:
        file = frozen(self._policies[minute], self._folder / "scored.onnx")
        policy = load_policy(file, self._description)
        scores = evaluate(self._description, policy, episodes, _FIRST_SCORING_SEED, print)
        return fmean(score.total for score in scores)

    def curve(self, episodes: int) -> list[float]:
        """The score at the start, and after each minute."""
        return [self.score(minute, episodes) for minute in range(len(self._policies))]

    def _keep(self, steps: int, update: PolicyUpdate) -> None:
        if steps >= len(self._policies) * self._steps_a_minute:
            self._policies.append(update)


def minutes_until(curve: list[float], good: float) -> float:
    return next((minute for minute, score in enumerate(curve) if score >= good), math.inf)


def measure(name: str, seed: int, folder: Path, options: argparse.Namespace) -> list[float]:
    whole, finishing = options.minutes or MINUTES[name]
    real = write_real(name, seed, folder / "real")
    fitted = write_fitted(name, real, seed, folder, options.seconds)
    # All runs see as many past actions as `identify` advises.
    words = [f"--seed={seed}", f"--set=action_history={find_robot(str(fitted), {}).robot.actions_in_flight}"]
    scratch = Training(real, folder / "scratch", whole, words).curve(options.episodes)
    Training(fitted, folder / "simulated", whole, words)
    tuning = Training(real, folder / "tuned", finishing, [*words, f"--init-from={folder / 'simulated'}"])
    tuned = tuning.curve(options.episodes)
    start = tuning.score(0, 4 * options.episodes)
    print(f"{name} {seed}: from scratch {np.round(scratch, 1)}, fine-tuned {np.round(tuned, 1)}")
    print(f"  its episodes earned {np.round(tuning.returns)}, from a start of {start:.1f}", flush=True)

    stretch = min(_STRETCH, len(tuning.returns))
    lowest = np.convolve(tuning.returns, np.full(stretch, 1 / stretch), "valid").min()
    good = _GOOD * scratch[-1]
    return [
        tuned[0],
        tuned[-1],
        100 * lowest / start,
        scratch[-1],
        minutes_until(scratch, good),
        options.seconds / 60 + minutes_until(tuned, good),
    ]


def rows(options: argparse.Namespace) -> Iterator[list[object]]:
    for name in options.only:
        results = []
        for seed in options.seeds:
            with common.scratch() as folder:
                results.append(measure(name, seed, folder, options))
            yield [name, seed, *(f"{value:.0f}" for value in results[-1])]
        yield [name, "median", *(f"{median(column):.0f}" for column in zip(*results, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(MINUTES), default=list(MINUTES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    parser.add_argument("--minutes", nargs=2, type=float, help="from scratch, and of fine-tuning")
    parser.add_argument("--seconds", type=float, default=LOG_SECONDS, help="of the test motions")
    parser.add_argument("--episodes", type=int, default=3, help="for each score")
    options = common.options(parser, only=["pendulum"], seeds=[0], minutes=[0.1, 0.1], seconds=10, episodes=1)
    tune_process()
    header = ["Robot", "Seed", "Return from simulation", "Fine-tuned", "Lowest five episodes, % of the start"]
    header += ["Return from scratch", "Minutes to a good policy from scratch", "With the loop"]
    common.table('On the "real" robots', header, list(rows(options)))


if __name__ == "__main__":
    main()
