"""Learning from logs, and how fast and small a million steps load.

`learning`: the log is all of a short `sac` run on the tests' Chase-v0, from its first random step to its last good one.
`quality`: scripted logs of the tests' Homing-v0 that are mostly bad, mixed, and narrow but expert.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import common

import h5py
import numpy as np
from support.commands import logged
from support.environments import HOMING_LOGS, write_demonstrations

from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import contract_of
from rtcontrol.control.step import Session, Step
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import StepLog

CHASE = "support.environments:Chase-v0", "--delay=0"
HOMING = "support.environments:Homing-v0"
SMALL = [
    f"--set=algo.{change}"
    for change in ("hidden=[64,64]", "batch_size=128", "lr=1e-3", "gamma=0.9", "tau=0.02")
]
EPISODE = 1000


def rtcontrol(*words: object) -> tuple[str, float]:
    """What it printed, and its peak memory in MB."""
    code = "import atexit, resource, runpy; atexit.register(lambda: print(resource.getrusage(0).ru_maxrss)); "
    command = [sys.executable, "-c", code + "runpy.run_module('rtcontrol')", *map(str, words)]
    *lines, peak = subprocess.check_output(command, cwd=common.ROOT / "tests", text=True).splitlines()
    return "\n".join(lines), int(peak) * 1024 / 1e6


def mean_return(run: Path) -> float:
    return json.loads(rtcontrol("eval", run, "--episodes=100", "--seed=1000", "--json")[0])["mean_return"]


def quality(folder: Path, kind: str, seed: int, updates: int) -> list[object]:
    episodes = 150
    log = folder / f"{kind} {seed}.npz"
    write_demonstrations(log, HOMING, episodes, 10_000 * (seed + 1), HOMING_LOGS[kind])
    returns = np.sort(np.load(log)["rewards"].reshape(episodes, -1).sum(1))
    scores = [returns.mean(), returns[-episodes // 10 :].mean()]
    for algo in ("sac", "diffusion-ql"):
        run = folder / f"{kind} {seed} {algo}"
        words = ["--delay=0", f"--algo={algo}", f"--updates={updates}", f"--seed={seed}"]
        rtcontrol("learn", HOMING, "--offline", log, "--out", run, *words)
        scores.append(mean_return(run))
    return [kind, seed, *(f"{score:.2f}" for score in scores)]


def learning(folder: Path, seed: int, length: int) -> list[object]:
    """`length`: the log's steps, and the updates on it."""
    log, scores = folder / f"log-{seed}", []
    rtcontrol(
        "train",
        *CHASE,
        "--lockstep",
        f"--steps={length}",
        "--out",
        log,
        "--seed",
        seed,
        *SMALL,
        f"--set=algo.warmup={length // 2}",
    )
    steps = logged(log)
    for eta in (0, 1):
        run, changes = folder / f"eta-{eta}-{seed}", ("--set=algo.critics=5", f"--set=algo.eta={eta}", *SMALL)
        rtcontrol(
            "learn", *CHASE, "--offline", log, f"--updates={length}", "--out", run, "--seed", seed, *changes
        )
        scores.append(mean_return(run))
    returns = np.bincount(steps["episode"], steps["reward"])
    return [
        seed,
        f"{fmean(returns):.1f} ({min(returns):.1f} to {max(returns):.1f})",
        *(f"{score:.1f}" for score in scores),
    ]


def write_steps(folder: Path, steps: int) -> tuple[dict[str, Path], float]:
    """Steps of HalfCheetah's size in each format, and their MB as D4RL's arrays without next observations."""
    random, description = np.random.default_rng(0), find_robot("HalfCheetah-v5", {"delay": 0})
    x, ends = random.standard_normal((steps + 1, 17), np.float32), np.arange(1, steps + 1) % EPISODE == 0
    arrays = {
        "observations": x[:-1],
        "actions": np.tanh(x[:-1, :6]),
        "rewards": x[1:, 0],
        "terminals": ends & False,
        "timeouts": ends,
    }
    np.savez(folder / "steps.npz", **arrays)
    with h5py.File(folder / "steps.hdf5", "w") as file:
        file.update(arrays)
    run, session = RunFolder(folder / "run"), Session.begin(description, 1, "cheetah")
    run.save(description, RunSettings())
    log = StepLog(run.log_folder(), print)
    log.begin(session, contract_of(description))
    for t, action in enumerate(arrays["actions"]):
        step = Step(
            t / 20,
            1,
            t // EPISODE,
            x[t],
            action,
            action.astype(float),
            [0.0],
            True,
            x[t + 1],
            truncated=ends[t],
        )
        log.append(session.pack(step, t, 0))
        if t % 12 == 11:  # as a robot at 50 Hz writes its chunks
            log.flush(durable=False)
    log.finish_file()
    rtcontrol("export", run.path, "--format=minari", "--out", folder / "steps-v0")
    names = {".npz": "steps.npz", "HDF5": "steps.hdf5", "Minari": "steps-v0", "A run's log": "run"}
    np.savez(folder / "few.npz", **{name: array[:100] for name, array in arrays.items()})
    return {kind: folder / name for kind, name in names.items()}, sum(
        array.nbytes for array in arrays.values()
    ) / 1e6


def loading(folder: Path, steps: int) -> Iterator[list[object]]:
    def load(data: Path) -> tuple[float, float]:
        began = time.monotonic()
        words = ("HalfCheetah-v5", "--delay=0", "--offline", data, "--updates=1", "--algo=ddpg", *SMALL)
        _, peak = rtcontrol("learn", *words, "--out", folder / f"from-{data.name}")
        return time.monotonic() - began, peak

    sources, raw = write_steps(folder, steps)
    start_up, floor = load(folder / "few.npz")
    yield ["100 steps, for the floor", f"{start_up:.1f} s", f"{floor:.0f} MB in all"]
    for kind, data in sources.items():
        seconds, peak = load(data)
        yield [
            kind,
            f"{seconds:.1f} s",
            f"{peak - floor:.0f} MB more ({(peak - floor) / raw:.2f}× the raw {raw:.0f} MB)",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["learning", "quality", "loading"])
    options = common.options(parser)
    only = options.only
    steps, length, seeds = (EPISODE, 50, 1) if options.quick else (1_000_000, 3000, 3)
    with common.scratch() as scratch:
        if only in (None, "loading"):
            common.table(
                f"{steps:,} steps, in a whole `learn --updates 1`",
                ["Data", "Time", "Peak memory"],
                loading(scratch, steps),
            )
        if only in (None, "learning"):
            header = ["Seed", "The log's episodes", "Behaviour cloning (η = 0)", "`diffusion-ql`"]
            common.table("Mean return", header, (learning(scratch, seed, length) for seed in range(seeds)))
        if only in (None, "quality"):
            kinds = list(HOMING_LOGS)[: 1 if options.quick else None]
            common.table(
                f"Mean return after {length:,} updates",
                ["Log", "Seed", "Its episodes", "Their best tenth", "`sac`", "`diffusion-ql`"],
                (quality(scratch, kind, seed, length) for kind in kinds for seed in range(seeds)),
            )
