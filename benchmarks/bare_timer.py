"""A loop that does nothing but keep time. What it misses, the machine itself has lost."""

import contextlib
import multiprocessing
import os
import time
from multiprocessing.connection import Connection

from rtcontrol.control.ticks import TimerTicks


class BareTimer:
    """It is a process, since a thread would also miss whenever another one held the GIL."""

    def __init__(self, rate_hz: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_keep_time, args=(1 / rate_hz, other_end), daemon=True)
        self._process.start()
        self._pipe.recv()

    def start(self) -> None:
        self._pipe.send(None)

    def stop(self) -> tuple[int, float]:
        """How many deadlines it missed, and their share of all."""
        self._pipe.send(None)
        met, missed = self._pipe.recv()
        self._process.join()
        return missed, missed / (met + missed)


def _keep_time(period: float, pipe: Connection) -> None:
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(50))
    pipe.send(None)
    pipe.recv()
    ticks = TimerTicks(period)
    met = missed = 0
    while met % 50 or not pipe.poll():
        met += ticks.poll(time.monotonic(), fresh=False)
        missed += ticks.take_missed()
        time.sleep(max(0.0, ticks.deadline() - time.monotonic()))
    pipe.send((met, missed))
