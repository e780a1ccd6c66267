"""How our processes are asked to end, and how they share a machine."""

import contextlib
import math
import os
import signal
import time
from pathlib import Path
from types import FrameType

_NICE = 5
_SAME_PRESS_SECONDS = 0.15
"""Under `ros2 launch`, one Ctrl-C can come twice: from the terminal, and from launch."""
PARENT_VARIABLE = "RTCONTROL_PARENT_PID"
"""Set by whoever starts a process that must not outlive it."""


class StopRequest:
    """Turns signals, and the parent's death, into a flag, so that a loop can stop the robot before it ends."""

    def __init__(self, interruptible: bool = False) -> None:
        """`interruptible`: the third signal raises KeyboardInterrupt. Only for a process that moves no robot."""
        self._interruptible = interruptible
        self.signals = 0
        self._interrupted_at = math.inf
        self.repeated = False
        """Whether Ctrl-C came a second time, so that the user wants no more waiting."""
        self._parent = int(os.environ.pop(PARENT_VARIABLE, 0))
        # Ctrl-Z counts too: a suspended command would leave its robot moving.
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"):
            ignored_by_nohup = (
                name == "SIGHUP"
                and hasattr(signal, name)
                and signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
            )
            if hasattr(signal, name) and not ignored_by_nohup:
                signal.signal(getattr(signal, name), self._count)

    @property
    def orphaned(self) -> bool:
        return self._parent != 0 and os.getppid() != self._parent

    def __bool__(self) -> bool:
        return self.signals > 0 or self.orphaned

    def _count(self, number: int, frame: FrameType | None) -> None:
        self.signals += 1
        if number == signal.SIGINT:
            now = time.monotonic()
            self.repeated |= now - self._interrupted_at > _SAME_PRESS_SECONDS
            self._interrupted_at = min(self._interrupted_at, now)
        if self._interruptible and self.signals >= 3:
            raise KeyboardInterrupt


def give_way() -> None:
    """Yield the processor to the control loop. Only for a process that has a session to itself."""
    os.nice(_NICE)
    # Desktop kernels share time out between sessions first, and a process's own niceness counts only within one.
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(_NICE))


def is_one_of_several_ranks() -> bool:
    """Whether torchrun started this process beside others."""
    return "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"
