"""arm-lift from two cameras: the detector on fresh episodes, and learning by the true reward and by the detector's."""

import argparse
import json
import os
import runpy
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import common

import numpy as np
from reaching import rtcontrol

from rtcontrol import State
from rtcontrol.catalog import find_robot
from rtcontrol.control.options import LoopOptions
from rtcontrol.control.recorder import Recorder
from rtcontrol.control.step import Session
from rtcontrol.lockstep import Lockstep
from rtcontrol.policies.runtime import NoPolicy
from rtcontrol.tasks.arm import LiftCube

_ROBOT = "arm-lift-cameras"
_EXAMPLE = common.ROOT / "examples" / "lift_demonstrator.py"
_LIFT = f"{_EXAMPLE}:lift"
_MISS = f"{Path(__file__).resolve()}:Clumsy"
_FIRST_EVALUATION_SEED = 100_000


class Clumsy:
    """A demonstrator that fails: it grasps beside or above the cube, holds the cube too low, or drops it."""

    def __init__(self) -> None:
        self._lift = runpy.run_path(str(_EXAMPLE))["lift"]
        self._ticks = 0
        self._has_dropped = False

    def __call__(self, state: State, rng: np.random.Generator) -> dict[str, Any]:
        if not self._ticks:
            self._way = rng.choice(["beside", "too low", "drops"])
            self._height = rng.uniform(0.03, 0.07)
            self._drift = rng.uniform(-0.6, 0.6, 3)
        self._ticks += 1
        action = self._lift(state, rng)
        height = state["scene.cube.position"][2]
        if self._way == "beside":
            action["choices"] = "open" if self._ticks < 14 else "shut"
            action["continuous"] += [*self._drift[:2], 1.0 if self._ticks < 12 else 1.5]
        elif self._way == "too low" and height > self._height - 0.02 and action["choices"] == "shut":
            action["continuous"][2] = min(action["continuous"][2], 10 * (self._height - height))
        elif self._way == "drops" and (height > 0.03 or self._has_dropped):
            self._has_dropped = True
            action = {"continuous": self._drift + np.array([0, 0, 0.5]), "choices": "open"}
        return action


def record(out: Path, policy: str, episodes: int, seed: int) -> None:
    rtcontrol(
        "record",
        _ROBOT,
        "--lockstep",
        "--policy",
        policy,
        "--episodes",
        episodes,
        "--seed",
        seed,
        "--out",
        out,
    )


def verdicts(detector: Path, demonstrator: str, episodes: int, seed: int) -> Iterator[tuple[bool, bool]]:
    """For fresh episodes under the detector: whether it called a success, and whether there had been one by then."""
    description = find_robot(_ROBOT, {"detector.file": str(detector)})
    truth = LiftCube(description.robot)
    recorder = Recorder(Session.begin(description, 0, _ROBOT), 0, None)
    options = LoopOptions(time_limit=True, arm=True, simulated=True, seed=seed, demonstrator=demonstrator)
    lockstep = Lockstep(description, NoPolicy(description.actions.size), recorder, options, seed, print)
    for episode in range(episodes):
        was_lifted = False
        while recorder.episodes == episode:
            lockstep.advance()
            was_lifted |= truth.succeeded(State(description.layout, lockstep.loop.readings.values))
        yield recorder.last_success, was_lifted
    lockstep.simulator.close()


def judge_detector(detector: Path, episodes: int, seed: int) -> tuple[float, float]:
    """Precision and recall."""
    calls, truths = np.array(
        [*verdicts(detector, _LIFT, episodes, seed), *verdicts(detector, _MISS, episodes, seed + 100)]
    ).T
    found = (calls & truths).sum()
    return float(found / max(1, calls.sum())), float(found / max(1, truths.sum()))


def learn(folder: Path, name: str, seed: int, args: argparse.Namespace, *changes: str) -> tuple[float, float]:
    """The true success rate, and the robot's time over the time that one core took for everything."""
    began = os.times()
    words = "--lockstep", "--demos", folder / "lifts", "--steps", args.steps, "--seed", seed
    rtcontrol("train", _ROBOT, *words, *changes, "--out", folder / name)
    ended = os.times()
    seconds = ended.children_user + ended.children_system - began.children_user - began.children_system
    words = "--episodes", args.episodes, "--seed", _FIRST_EVALUATION_SEED, "--set=detector=null", "--json"
    return json.loads(rtcontrol("eval", folder / name, *words))["success_rate"], args.steps / 10 / seconds


def measure(folder: Path, seed: int, args: argparse.Namespace) -> dict[str, float]:
    record(folder / "lifts", _LIFT, args.demos, 1000 * seed)
    record(folder / "misses", _MISS, args.demos, 1000 * seed + 500)
    detector = folder / "lifted.onnx"
    rtcontrol("detector", folder / "lifts", folder / "misses", "--out", detector)
    figures = {}
    if "detector" in args.only:
        fresh = judge_detector(detector, args.fresh, 1000 * seed + 700)
        figures["The detector's precision"], figures["The detector's recall"] = fresh
    if "truth" in args.only:
        figures["Successes, by the true reward"], figures["Times real time, on one core"] = learn(
            folder, "true", seed, args
        )
    if "detected" in args.only:
        figures["Successes, by the detector's"] = learn(
            folder, "detected", seed, args, f"--set=detector.file={detector}"
        )[0]
    print(f"seed {seed}: {figures}", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = ["detector", "truth", "detected"]
    parser.add_argument("--only", nargs="+", choices=rows, default=rows)
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--demos", type=int, default=20, help="successes, and as many failures")
    parser.add_argument("--fresh", type=int, default=30, help="of each kind, to judge the detector on")
    parser.add_argument("--episodes", type=int, default=100)
    args = common.options(parser, only=["detector"], seeds=[0], demos=6, fresh=1)
    with common.scratch() as folder:
        figures = [measure(folder / str(seed), seed, args) for seed in args.seeds]
    columns = {name: [one[name] for one in figures] for name in figures[0]}
    common.table(
        f"After {args.steps:,} steps",
        ["Measure", "Median", "By seed"],
        (
            [name, f"{median(values):.2f}", ", ".join(f"{one:.2f}" for one in values)]
            for name, values in columns.items()
        ),
    )


if __name__ == "__main__":
    main()
