"""Reading a long bag and a LeRobot dataset with video: the time that it takes, and whether memory grows with them."""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common

import numpy as np
from support.lerobot_files import write_lerobot
from support.recordings import array, joints, write_bag

from rtcontrol.config.description import Description
from rtcontrol.runs.datasets import gather

JOINTS = [f"joint_{number}" for number in range(6)]
ARM: dict[str, Any] = {
    "name": "arm",
    "rate_hz": 50,
    "episode_seconds": 20,
    "sensors": {"joints": {"topic": "joint_states", "type": "JointState", "rate_hz": 500}},
    "observation": [{"from": "joints.position"}, {"from": "joints.velocity"}],
    "action": {
        "topic": "commands",
        "interface": "position",
        "joints": JOINTS,
        "low": -2,
        "high": 2,
        "smoothing_seconds": 0.05,
    },
}
FILMED_ARM = ARM | {
    "rate_hz": 30,
    "sensors": ARM["sensors"] | {"top": {"topic": "image", "type": "Image"}},
    "observation": [*ARM["observation"], {"from": "top.image", "resize": [96, 96]}],
    "dataset": {"all_succeed": True},
}
PHASES = np.arange(len(JOINTS))
AV1 = ("libsvtav1", {"crf": "30", "preset": "12", "svtav1-params": "lp=1"})


def bag_entries(minutes: float) -> Iterator[tuple[float, str, Any]]:
    for number in range(round(minutes * 60 * 500)):
        now = number / 500
        yield now, "/joint_states", joints(np.sin(now + PHASES), np.cos(now + PHASES), JOINTS, now)
        yield now + 0.0005, "/commands", array(np.sin(now + 0.05 + PHASES))


def write_dataset(folder: Path, episodes: int, rows: int) -> Path:
    texture = np.random.default_rng(0).integers(256, size=(30, 80, 3), dtype=np.uint8)
    scenery = texture.repeat(16, 0).repeat(16, 1)

    def draw(episode: int, row: int) -> np.ndarray:
        left = (episode + row) % 640
        return np.ascontiguousarray(scenery[:, left : left + 640])

    seconds = np.arange(rows)[:, None] / 30
    columns = {"observation.state": np.sin(seconds + PHASES), "action": np.sin(seconds + 0.05 + PHASES)}
    names = dict.fromkeys(columns, JOINTS)
    videos = {"observation.images.top": draw}
    return write_lerobot(folder, [columns] * episodes, names, fps=30, videos=videos, codec=AV1)


def read_here(path: Path) -> None:
    """As `--demos` does, into a journal."""
    description = Description(FILMED_ARM if (path / "meta").is_dir() else ARM)
    journal = path.with_suffix(".journal")
    began = time.perf_counter()
    cpu = time.process_time()
    steps = gather([str(path)], description, journal, lambda text: None, lambda name, share: None)
    figures = [steps, time.perf_counter() - began, time.process_time() - cpu]
    journal.unlink()
    status = Path("/proc/self/status").read_text()  # ru_maxrss would start at the parent's
    print(json.dumps([*figures, int(status.split("VmHWM:")[1].split()[0]) / 1024]))


def row(title: str, path: Path) -> list[str]:
    """In a process of its own, so that its peak memory is its own."""
    words = [sys.executable, __file__, "--read", str(path)]
    steps, wall, cpu, peak = json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout)
    size = sum(file.stat().st_size for file in path.rglob("*") if file.is_file()) / 2**20
    shutil.rmtree(path)
    return [title, f"{size:,.0f}", f"{steps:,}", f"{wall:.1f}", f"{cpu:.1f}", f"{peak:.0f}"]


def rows(args: argparse.Namespace, folder: Path) -> Iterator[list[str]]:
    for storage in args.storages:
        for minutes in args.minutes / 10, args.minutes:
            path = write_bag(folder / "bag", bag_entries(minutes), storage.upper())
            yield row(f"Bag, {storage}, {minutes:g} minutes", path)
    for episodes in (math.ceil(args.episodes / 10), args.episodes) if args.episodes else ():
        yield row(f"LeRobot, {episodes} episodes", write_dataset(folder / "set", episodes, args.rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="of the longer bag")
    parser.add_argument("--storages", nargs="*", choices=["mcap", "sqlite3"], default=["mcap", "sqlite3"])
    parser.add_argument("--episodes", type=int, default=50, help="of the larger dataset")
    parser.add_argument("--rows", type=int, default=300, help="in each episode")
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    args = common.options(parser, minutes=0.05, episodes=2, rows=5)
    if args.read:
        return read_here(args.read)
    os.environ["SVT_LOG"] = "1"  # the encoder's errors alone
    with common.scratch() as folder:
        header = ["Data", "Size, MiB", "Steps", "Wall time, s", "CPU time, s", "Peak memory, MiB"]
        common.table("Reading data, each at a tenth of its length and whole", header, rows(args, folder))


if __name__ == "__main__":
    main()
