"""Real-time robot learning and control on ROS 2."""

import importlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rtcontrol.api import Policy, evaluate, load_policy, make_env, train
    from rtcontrol.errors import RunError, UserError
    from rtcontrol.tasks.goal import GoalTask
    from rtcontrol.tasks.task import State, Task

__all__ = [
    "GoalTask",
    "Policy",
    "RunError",
    "State",
    "Task",
    "UserError",
    "evaluate",
    "load_policy",
    "make_env",
    "train",
]

_HOMES = {
    "GoalTask": "tasks.goal",
    "State": "tasks.task",
    "Task": "tasks.task",
    "RunError": "errors",
    "UserError": "errors",
}

__version__ = "0.1.0"

# ONNX Runtime reads this on import, so it is set before any module of ours can import it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    # Imported on first use, so that `rtcontrol --help` does not wait for numpy.
    if name in __all__:
        return getattr(importlib.import_module(f"rtcontrol.{_HOMES.get(name, 'api')}"), name)
    raise AttributeError(f"module 'rtcontrol' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
