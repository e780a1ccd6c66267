"""The algorithms, one file each. A file `two_words.py` that defines `ALGORITHM` is named `two-words`."""

import importlib
from typing import TYPE_CHECKING, Any

from rtcontrol.algorithm_names import algorithm_names
from rtcontrol.config.spaces import Spaces
from rtcontrol.errors import UserError, unknown
from rtcontrol.learn.hyperparameters import AlgorithmSettings
from rtcontrol.settings import validate

if TYPE_CHECKING:  # listing the names must not import torch
    from rtcontrol.learn.algorithm import Algorithm

__all__ = [
    "AlgorithmSettings",
    "as_stored",
    "configure",
    "default",
    "find",
    "names",
    "why_offline",
    "why_unfit",
]

_STEPS_WITH_IMAGES = 100_000


def names() -> list[str]:
    return algorithm_names(__path__)


def find(name: str) -> "type[Algorithm]":
    if name not in names():
        raise UserError(unknown("algorithm", name, names()))
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").ALGORITHM


def default(spaces: Spaces, preferred: str | None = None, offline: bool = False, guided: bool = False) -> str:
    """`preferred` is the robot file's, which is meant for learning online. `guided`: by demonstrations or a goal."""
    if spaces.base:
        return "residual"
    if offline:  # the others would trust their critics about actions that the data never shows
        return "bc" if find("diffusion-ql").mismatch(spaces) else "diffusion-ql"
    if preferred:
        return preferred
    # dcac's defaults were found without images, and with choices only where it is guided.
    suits_dcac = not spaces.frame and (guided or not spaces.choices)
    candidates = ["dqn"] + ["dcac"] * suits_dcac + ["sac"]
    return next(name for name in candidates if not find(name).mismatch(spaces))


def why_offline(spaces: Spaces) -> str:
    """The reason for the offline default, to follow its name."""
    if reason := find("diffusion-ql").mismatch(spaces):
        return f"which copies the data's actions and reads no reward, since diffusion-ql {reason}"
    return "which stays near the data's actions and prefers those that earned more"


def why_unfit(name: str, spaces: Spaces) -> str | None:
    algorithm = find(name)
    if algorithm.corrects_a_base != bool(spaces.base):
        return (
            "cannot correct a base policy"
            if spaces.base
            else "corrects a frozen policy, and needs --base POLICY"
        )
    return algorithm.mismatch(spaces)


def as_stored(name: str, values: dict[str, Any]) -> dict[str, Any]:
    """A run's settings, completed with those that did not exist when it was stored."""
    return find(name).settings_of_older_runs | values


def configure(name: str, values: dict[str, Any], spaces: Spaces) -> AlgorithmSettings:
    """The algorithm's defaults overridden by `values`, once it is known to fit the robot."""
    algorithm = find(name)
    if reason := why_unfit(name, spaces):
        fitting = [other for other in names() if not (why_unfit(other, spaces) or find(other).only_clones)]
        raise UserError(f"algorithm '{name}' {reason}. Algorithms that fit: {', '.join(fitting)}")
    defaults = {"replay_size": _STEPS_WITH_IMAGES} if spaces.frame else {}
    defaults |= algorithm.defaults_for(spaces, values)
    settings = validate(algorithm.settings_type, defaults | values, f"settings of '{name}'", prefix="algo")
    algorithm.rehearse(settings, spaces)
    return settings
