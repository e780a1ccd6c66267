"""Where the built-in robots and models are installed."""

from functools import cache
from pathlib import Path

from rtcontrol.errors import UserError

PACKAGE_URL = "package://rtcontrol/"


@cache
def share_folder() -> Path:
    """The checkout, or `share/rtcontrol` of a pip or colcon install: the nearest one above this file."""
    for parent in Path(__file__).resolve().parents:
        for folder in (parent, parent / "share" / "rtcontrol"):
            if (folder / "package.xml").is_file() and (folder / "sim" / "pendulum").is_dir():
                return folder
    raise UserError("the built-in robots are missing from this installation: install rtcontrol again")


def builtin_robots() -> dict[str, Path]:
    return {path.parent.name: path for path in share_folder().glob("sim/*/robot.yaml")}


def builtin_models() -> dict[str, Path]:
    return {path.stem: path for path in share_folder().glob("models/*.onnx")}


def locate(path: str) -> Path:
    """A path from a robot file. Built-in files go by URL, so that a run folder outlives the installation."""
    return share_folder() / path.removeprefix(PACKAGE_URL) if path.startswith(PACKAGE_URL) else Path(path)
