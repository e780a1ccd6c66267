"""Updates a second on a GPU, sampling included: as a captured CUDA graph, and the same update in eager torch.

Each algorithm has its default settings, 24 observations and 12 actions. The contenders take turns.
"""

import argparse
import dataclasses
import itertools
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import common

import torch
from learn.support import random_steps, seeing

from rtcontrol.config.spaces import ActionCopy, Spaces
from rtcontrol.learn.accelerate.machine import tune_process
from rtcontrol.learn.algorithms import configure, names
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.trainer import Trainer

SPACES = Spaces(24, 12, 1, 50.0, (ActionCopy(12, (1.0,) * 12),))
CHUNK = 30  # updates between two looks at the clock: whole periods of every algorithm


def tasks(algorithms: list[str]) -> Iterator[tuple[str, str, Spaces, Transitions]]:
    for name in algorithms:
        spaces = dataclasses.replace(SPACES, choices=(12,)) if name == "dqn" else SPACES
        yield name, name, spaces, random_steps(512 if name == "ppo" else 100_000, spaces=spaces)
    if "sac" in algorithms:
        yield "sac, 84×84 images", "sac", *seeing(2000, (3, 84, 84))


def updater(trainer: Trainer, steps: Transitions, eager: bool) -> Callable[[], None]:
    phases = itertools.cycle(range(trainer.algorithm.period))

    def update() -> None:
        if not trainer.memory.updates_ready():
            trainer.add(0, steps)
        if eager:
            trainer.memory.prepare(0)
            trainer.eager_update(next(phases))
        else:
            trainer.update()

    return update


def rate(update: Callable[[], None], seconds: float) -> float:
    start = time.perf_counter()
    updates = 0
    while not updates or time.perf_counter() - start < seconds:
        for _ in range(CHUNK):
            update()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        updates += CHUNK
    return updates / (time.perf_counter() - start)


def rows(options: argparse.Namespace) -> Iterator[list[str]]:
    for label, name, spaces, steps in tasks(options.algo):
        contenders = []
        for precision, eager in ("float32", True), ("float32", False), ("bfloat16", False):
            settings = configure(name, {"replay_size": len(steps.reward), "precision": precision}, spaces)
            trainer = Trainer(name, settings, spaces, 0, options.device)
            contenders.append(updater(trainer, steps, eager))
            rate(contenders[-1], 0)
            for warning in trainer.warnings():
                print(f"{label}: {warning}", file=sys.stderr)
        turns = [[rate(update, options.seconds) for update in contenders] for _ in range(options.rounds)]
        eager_rate, captured_rate, bfloat16_rate = map(statistics.median, zip(*turns, strict=True))
        ratios = [turn[1] / turn[0] for turn in turns]
        ratio = f"{statistics.median(ratios):.1f} ({min(ratios):.1f}–{max(ratios):.1f})"
        yield [label, f"{eager_rate:.0f}", f"{captured_rate:.0f}", ratio, f"{bfloat16_rate:.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algo", nargs="+", default=names(), choices=names())
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of a turn")
    options = common.options(parser, algo=["ppo"], device="cpu", rounds=1, seconds=0)
    tune_process()
    card = "the CPU" if options.device == "cpu" else torch.cuda.get_device_name(options.device)
    common.table(
        f"Updates a second on {card}, with torch {torch.__version__}: medians of {options.rounds} turns",
        ["Algorithm", "Eager", "Captured", "Captured ÷ eager", "Captured, bfloat16"],
        rows(options),
    )
