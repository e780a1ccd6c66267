"""The whole loop on the stand-ins of real_robots.py: measure, fit, train in simulation, and finish on the robot.

Policies are scored on the "real" robot without noise. A good one earns 90% of the last score from scratch.
"""

import argparse
import contextlib
import io
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

import common

import numpy as np
from learning_ours import Stop
from real_robots import LOG_SECONDS, write_fitted, write_real

from rtcontrol.catalog import find_robot
from rtcontrol.cli.parser import build_parser, typed
from rtcontrol.cli.run_setup import bring_in_data, prepare
from rtcontrol.config.description import Description
from rtcontrol.evaluation import evaluate
from rtcontrol.learn.accelerate.machine import tune_process
from rtcontrol.lockstep_training import LockstepTraining
from rtcontrol.policies.freeze import freeze
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.policies.training_policy import TrainingPolicy
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.report.digest import Digest

MINUTES = {"pendulum": (2, 2), "quadruped": (20, 6)}
"""Of robot time: for a run from scratch, and for fine-tuning."""
_FIRST_SCORING_SEED = 100_000
_STRETCH = 5
_GOOD = 0.9


class Training:
    def __init__(self, robot: Path, folder: Path, minutes: float, words: list[str]) -> None:
        args = typed(build_parser().parse_args(["train", str(robot), *words, f"--out={folder}"]))
        with contextlib.redirect_stdout(io.StringIO()):
            run, description, settings = prepare(args, None, True)
            self._steps_a_minute = round(60 * description.robot.rate_hz)
            steps = round(minutes * self._steps_a_minute)
            run.save(description, settings.model_copy(update={"steps": steps, "lockstep": True}))
            bring_in_data(args, run, description, settings)
        self._description = description
        self._folder = folder
        self._policies: list[PolicyUpdate] = []
        """The first, and one after each minute."""
        LockstepTraining(run, description, "cpu", lambda text: None).run(
            Stop(), lambda status: None, self._keep
        )
        self.returns = [value for _, value in Digest(run, description).episodes]

    def curve(self, episodes: int) -> list[float]:
        """The score at the start, and after each minute."""
        file = self._folder / "scored.onnx"
        scores = []
        for update in self._policies:
            assert update.graph
            file.write_bytes(freeze(update.graph, update, "")[0])
            scores.append(_score(self._description, load_policy(file, self._description), episodes))
        return scores

    def start_with_noise(self, episodes: int) -> float:
        """What its episodes would earn if it learned nothing."""
        policy = TrainingPolicy(self._description, _FIRST_SCORING_SEED)
        policy.apply(self._policies[0], math.inf)
        return _score(self._description, policy, episodes)

    def _keep(self, steps: int, update: PolicyUpdate) -> None:
        if steps >= len(self._policies) * self._steps_a_minute:
            self._policies.append(update)


def _score(description: Description, policy: PolicyRuntime, episodes: int) -> float:
    return fmean(score.total for score in evaluate(description, policy, episodes, _FIRST_SCORING_SEED, print))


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
    print(f"{name} {seed}: from scratch {np.round(scratch, 1)}, fine-tuned {np.round(tuned, 1)}", flush=True)

    stretch = min(_STRETCH, len(tuning.returns))
    lowest = np.convolve(tuning.returns, np.full(stretch, 1 / stretch), "valid").min()
    good = _GOOD * scratch[-1]
    return [
        tuned[0],
        tuned[-1],
        100 * lowest / tuning.start_with_noise(4 * options.episodes),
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
