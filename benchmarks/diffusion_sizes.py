"""What `diffusion-ql` learns with its default networks, beside the larger ones of its papers.

Each log is all of a short `sac` run, from its first random step to its last good one. On a CPU the larger
networks take hours: `--device cuda --jobs 12` takes minutes.
"""

import argparse
import contextlib
import io
import itertools
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import common

from rtcontrol.cli.main import main as run_command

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
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            run_command([str(word) for word in words])
        except SystemExit as end:
            if end.code:
                raise
    return printed.getvalue()


def record(task: str, seed: int, log: Path, quick: bool) -> None:
    steps, changes = TASKS.get(task, (20_000, []))
    words = [
        "--lockstep",
        "--algo=sac",
        "--device=cpu",
        f"--steps={50 if quick else steps}",
        "--set=algo.warmup=1500",
    ]
    rtcontrol("train", task, "--delay=0", f"--seed={seed}", f"--out={log}", *words, *SMALL_SAC, *changes)


def score(task: str, seed: int, log: Path, size: str, options: argparse.Namespace) -> float:
    _, changes = TASKS.get(task, (0, []))
    words = [f"--offline={log}", f"--updates={options.updates}", f"--device={options.device}"]
    with common.scratch() as folder:
        run = folder / "run"
        rtcontrol(
            "learn", task, "--delay=0", f"--seed={seed}", f"--out={run}", *words, *SIZES[size], *changes
        )
        episodes = f"--episodes={1 if options.quick else 30}"
        return json.loads(rtcontrol("eval", run, episodes, "--seed=1000", "--json"))["mean_return"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--updates", type=int, default=5000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1, help="how many runs at once")
    options = common.options(parser, tasks=list(TASKS)[:1], seeds=[0], updates=1)
    with common.scratch() as folder, ProcessPoolExecutor(options.jobs) as pool:
        pairs = itertools.product(options.tasks, options.seeds)
        logs = [(task, seed, folder / f"log-{index}") for index, (task, seed) in enumerate(pairs)]
        for recording in [pool.submit(record, *log, options.quick) for log in logs]:
            recording.result()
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
