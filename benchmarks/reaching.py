"""`init --tool` and then `train`, with no edit: the share of goals that each arm reaches within 2 cm."""

import argparse
import json
from pathlib import Path
from statistics import median

import common

from training_runs import rtcontrol

_TOOLS = {"panda": "tcp", "so101": "gripperframe", "ur5e": "attachment_site", "ur5e_2f85": "pinch"}
_BUILT_IN = "built-in"
_FIRST_EVALUATION_SEED = 100_000
"""Far from those of the training's episodes."""


def measure(name: str, folder: Path, args: argparse.Namespace) -> list[str]:
    scene = common.ROOT / "sim/arm-reach/scene.xml" if name == _BUILT_IN else args.arms / name / f"{name}.xml"
    rtcontrol("init", folder, "--mjcf", scene, "--tool", _TOOLS.get(name, "tcp"))
    rates = []
    for seed in args.seeds:
        run = folder / f"run-{seed}"
        rtcontrol("train", folder, "--lockstep", "--steps", args.steps, "--seed", seed, "--out", run)
        scores = rtcontrol(
            "eval", run, "--episodes", args.episodes, "--seed", _FIRST_EVALUATION_SEED, "--json"
        )
        rates.append(json.loads(scores)["success_rate"])
    return [name, f"{median(rates):.0%}", ", ".join(f"{rate:.0%}" for rate in rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    arms = common.ROOT.parent / "shared" / "arms"
    parser.add_argument(
        "--arms", type=Path, default=arms, help="has NAME/NAME.xml for each of Menagerie's arms"
    )
    parser.add_argument("--only", nargs="+", choices=[*_TOOLS, _BUILT_IN], default=list(_TOOLS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--episodes", type=int, default=100)
    args = common.options(parser, only=[_BUILT_IN], seeds=[0], steps=50, episodes=2)
    with common.scratch() as folder:
        rows = (measure(name, folder / name, args) for name in args.only)
        common.table(f"Goals reached after {args.steps:,} steps", ["Arm", "Median", "By seed"], rows)


if __name__ == "__main__":
    main()
