"""What replay costs to sample, to fill and to hold, at a hundred thousand steps and at a million.

python benchmarks/replay.py [--observations 23] [--actions 6]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import common

import numpy as np
import torch

from rtcontrol.config.spaces import Spaces
from rtcontrol.learn.accelerate.machine import tune_process
from rtcontrol.learn.replay.memory import Transitions
from rtcontrol.learn.replay.prioritized import PrioritizedReplay
from rtcontrol.learn.replay.uniform import ReplayShape

SIZES = 100_000, 1_000_000
BATCH = 256
EPISODE = 250


def episodes(steps: int, spaces: Spaces) -> Transitions:
    observations = np.random.default_rng(0).standard_normal((steps + 1, spaces.observation_size), np.float32)
    actions = np.zeros((steps, spaces.action_size), np.float32)
    follows = np.arange(1, steps + 1) % EPISODE > 0
    never = np.zeros(steps, bool)
    return Transitions.plain(
        observations[:-1], actions, observations[:-1, 0], observations[1:], never, follows
    )


def microseconds(work: Callable[[], object], repeats: int = 500) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - start) / repeats * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--observations", type=int, default=23)
    parser.add_argument("--actions", type=int, default=6)
    parser.add_argument("--rounds", type=int, default=9)
    options = common.options(parser, rounds=1)
    tune_process()
    spaces = Spaces(options.observations, options.actions, 1, 50.0)
    generator = torch.Generator()

    replays = [PrioritizedReplay(ReplayShape(size, 0.99, spaces, torch.device("cpu")), 0.6) for size in SIZES]
    fills = [microseconds(partial(r.add, 0, episodes(r.capacity, spaces)), 1) / 1000 for r in replays]
    few = episodes(10, spaces)
    errors = torch.randn(BATCH)

    def by_priority(replay: PrioritizedReplay) -> None:
        replay.rank(replay.sample_ranked(BATCH, 1, 0.5, generator).rows, errors)

    work: dict[str, Callable[[PrioritizedReplay], object]] = {
        f"Sample {BATCH}, µs": lambda replay: replay.gather(replay.draw(BATCH, generator), 1),
        f"Sample {BATCH} with n_step 4, µs": lambda replay: replay.gather(replay.draw(BATCH, generator), 4),
        f"Sample {BATCH} by priority and rank them, µs": by_priority,
        "Add 10 steps, µs": lambda replay: replay.add(0, few),
    }

    print(
        f"{options.observations} observations, {options.actions} actions; medians of {options.rounds} turns\n"
    )
    print(f"| | {SIZES[0]:,} steps | {SIZES[1]:,} steps | Ratio |\n|---|---|---|---|")
    rows = {"Fill in one call, ms": fills, "Memory, MB": [replay.bytes / 1e6 for replay in replays]}
    for name, function in work.items():
        turns = [
            [microseconds(partial(function, replay)) for replay in replays] for _ in range(options.rounds)
        ]
        rows[name] = [statistics.median(column) for column in zip(*turns, strict=True)]
    for name, (small, large) in rows.items():
        print(f"| {name} | {small:.0f} | {large:.0f} | {large / small:.2f} |")


if __name__ == "__main__":
    main()
