"""Optional dependencies, and the command that installs a missing one."""

import json
import shlex
import sys
from importlib.util import find_spec

from rtcontrol.errors import UserError

_MODULES = {
    "ros": ("rclpy",),
    "sim": ("mujoco", "gymnasium"),
    "data": ("minari", "h5py"),
    "bags": ("rosbags",),
    "lerobot": ("pyarrow", "av"),
    "vision": ("huggingface_hub", "safetensors", "transformers"),
    "servers": ("websockets",),
    "report": ("matplotlib",),
    "learn": ("torch", "safetensors", "tensorboard"),
}


def require(extra: str, purpose: str, only: str | None = None) -> None:
    """Refuse to go on without the modules of `extra`, or without the one that `only` names."""
    for module in (only,) if only else _MODULES[extra]:
        if find_spec(module) is None:
            sourced = "source your ROS 2 installation or, on x86-64 Linux, " if extra == "ros" else ""
            raise UserError(
                f"{purpose} needs {module}, which is not installed: {sourced}run `{install_command(extra)}`"
            )


def install_command(extra: str) -> str:
    """From where this copy came: the name alone would look on PyPI, where we are not."""
    from importlib.metadata import PackageNotFoundError, distribution  # slow to import, and seldom needed
    from urllib.parse import urlparse
    from urllib.request import url2pathname

    try:
        origin = json.loads(distribution("rtcontrol").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        origin = {}
    url = origin.get("url", "")
    pip = [sys.executable, "-m", "pip", "install"]
    if "vcs_info" in origin:
        url = url.replace("file:///", "file://localhost/")  # older pips refuse a URL without a host
        url = f"{origin['vcs_info']['vcs']}+{url}@{origin['vcs_info']['commit_id']}"
    elif url.startswith("file:"):
        editable = ["--editable"] * origin.get("dir_info", {}).get("editable", False)
        return shlex.join([*pip, *editable, f"{url2pathname(urlparse(url).path)}[{extra}]"])
    if url:
        return shlex.join([*pip, f"rtcontrol[{extra}] @ {url}"])
    return f"cd YOUR_RTCONTROL_CHECKOUT && {shlex.join([*pip, f'.[{extra}]'])}"
