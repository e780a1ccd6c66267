"""Finding an OpenGL back end that renders on this machine, with or without a screen."""

import importlib
import os
import subprocess
import sys
from typing import Any

from rtcontrol.errors import UserError

_FOUND = "RTCONTROL_OPENGL"
"""In the environment, so that a run's processes need not search again."""
_CANDIDATES = {"linux": ("egl", "osmesa", "glfw"), "darwin": ("cgl", "glfw")}
_TRIAL = """
import sys, mujoco, mujoco.{0}
context = mujoco.{0}.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 100).free()
context.free()
"""


def open_context(width: int, height: int, beside_a_window: bool) -> Any:
    """MuJoCo's viewer draws through GLFW, and two kinds of OpenGL do not share a process."""
    name = "glfw" if beside_a_window else working_back_end()
    return importlib.import_module(f"mujoco.{name}").GLContext(width, height)


def working_back_end() -> str:
    if _FOUND not in os.environ:
        os.environ[_FOUND] = _search()
    return os.environ[_FOUND]


def _search() -> str:
    candidates = _CANDIDATES.get(sys.platform, ("glfw",))
    wanted = os.environ.get("MUJOCO_GL", "").lower().strip()
    # Each in a process of its own: one that fails can crash, and spoils PyOpenGL for the next.
    for name in [wanted] if wanted in candidates else candidates:
        if subprocess.run([sys.executable, "-c", _TRIAL.format(name)], capture_output=True).returncode == 0:
            return name
    tried = (
        f"MUJOCO_GL={wanted} does not work"
        if wanted in candidates
        else f"none of {', '.join(candidates)} works"
    )
    raise UserError(
        f"simulating a camera needs OpenGL, and {tried}. On Debian or Ubuntu, `sudo apt install libosmesa6` "
        "renders on the processor; with a graphics driver, `libegl1` is faster"
    )
