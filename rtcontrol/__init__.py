"""Real-time robot learning and control on ROS 2."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rtcontrol.robot.task import State, Task

__all__ = ["State", "Task"]

__version__ = "0.1.0"

# ONNX Runtime reads this on import, so it is set before any module of ours can import it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    # Imported on first use, so that `rtcontrol --help` does not wait for numpy.
    if name in ("State", "Task"):
        from rtcontrol.robot import task

        return getattr(task, name)
    raise AttributeError(f"module 'rtcontrol' has no attribute '{name}'")
