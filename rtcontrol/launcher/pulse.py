"""The memory that a policy node shares with its watchdog. Neither can block the other through it."""

from pathlib import Path

import numpy as np

from rtcontrol.control.states import Mode
from rtcontrol.control.step import Outcome
from rtcontrol.launcher.shared_memory import open_shared

MARK_KEYS = {"s": Outcome.SUCCESS, "f": Outcome.FAILURE, "d": Outcome.DISCARD}
ENTER = "\n"
_MODES = list(Mode)
_REASON_BYTES = 512
_PROBLEM_BYTES = 1024

# Each slot has one writer. Times are time.monotonic(), which all processes share.
# GUARDED is set while the robot is armed or a stop is being held: while the policy node's death needs a stop.
POLICY_BEAT, GUARDED, TRIPS_SEEN, MODE, MISSED_DEADLINES = range(5)  # the policy node's
WATCHDOG_BEAT, WATCHDOG_HEARD, TRIPS, TRIPPED_AT = range(5, 9)  # the watchdog's
MARKS = 9  # the command's. It grows with each key, and leaves the outcome as its remainder.
ENTERS = 10  # the command's too
ROBOT_MODE = 11  # the policy node's: which of the robot file's modes is in force, from 1, or 0 for none
ARMINGS = 12  # the policy node's count
# The watchdog's: the last arming whose controllers it has switched, and whether it has found fault with any.
ARMINGS_SERVED, HAS_CONTROLLER_PROBLEM = 13, 14
_SLOT_BYTES = 8 * 15


class Pulse:
    def __init__(self, path: Path, command_size: int) -> None:
        memory = open_shared(path, _SLOT_BYTES + _REASON_BYTES + _PROBLEM_BYTES + 8 * command_size)
        self.slots = memory[:_SLOT_BYTES].cast("d")
        self._reason = memory[_SLOT_BYTES : _SLOT_BYTES + _REASON_BYTES]
        rest = memory[_SLOT_BYTES + _REASON_BYTES :]
        self._problem = rest[:_PROBLEM_BYTES]
        self.stop_command = np.frombuffer(rest[_PROBLEM_BYTES:], np.float64)

    @property
    def is_armed(self) -> bool:
        return _MODES[int(self.slots[MODE])] in (Mode.BLENDING, Mode.RUNNING)

    @property
    def controller_problem(self) -> str | None:
        """Why the robot's controllers would not, or do not, take our commands."""
        return _read(self._problem) if self.slots[HAS_CONTROLLER_PROBLEM] else None

    @controller_problem.setter
    def controller_problem(self, problem: str | None) -> None:
        if problem:
            _write(self._problem, problem)
        self.slots[HAS_CONTROLLER_PROBLEM] = float(bool(problem))

    @property
    def tripped(self) -> bool:
        """Whether the watchdog has stopped the robot, and the policy node has not yet latched that."""
        return self.slots[TRIPS] != self.slots[TRIPS_SEEN]

    def show(self, mode: Mode, reason: str) -> None:
        _write(self._reason, reason)
        self.slots[MODE] = float(_MODES.index(mode))

    def press(self, key: str) -> None:
        if key in MARK_KEYS:
            self.slots[MARKS] = (self.slots[MARKS] // len(Outcome) + 1) * len(Outcome) + MARK_KEYS[key]
        elif key == ENTER:
            self.slots[ENTERS] += 1

    def shown(self) -> tuple[Mode, str]:
        return _MODES[int(self.slots[MODE])], _read(self._reason)


def _write(memory: memoryview, text: str) -> None:
    memory[:] = text.encode()[: len(memory)].ljust(len(memory), b"\0")


def _read(memory: memoryview) -> str:
    return bytes(memory).rstrip(b"\0").decode(errors="ignore")
