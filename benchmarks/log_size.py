"""How much room an hour of a camera's steps takes in the log and in the journal, and what compressing costs."""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import common

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image
from support.commands import logged
from support.robots import session_of, two_joints

from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.control.step import Step
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.step_log import StepLog

RATE_HZ = 50
STEPS_IN_A_CHUNK = 12


def pendulum_frames(folder: Path, count: int) -> np.ndarray:
    words = "train", "pendulum-pixels", "--lockstep", f"--steps={count + 1}", f"--set=algo.warmup={count + 9}"
    subprocess.run(
        [sys.executable, "-m", "rtcontrol", *words, f"--out={folder}"], check=True, capture_output=True
    )
    return logged(folder)["frame"]


def photograph_frames(count: int) -> Iterator[np.ndarray]:
    """A 480×480 view that pans over a photograph, with noise of 3 counts in each pixel, shrunk to 84×84."""
    photograph = np.asarray(Image.open(get_sample_data("grace_hopper.jpg")))
    random = np.random.default_rng(0)
    for number in range(count + 1):
        top = abs(number % 200 - 100)
        view = photograph[top : top + 480, :480] + 3 * random.standard_normal((480, 480, 3), np.float32)
        image = Image.fromarray(view.clip(0, 255).astype(np.uint8)).resize((84, 84), Image.Resampling.BOX)
        yield np.asarray(image).transpose(2, 0, 1)


def measure(folder: Path, description: Description, frames: list[np.ndarray]) -> list[str]:
    session = session_of(description)
    random = np.random.default_rng(0)
    records = []
    for number in range(len(frames) - 1):
        x = random.random(session.observation_size, np.float32)
        action = random.random(session.action_size, np.float32)
        ages = [0.0] * len(session.sensors)
        step = Step(number / RATE_HZ, 1, 0, x, action, action.astype(float), ages, True, x)
        step.frame, step.next_frame = frames[number : number + 2]
        records.append(session.pack(step, number, 0))

    log = StepLog(folder / "log", print)
    log.begin(session, contract_of(description))
    journal = Journal(folder / "journal", print)
    list(journal.load())
    journal.open(session)
    writing = 0.0
    for first in range(0, len(records), STEPS_IN_A_CHUNK):
        chunk = records[first : first + STEPS_IN_A_CHUNK]
        began = time.process_time()
        for record in chunk:
            log.append(record)
        log.flush(durable=False)
        writing += time.process_time() - began
        journal.add(session.id, first, b"".join(chunk))
    log.finish_file()
    journal.close()
    began = time.process_time()
    read = log.records(session.id)
    reading = time.process_time() - began
    assert read.tobytes() == b"".join(records)

    hours = len(records) / RATE_HZ / 3600
    sizes = read.nbytes, next((folder / "log").iterdir()).stat().st_size, (folder / "journal").stat().st_size
    return [
        *(f"{size / hours / 1e9:.2f}" for size in sizes),
        *(f"{seconds / len(records) * 1e3:.2f}" for seconds in (writing, reading)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    steps = common.options(parser, steps=12).steps
    term = {"from": "eye.image", "resize": [84, 84]}
    colour = two_joints({"sensors.eye": {"topic": "image", "type": "Image"}, "observation": [term]})
    with common.scratch() as folder:
        cases = {
            "pendulum-pixels, 64×64 gray": (
                find_robot("pendulum-pixels", {}),
                pendulum_frames(folder / "run", steps),
            ),
            "a noisy photograph, 84×84 colour": (colour, photograph_frames(steps)),
        }
        rows = [
            [name, *measure(folder / str(index), description, list(frames))]
            for index, (name, (description, frames)) in enumerate(cases.items())
        ]
    header = (
        "Camera",
        "Plain steps, GB/h",
        "Log, GB/h",
        "Journal, GB/h",
        "Write, ms a step",
        "Read, ms a step",
    )
    common.table(f"Steps at {RATE_HZ} Hz", header, rows)


if __name__ == "__main__":
    main()
