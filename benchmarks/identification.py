"""How well `rtcontrol identify` matches a simulator to the stand-ins of real_robots.py, and what that is worth."""

import argparse
import contextlib
import json
import re
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import common

import numpy as np
from real_robots import CHANGES, LOG_SECONDS, record, write_fitted, write_real
from support.commands import logged
from training_runs import rtcontrol

from rtcontrol.catalog import find_robot
from rtcontrol.simulation.simulated_robot import SimulatedRobot

_UNSEEN_SEEDS = 1000
_FIRST_EVALUATION_SEED = 100_000
"""Far from those of the training's episodes."""
_PARTS = ["errors", "time", "policies"]


def positions(robot: Path | str, commands: np.ndarray, hangs: bool) -> np.ndarray:
    """The joints' true course under these commands, with no correction on the way."""
    description = find_robot(str(robot), {"sim.noise": None, "sim.randomize": None, "sim.hang": hangs})
    course = []
    with contextlib.closing(SimulatedRobot(description, 0)) as simulator:
        for command in commands:
            simulator.send(command, simulator.time)
            course.append(simulator.advance(simulator.time + simulator.substeps)["joints"][: len(command)])
    return np.array(course)


def errors(name: str, seed: int, folder: Path, args: argparse.Namespace) -> list[object]:
    real = write_real(name, seed, folder / "real")
    run = record(name, real, seed, folder / "test-motions", args.seconds)
    fitted = folder / "fitted" / "robot.yaml"
    printed = rtcontrol("identify", run, "--robot", name, "--out", fitted.parent)
    held_out = re.search(r"joints.position goes from (\S+) to (\S+)", printed)
    commands = logged(record(name, real, seed + _UNSEEN_SEEDS, folder / "unseen", args.seconds / 3))[
        "command"
    ]
    truth, *others = (positions(robot, commands, name == "quadruped") for robot in (real, name, fitted))
    before, after = (1000 * np.sqrt(np.mean((other - truth) ** 2)) for other in others)
    true_latency = find_robot(str(real), {}).robot.latency_ms[0]
    latency = " to ".join(
        dict.fromkeys(f"{bound:.0f}" for bound in find_robot(str(fitted), {}).robot.latency_ms)
    )
    left = [f"{after / before:.0%}", f"{float(held_out[2]) / float(held_out[1]):.0%}"]
    return [name, seed, f"{before:.2f}", f"{after:.2f}", *left, true_latency, latency]


def fitting_time(seed: int, folder: Path, args: argparse.Namespace) -> list[object]:
    run = record(
        "quadruped", write_real("quadruped", seed, folder / "real"), seed, folder / "run", args.seconds
    )
    began = time.perf_counter()
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    rtcontrol("identify", run, "--robot", "quadruped", "--out", folder / "fitted")
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return [seed, f"{time.perf_counter() - began:.0f}", f"{used:.0f}"]


def returns(seed: int, folder: Path, args: argparse.Namespace) -> list[float]:
    """On the "real" pendulum, of policies that were trained on it, on the fitted one and on the built-in.

    All three see as many past actions as `identify` advises, so the simulator is all that differs.
    """
    real = write_real("pendulum", seed, folder / "real", args.more_latency_ms)
    fitted = write_fitted("pendulum", real, seed, folder, args.seconds)
    memory = f"--set=action_history={find_robot(str(fitted), {}).robot.actions_in_flight}"
    means = []
    for number, robot in enumerate((real, fitted, "pendulum")):
        run = folder / f"run-{number}"
        rtcontrol("train", robot, "--lockstep", "--steps", args.steps, "--seed", seed, "--out", run, memory)
        words = "--robot", real, "--episodes", args.episodes, "--seed", _FIRST_EVALUATION_SEED, "--json"
        means.append(json.loads(rtcontrol("eval", run, *words))["mean_return"])
    return means


def policies(folder: Path, args: argparse.Namespace) -> Iterator[list[object]]:
    def row(title: object, real: float, *others: float) -> list[object]:
        return [title, f"{real:.1f}", *(f"{other:.1f} ({other / real:.0%})" for other in others)]

    rows = []
    for seed in args.seeds:
        rows.append(returns(seed, folder / f"policies-{seed}", args))
        yield row(seed, *rows[-1])
    yield row("Mean", *map(fmean, zip(*rows, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument(
        "--robots", nargs="+", choices=list(CHANGES), default=list(CHANGES), help="for the errors"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    parser.add_argument("--seconds", type=float, default=LOG_SECONDS, help="of the log")
    parser.add_argument("--steps", type=int, default=6000, help="of each training")
    parser.add_argument("--more-latency-ms", type=float, default=0, help="for the policies' stand-in")
    parser.add_argument("--episodes", type=int, default=20)
    args = common.options(parser, robots=["pendulum"], seeds=[0], seconds=10, steps=50, episodes=1)
    with common.scratch() as folder:
        if "errors" in args.only:
            common.table(
                "The error of the joints' positions on unseen motions, in mrad, and the latency in ms",
                ["Robot", "Seed", "Before", "After", "Left", "Left, with noise", "True latency", "Fitted"],
                (
                    errors(name, seed, folder / f"{name}-{seed}", args)
                    for name in args.robots
                    for seed in args.seeds
                ),
            )
        if "time" in args.only:
            rows = (fitting_time(seed, folder / f"time-{seed}", args) for seed in args.seeds)
            common.table("Fitting 12 joints", ["Seed", "Seconds", "CPU seconds"], rows)
        if "policies" in args.only:
            header = ["Seed", 'Trained on the "real" one', "On the fitted one", "On the built-in"]
            common.table('The return on the "real" pendulum', header, policies(folder, args))


if __name__ == "__main__":
    main()
