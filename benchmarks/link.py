"""The link, with the real learner and logger processes: intake, backlog, resume, and the way of new weights."""

import contextlib
import signal
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import common

from support.commands import Command, free_port, summary, wait_until
from support.robots import make_records, session_of

from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import contract_of
from rtcontrol.launcher.step_queue import LoggerSide, PolicySide
from rtcontrol.launcher.weights_gate import WeightsGate
from rtcontrol.learn import algorithms
from rtcontrol.learn.trainer import Trainer
from rtcontrol.link.learner_end import LearnerEnd
from rtcontrol.link.robot_end import RobotEnd
from rtcontrol.policies.update import PolicyUpdate
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.step_log import StepLog

PENDULUM = find_robot("pendulum", {})
CONTRACT = contract_of(PENDULUM)
CHUNK = 12  # the steps of one flush at 50 Hz
HOUR = 50 * 3600
Row = tuple[str, str]


def write_log(folder: Path, id: int, steps: int) -> StepLog:
    log, session = StepLog(folder, print), session_of(PENDULUM, id)
    log.begin(session, CONTRACT)
    for first in range(0, steps, CHUNK):
        for record in make_records(session, min(CHUNK, steps - first), first):
            log.append(record)
        log.flush(durable=False)
    log.finish_file()
    return log


@contextlib.contextmanager
def learner(folder: Path, *words: str) -> Iterator[str]:
    """It trains all the while."""
    address = f"127.0.0.1:{free_port()}"
    with contextlib.closing(
        Command(folder, "learn", "pendulum", "--bind", address, "--out=learner", *words)
    ) as command:
        command.wait_for("listening")
        yield f"tcp://{address}"
        command.send(signal.SIGINT)
        assert command.finish() == 0, command.output


def intake(folder: Path, steps: int) -> Iterator[Row]:
    logs = [write_log(folder / f"log-{id}", id, steps) for id in range(16)]
    with learner(folder) as address:
        ends = [
            RobotEnd(address, None, log.sessions[id], CONTRACT, log, lambda text: None)
            for id, log in enumerate(logs)
        ]
        began = time.monotonic()
        while any(end.backlog for end in ends):
            for end in ends:
                end.pump(time.monotonic())
            time.sleep(0.001)
        seconds = time.monotonic() - began
        for end in ends:
            end.close()
    assert summary(folder / "learner")["received"] == 16 * steps
    yield "Intake from 16 clients, acknowledged", f"{16 * steps / seconds:,.0f} steps a second"


def backlog(folder: Path, hours: float) -> Iterator[Row]:
    steps = round(hours * HOUR)
    run = RunFolder(folder / "robot")
    write_log(run.log_folder(), 1, steps)
    with learner(folder) as address:
        run.save(PENDULUM, RunSettings(steps=steps, learner=address))
        run.unlock()
        began, peak = time.monotonic(), 0
        with contextlib.closing(Command(folder, "train", "--resume", "--out=robot")) as command:
            logger = command.child("logger")
            with contextlib.suppress(OSError, IndexError):  # until it has ended
                while True:
                    peak = int(Path(f"/proc/{logger.pid}/status").read_text().split("VmHWM:")[1].split()[0])
                    time.sleep(0.05)
            assert command.finish() == 0, command.output
        seconds = time.monotonic() - began
    assert summary(folder / "learner")["received"] == steps
    yield (
        f"A backlog of {hours} h at 50 Hz, start-up included",
        f"{seconds:.1f} s; the logger peaks at {peak / 1000:.0f} MB",
    )


def resume(folder: Path, steps: int) -> Iterator[Row]:
    with learner(folder):
        pass
    journal, session = Journal(folder / "learner/received.journal", print), session_of(PENDULUM)
    assert not list(journal.load())
    journal.open(session)
    for first in range(0, steps, 10):
        journal.add(session.id, first, b"".join(make_records(session, 10, first)))
    journal.close()
    began = time.monotonic()
    with learner(folder, "--resume"):
        seconds = time.monotonic() - began
        wait_until(lambda: summary(folder / "learner")["received"] == steps, "every step")
    yield f"`learn --resume` with {steps:,} steps, until it listens", f"{seconds:.1f} s"


class NoSteps:
    policy_version = 0


def weights(folder: Path, versions: int) -> Iterator[Row]:
    """All three ends take turns in this process, so that one clock times the whole way."""
    trainer = Trainer("sac", algorithms.configure("sac", {}, PENDULUM.spaces), PENDULUM.spaces, 0, "cpu")
    graph, store, session, times = trainer.policy_graph(), NoSteps(), session_of(PENDULUM), []
    with contextlib.ExitStack() as stack:

        def opened(end: object) -> object:
            return stack.enter_context(contextlib.closing(end))

        sender = opened(LearnerEnd(f"tcp://127.0.0.1:{free_port()}", None, CONTRACT, lambda text: None))
        link = opened(
            RobotEnd(sender.address, None, session, CONTRACT, StepLog(folder, print), lambda text: None)
        )
        logger, policy = (
            LoggerSide(folder / "queue", session),
            PolicySide(folder / "queue", session),
        )
        gate = WeightsGate(PENDULUM, RunFolder(folder), False, logger.offer, print)
        for version in range(1, versions + 1):
            time.sleep(0.1)
            sender.serve(store, 0)
            began = time.monotonic()
            sender.publish(PolicyUpdate(version, CONTRACT, graph, trainer.policy_weights(), 0), store)
            while not policy.take():
                sender.serve(store, 0)
                if update := link.pump(time.monotonic()):
                    gate.pass_on(update, began)
            times.append(time.monotonic() - began)
    yield (
        "Weights (2×256) from the learner, checked, to the policy node",
        f"{statistics.median(times) * 1000:.1f} ms, median",
    )


def rows(quick: bool) -> Iterator[Row]:
    whole = (intake, 30_000), (backlog, 1), (backlog, 10), (resume, 10**6), (weights, 101)
    brief = (intake, 100), (backlog, 0.01), (resume, 100), (weights, 3)
    for measure, size in brief if quick else whole:
        with common.scratch() as folder:
            yield from measure(folder, size)


if __name__ == "__main__":
    common.table("The link, on loopback", ["Measure", "Result"], rows(common.options().quick))
