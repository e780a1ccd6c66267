"""The time and the size of a report on a million steps of `quadruped`'s shape, with a stop in every 10,000."""

import subprocess
import sys
import time

import common

import numpy as np

from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import contract_of
from rtcontrol.control.step import Session, Step
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import StepLog
from rtcontrol.runs.timeline import Timeline

STOP_EVERY = 10_000


def write_run(run: RunFolder, steps: int) -> None:
    description, random = find_robot("quadruped", {}), np.random.default_rng(0)
    run.save(description, RunSettings(algorithm="dcac"))
    session = Session.begin(description, 1, "quadruped")
    log = StepLog(run.log_folder(), print)
    timeline = Timeline(run.timeline_file)
    log.begin(session, contract_of(description))
    xs = random.normal(size=(997, session.observation_size)).astype(np.float32)
    commands = random.uniform(-1, 1, (997, 12))
    for number in range(steps):
        x, command = xs[number % 997], commands[number % 997]
        step = Step(number / 20, 1, number // 400, x, x[:12], command, [0.0] * 3, True, x)
        step.reward, step.duration, step.truncated = number / steps, 0.05, number % 400 == 399
        log.append(session.pack(step, number, 1_700_000_000 * 10**9))
        if number % 5 == 4:  # as often as a logger does
            log.flush(durable=False)
        if number % 500 == 499:
            stops = [{"session": 1, "step": number, "reason": "stopped: e-stop"}] * (
                number % STOP_EVERY == STOP_EVERY - 1
            )
            metrics = dict.fromkeys(
                ("loss/critic", "loss/actor", "popart/mu", "popart/sigma"), random.normal()
            )
            timeline.note({"steps": number, "updates": number, "metrics": metrics}, stops, is_last=True)
    log.finish_file()


def main() -> None:
    steps = STOP_EVERY if common.options().quick else 1_000_000
    with common.scratch() as folder:
        write_run(RunFolder.fresh(folder / "run", ""), steps)
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "rtcontrol", "report", folder / "run"], check=True, capture_output=True
        )
        row = (
            f"{steps:,}",
            f"{time.perf_counter() - began:.1f}",
            f"{(folder / 'run' / 'report.html').stat().st_size / 1e6:.1f}",
        )
    common.table("A report", ["Steps", "Seconds", "MB"], [row])


if __name__ == "__main__":
    main()
