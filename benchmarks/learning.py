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
import math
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
POINTS, FINAL_EPISODES = 10, 100

Result = dict[str, Any]


def result_file(folder: Path, entry: Entry, seed: int) -> Path:
    """Named by all that defines the run, so that a changed entry is a new one."""
    definition = [dataclasses.asdict(entry), EVALUATION_SEED, POINTS, FINAL_EPISODES]
    digest = hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:10]
    words = re.sub(r"\W+", "-", f"{entry.task.rpartition(':')[2]} {entry.algo} {entry.label}")
    return folder / f"{words}-{digest}-{seed}.json"


def reached_at(entry: Entry, curve: list[list[float]]) -> float | None:
    above = [entry.level is not None and value > entry.level for _, value in curve]
    return next((curve[place][0] for place in range(len(curve) - 1) if all(above[place : place + 2])), None)


def run(entry: Entry, seed: int, path: Path, device: str) -> None:
    began, curve = time.process_time(), []
    every = entry.every or entry.steps // POINTS

    def at_step(steps: int, score: Score) -> bool:
        """Whether the run can end."""
        if (due := every * (len(curve) + 1)) <= min(steps, entry.steps):
            curve.append([due, fmean(score(entry.episodes, EVALUATION_SEED))])
        return reached_at(entry, curve) is not None

    if entry.is_peer:
        device, score = "cpu", importlib.import_module("learning_peer").train(entry, seed, at_step)
    else:
        score = importlib.import_module("learning_ours").train(entry, seed, at_step, device)
    final = curve[-1][1] if entry.every else fmean(score(FINAL_EPISODES, EVALUATION_SEED))
    commit = subprocess.run(
        ["git", "describe", "--always", "--dirty"], cwd=common.ROOT, capture_output=True, text=True
    )
    result = {"mean_return": final, "curve": curve, "seconds": time.process_time() - began}
    write_json(
        path,
        dataclasses.asdict(entry)
        | {"seed": seed, "device": device, "commit": commit.stdout.strip()}
        | result,
    )
    print(f"{path.stem}: {final:.1f} at step {curve[-1][0]} in {result['seconds']:.0f} s", flush=True)


def title(entry: Entry) -> str:
    timing = [f"delay {entry.delay}"] * bool(entry.delay) + [f"latency to {entry.latency_ms:g} ms"] * bool(
        entry.latency_ms
    )
    return ", ".join([entry.task.rpartition(":")[2], *timing])


def print_table(suite: str, results: list[tuple[Entry, list[Result]]]) -> None:
    def row(entry: Entry, runs: list[Result]) -> list[object]:
        values = [
            run["mean_return"] if entry.level is None else reached_at(entry, run["curve"]) or math.inf
            for run in runs
        ]
        measure = f"return at {entry.steps:,} steps" if entry.level is None else f"steps to {entry.level:g}"
        return [
            title(entry),
            f"`{entry.algo}`",
            entry.label,
            measure,
            f"{median(values):.5g} ({min(values):.5g} to {max(values):.5g})".replace(
                "inf", f"over {entry.steps}"
            ),
            f"{median(fmean(value for _, value in run['curve']) for run in runs):.4g}",
            f"{median(run['seconds'] for run in runs):.0f}",
        ]

    header = ["Task", "Algorithm", "Run", "Measure", "Result", "Mean of the curve", "Processor seconds"]
    common.table(f"{suite}: medians over seeds, with their range", header, (row(*pair) for pair in results))


def draw(path: Path, results: list[tuple[Entry, list[Result]]]) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    def panel(entry: Entry) -> str:
        return title(entry) if entry.every else f"{title(entry)}, {entry.algo}"

    panels = list(dict.fromkeys(panel(entry) for entry, _ in results))
    columns = min(len(panels), 3 if len(panels) % 3 == 0 or len(panels) > 4 else 2)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(5 * columns, 3.2 * rows), layout="constrained")
    axes = {name: figure.add_subplot(rows, columns, place) for place, name in enumerate(panels, 1)}
    for entry, runs in results:
        plot, label = axes[panel(entry)], f"{entry.label}, {entry.algo}" if entry.every else entry.label
        curves = [np.array(run["curve"]) for run in runs]
        if entry.level is None:
            steps, values = curves[0][:, 0], np.array(curves)[:, :, 1]
            (line,) = plot.plot(steps, np.median(values, 0), label=label)
            plot.fill_between(
                steps, values.min(0), values.max(0), color=line.get_color(), alpha=0.15, linewidth=0
            )
        else:  # each run ends where it reached the level, so each gets a line
            (line,) = plot.plot(*curves[0].T, label=label, linewidth=1)
            for curve in curves[1:]:
                plot.plot(*curve.T, color=line.get_color(), linewidth=1)
            plot.axhline(entry.level, color="gray", linestyle=":", linewidth=1)
        plot.set(title=panel(entry), xlabel="steps", ylabel="return")
        plot.locator_params(axis="x", nbins=5)
        plot.legend(fontsize=8, frameon=False)
    figure.savefig(path, dpi=80)
    print(f"\nCurves: {path}")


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
    parser.add_argument("--device", default="cpu", help="of our learner")
    parser.add_argument("--out", type=Path, default=common.ROOT / "runs" / "learning")
    options = common.options(parser, suites=["demonstrations"], seeds=[0])
    if set(options.suites) - set(SUITES):
        parser.error(f"the suites are {', '.join(SUITES)}")
    if options.quick:
        with common.scratch() as options.out:
            run_suites(options)
    else:
        options.out.mkdir(parents=True, exist_ok=True)
        run_suites(options)


def shortened(entries: list[Entry]) -> list[Entry]:
    """A few steps of the last of our own rows."""
    ours = [entry for entry in entries if not entry.is_peer]
    return [dataclasses.replace(entry, steps=20, every=10, episodes=1) for entry in ours[-1:]]


def run_suites(options: argparse.Namespace) -> None:
    for suite in options.suites or SUITES:
        entries = [
            e for e in SUITES[suite] if all(word in f"{e.task} {e.algo} {e.label}" for word in options.only)
        ]
        entries = shortened(entries) if options.quick else entries
        runs = [(e, seed, result_file(options.out, e, seed)) for e in entries for seed in options.seeds]
        for entry, _, path in runs:
            if options.again and not entry.is_peer:
                path.unlink(missing_ok=True)
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
            for job in [
                pool.submit(run, entry, seed, path, options.device)
                for entry, seed, path in runs
                if not path.exists()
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
