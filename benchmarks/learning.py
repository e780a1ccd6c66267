"""Algorithms × tasks × seeds in lockstep, beside Stable-Baselines3, on the same evaluation seeds.

    python benchmarks/learning.py [SUITE ...] [--only dqn] [--seeds 0 1 2] [--jobs 2] [--again]

Each finished run is kept in --out and is not run again, so an interrupted benchmark goes on where it was. It prints
a table for each suite, and draws the curves into SUITE.png there.
"""

import argparse
import dataclasses
import hashlib
import importlib
import json
import multiprocessing
import re
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median
from typing import Any

import common

from learning_suites import SUITES, Entry, Score

from rtcontrol.runs.files import write_json

EVALUATION_SEED = 1000
POINTS, EPISODES_A_POINT, FINAL_EPISODES = 10, 10, 100

Result = dict[str, Any]


def result_file(folder: Path, entry: Entry, seed: int) -> Path:
    """Named by all that defines the run, so that a changed entry is a new one."""
    definition = [dataclasses.asdict(entry), EVALUATION_SEED, POINTS, EPISODES_A_POINT, FINAL_EPISODES]
    digest = hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:10]
    words = re.sub(r"\W+", "-", f"{entry.task.rpartition(':')[2]} {entry.algo} {entry.label}")
    return folder / f"{words}-{digest}-{seed}.json"


def run(entry: Entry, seed: int, path: Path) -> None:
    began, curve = time.process_time(), []

    def at_step(steps: int, score: Score) -> None:
        if len(curve) < POINTS and steps >= (due := entry.steps * (len(curve) + 1) // POINTS):
            curve.append([due, fmean(score(EPISODES_A_POINT, EVALUATION_SEED))])

    score = importlib.import_module("learning_peer" if entry.is_peer else "learning_ours").train(
        entry, seed, at_step
    )
    returns = score(FINAL_EPISODES, EVALUATION_SEED)
    commit = subprocess.run(
        ["git", "describe", "--always", "--dirty"], cwd=common.ROOT, capture_output=True, text=True
    )
    result = {"mean_return": fmean(returns), "curve": curve, "seconds": time.process_time() - began}
    write_json(path, dataclasses.asdict(entry) | {"seed": seed, "commit": commit.stdout.strip()} | result)
    print(f"{path.stem}: {fmean(returns):.1f} in {result['seconds']:.0f} s", flush=True)


def print_table(suite: str, results: list[tuple[Entry, list[Result]]]) -> None:
    def row(entry: Entry, runs: list[Result]) -> list[object]:
        finals = [run["mean_return"] for run in runs]
        during = median(fmean(value for _, value in run["curve"]) for run in runs)
        return [
            f"{entry.task.rpartition(':')[2]}, {entry.steps:,} steps",
            f"`{entry.algo}`",
            entry.label,
            f"{median(finals):.4g} ({min(finals):.4g} to {max(finals):.4g})",
            f"{during:.4g}",
            f"{median(run['seconds'] for run in runs):.0f}",
        ]

    header = ["Task", "Algorithm", "Run", "Final return", "Mean of the curve", "Processor seconds"]
    common.table(f"{suite}: medians over seeds, with their range", header, (row(*pair) for pair in results))


def draw(path: Path, results: list[tuple[Entry, list[Result]]]) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    panels = list(dict.fromkeys((entry.task, entry.algo) for entry, _ in results))
    columns = min(len(panels), 3 if len(panels) % 3 == 0 else 2)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(5 * columns, 3.2 * rows), layout="constrained")
    axes = {panel: figure.add_subplot(rows, columns, place) for place, panel in enumerate(panels, 1)}
    for entry, runs in results:
        curves, plot = np.array([run["curve"] for run in runs]), axes[entry.task, entry.algo]
        steps, values = curves[0, :, 0], curves[:, :, 1]
        (line,) = plot.plot(steps, np.median(values, 0), label=entry.label)
        plot.fill_between(
            steps, values.min(0), values.max(0), color=line.get_color(), alpha=0.15, linewidth=0
        )
        plot.set(title=f"{entry.task.rpartition(':')[2]}, {entry.algo}", xlabel="steps", ylabel="return")
        plot.legend(fontsize=8, frameon=False)
    figure.savefig(path, dpi=80)
    print(f"\nCurves, as the median and range over seeds: {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument(
        "--only", nargs="+", default=[], help="rows whose task, algorithm or label has each word"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, one thread each")
    parser.add_argument(
        "--again", action="store_true", help="run ours anew, as after a change. Never the peer's."
    )
    parser.add_argument("--out", type=Path, default=common.ROOT / "runs" / "learning")
    options = parser.parse_args()
    if set(options.suites) - set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    options.out.mkdir(parents=True, exist_ok=True)

    for suite in options.suites or SUITES:
        entries = [
            e for e in SUITES[suite] if all(word in f"{e.task} {e.algo} {e.label}" for word in options.only)
        ]
        runs = [(e, seed, result_file(options.out, e, seed)) for e in entries for seed in options.seeds]
        for entry, _, path in runs:
            if options.again and not entry.is_peer:
                path.unlink(missing_ok=True)
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
            for job in [
                pool.submit(run, entry, seed, path) for entry, seed, path in runs if not path.exists()
            ]:
                job.result()
        results = [
            (e, [json.loads(path.read_text()) for other, _, path in runs if other is e]) for e in entries
        ]
        if results:
            print_table(suite, results)
            draw(options.out / f"{suite}.png", results)


if __name__ == "__main__":
    main()
