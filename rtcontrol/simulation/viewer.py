"""MuJoCo's interactive viewer."""

import os
import sys
import time
from typing import Any

from rtcontrol.errors import UserError

_FRAME_SECONDS = 1 / 30


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def require_display() -> None:
    if not has_display():
        raise UserError("--view needs a screen, and DISPLAY is not set: leave it out, or use `ssh -X`")


class Viewer:
    def __init__(self, model: Any, data: Any) -> None:
        require_display()
        import mujoco.viewer

        self._window = mujoco.viewer.launch_passive(model, data, show_left_ui=False, show_right_ui=False)
        with self._window.lock():
            mujoco.mjv_defaultFreeCamera(model, self._window.cam)  # the view that the scene asks for
        self._next_frame = 0.0

    def show(self) -> None:
        """Closing the window leaves the simulation running."""
        if time.monotonic() >= self._next_frame and self._window.is_running():
            self._window.sync()
            self._next_frame = time.monotonic() + _FRAME_SECONDS

    def close(self) -> None:
        self._window.close()
        time.sleep(0.3)  # its thread crashes the interpreter if that exits first
