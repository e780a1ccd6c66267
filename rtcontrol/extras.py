"""Optional dependencies, and the command that installs a missing one."""

from importlib.util import find_spec

from rtcontrol.errors import UserError

_MODULES = {
    "ros": ("rclpy",),
    "sim": ("mujoco", "gymnasium"),
    "data": ("minari", "h5py"),
    "learn": ("torch", "safetensors", "tensorboard"),
}


def require(extra: str, purpose: str, only: str | None = None) -> None:
    """Refuse to go on without the modules of `extra`, or without the one that `only` names."""
    for module in (only,) if only else _MODULES[extra]:
        if find_spec(module) is None:
            sourced = "source your ROS 2 installation or, on x86-64 Linux, " if extra == "ros" else ""
            raise UserError(
                f"{purpose} needs {module}, which is not installed: {sourced}"
                f"run `pip install '.[{extra}]'` in the rtcontrol checkout"
            )
