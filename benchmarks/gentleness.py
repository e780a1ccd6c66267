"""How much the command changes from tick to tick early in training, with and without gentle exploration.

python benchmarks/gentleness.py [--steps 2000]
"""

import argparse
import subprocess
import sys

import common

import numpy as np
from support.commands import logged

from rtcontrol.catalog import find_robot

_WHITE, _RAW = "--set=algo.noise_seconds=0", "--set=action.smoothing_seconds=null"
WAYS = {"Neither": [_WHITE, _RAW], "Correlated noise": [_RAW], "Smoothing": [_WHITE], "Both, as shipped": []}


def measure(words: list[str], steps: int, seed: int) -> list[str]:
    with common.scratch() as folder:
        command = [
            "train",
            "quadruped",
            "--lockstep",
            f"--steps={steps}",
            f"--seed={seed}",
            f"--out={folder}/run",
        ]
        subprocess.run([sys.executable, "-m", "rtcontrol", *command, *words], check=True, capture_output=True)
        records = logged(folder / "run")
    actions = find_robot("quadruped", {}).actions
    changes = np.abs(np.diff(records["command"], axis=0)) / (actions.high - actions.low)
    within_an_episode = np.diff(records["episode"]) == 0
    first, rest = (changes[part][within_an_episode[part]].mean() for part in (slice(250), slice(250, None)))
    return [f"{first:.1%}", f"{rest:.1%}", f"{records['reward'][-400:].mean():.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = common.options(parser, steps=260)
    common.table(
        "quadruped: the mean change of a command in a tick, as a share of its range",
        ["Exploration", "In the warm-up", "After it", "Mean reward in the last 20 s"],
        ([name, *measure(words, options.steps, options.seed)] for name, words in WAYS.items()),
    )


if __name__ == "__main__":
    main()
