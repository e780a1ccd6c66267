"""How fast whole commands train on HalfCheetah-v5 with their defaults, beside another checkout if one is named.

A rate is that of a long run less a short one, by their CPU time, so start-up and warm-up cancel.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import common

ROBOT = "HalfCheetah-v5", "--delay=1", "--device=cpu"
FEW_STEPS = 300  # updates have begun by then


def seconds(checkout: Path, *words: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "rtcontrol", *map(str, words)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    subprocess.run(command, cwd=checkout, env=environment, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def rates(checkout: Path, options: argparse.Namespace) -> tuple[float, float]:
    """Steps a second in lockstep, and then updates a second from those steps."""
    with common.scratch() as folder:
        short, long = (
            seconds(checkout, "train", *ROBOT, "--lockstep", f"--steps={steps}", "--out", folder / name)
            for name, steps in (("short", FEW_STEPS), ("long", FEW_STEPS + options.steps))
        )
        offline = "learn", *ROBOT, "--algo=diffusion-ql", "--offline", folder / "long"
        one, many = (
            seconds(checkout, *offline, f"--updates={updates}", "--out", folder / f"offline-{updates}")
            for updates in (1, 1 + options.updates)
        )
    return options.steps / (long - short), options.updates / (many - one)


def rows(checkouts: list[Path], options: argparse.Namespace) -> Iterator[list[object]]:
    turns = [[rates(checkout, options) for checkout in checkouts] for _ in range(options.rounds)]
    for measure, name in enumerate(["The default learner, steps", "`diffusion-ql`, updates"]):
        for index, checkout in enumerate(checkouts):
            rate = statistics.median(turn[index][measure] for turn in turns)
            ratios = [turn[0][measure] / turn[index][measure] for turn in turns]
            ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"
            yield [name, checkout if index else "this one", f"{rate:.1f}", ratio]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="another checkout, such as the last release's")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--updates", type=int, default=150)
    options = common.options(parser, rounds=1, steps=10, updates=1)
    common.table(
        f"Training speed: medians of {options.rounds} turns, with their range",
        ["Measure", "Checkout", "A second", "This one ÷ that"],
        rows([common.ROOT, *([options.beside.resolve()] if options.beside else [])], options),
    )
