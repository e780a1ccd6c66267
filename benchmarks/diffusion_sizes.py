"""What `diffusion-ql` learns with its default networks, beside the larger ones of its papers.

Each log is all of a short `sac` run, from its first random step to its last good one. On a CPU the larger
networks take hours: `--device cuda --jobs 12` takes minutes.
"""

import argparse
import itertools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import common

# The steps of each log, and what else its runs are told.
TASKS = {
    "support.environments:Chase-v0": (3000, ["--set=algo.gamma=0.9"]),
    "Pendulum-v1": (8000, []),
}
SIZES = {
    "The defaults": [],
    "3×256, 10 critics": ["--set=algo.hidden=[256,256,256]", "--set=algo.critics=10"],
}
SMALL_SAC = [f"--set=algo.{change}" for change in ("hidden=[64,64]", "batch_size=128", "lr=1e-3", "tau=0.02")]


def rtcontrol(*words: object) -> str:
    command = [sys.executable, "-m", "rtcontrol", *map(str, words)]
    return subprocess.check_output(command, cwd=common.ROOT / "tests", text=True)


def record(task: str, seed: int, log: Path) -> None:
    steps, changes = TASKS.get(task, (20_000, []))
    words = ["--lockstep", "--algo=sac", "--device=cpu", f"--steps={steps}", "--set=algo.warmup=1500"]
    rtcontrol("train", task, "--delay=0", f"--seed={seed}", f"--out={log}", *words, *SMALL_SAC, *changes)


def score(task: str, seed: int, log: Path, size: str, options: argparse.Namespace) -> float:
    _, changes = TASKS.get(task, (0, []))
    words = [f"--offline={log}", f"--updates={options.updates}", f"--device={options.device}"]
    with common.scratch() as folder:
        run = folder / "run"
        rtcontrol(
            "learn", task, "--delay=0", f"--seed={seed}", f"--out={run}", *words, *SIZES[size], *changes
        )
        return json.loads(rtcontrol("eval", run, "--episodes=30", "--seed=1000", "--json"))["mean_return"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--updates", type=int, default=5000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1, help="how many runs at once")
    options = parser.parse_args()
    with common.scratch() as folder, ThreadPoolExecutor(options.jobs) as pool:
        pairs = itertools.product(options.tasks, options.seeds)
        logs = [(task, seed, folder / f"log-{index}") for index, (task, seed) in enumerate(pairs)]
        list(pool.map(lambda log: record(*log), logs))
        runs = [[pool.submit(score, *log, size, options) for size in SIZES] for log in logs]
        common.table(
            f"Mean return of 30 episodes, after {options.updates:,} updates",
            ["Task", "Seed", *SIZES],
            (
                [task, seed, *(f"{run.result():.1f}" for run in row)]
                for (task, seed, _), row in zip(logs, runs, strict=True)
            ),
        )


if __name__ == "__main__":
    main()
