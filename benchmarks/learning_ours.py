"""One learning run of rtcontrol, as `rtcontrol train --lockstep` makes it."""

import json
from collections.abc import Callable

import common

from learning_suites import Entry, Score
from support.environments import write_demonstrations
from training_runs import TrainingRun, frozen

from rtcontrol.evaluation import evaluate
from rtcontrol.learn.accelerate.machine import tune_process
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.policies.update import PolicyUpdate


def train(entry: Entry, seed: int, at_step: Callable[[int, Score], bool], device: str = "cpu") -> Score:
    newest: list[PolicyUpdate] = []

    def watch(steps: int, update: PolicyUpdate) -> None:
        newest[:] = [update]
        run.stop.is_due = at_step(steps, score)

    def score(episodes: int, first_seed: int) -> list[float]:
        with common.scratch() as folder:
            policy = load_policy(frozen(newest[0], folder / "policy.onnx"), run.description)
        return [outcome.total for outcome in evaluate(run.description, policy, episodes, first_seed, print)]

    tune_process()
    with common.scratch() as folder:
        words = [entry.task, f"--algo={entry.algo}", f"--delay={entry.delay}", f"--seed={seed}"]
        words.append(f"--set=latency_ms=[0, {entry.latency_ms}]")
        values = dict(entry.settings)
        if episodes := values.pop("demonstrations", 0):
            words.append(
                f"--demos={write_demonstrations(folder / 'demos.npz', entry.task, episodes, 100 * seed)}"
            )
        words += [f"--set=algo.{key}={json.dumps(value)}" for key, value in values.items()]
        run = TrainingRun(words, folder / "run")
        run.train(entry.steps, watch, device)
    return score
