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

__all__ = ["AlgorithmSettings", "as_stored", "configure", "default", "find", "names"]

_STEPS_WITH_IMAGES = 100_000


def names() -> list[str]:
    return algorithm_names(__path__)


def find(name: str) -> "type[Algorithm]":
    if name not in names():
        raise UserError(unknown("algorithm", name, names()))
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").ALGORITHM


def default(spaces: Spaces, preferred: str | None = None, offline: bool = False) -> str:
    """`preferred` is the robot file's, which is meant for learning online."""
    if preferred and not offline:
        return preferred
    # dcac's defaults were found on continuous actions, without images.
    is_plain = not (offline or spaces.choices or spaces.frame)
    candidates = ["diffusion-ql"] * offline + ["dqn"] + ["dcac"] * is_plain + ["sac"]
    return next(name for name in candidates if not find(name).mismatch(spaces))


def as_stored(name: str, values: dict[str, Any]) -> dict[str, Any]:
    """A run's settings, completed with those that did not exist when it was stored."""
    return find(name).settings_of_older_runs | values


def configure(name: str, values: dict[str, Any], spaces: Spaces) -> AlgorithmSettings:
    """The algorithm's defaults overridden by `values`, once it is known to fit the robot."""
    algorithm = find(name)
    if reason := algorithm.mismatch(spaces):
        fitting = [other for other in names() if not find(other).mismatch(spaces)]
        raise UserError(f"algorithm '{name}' {reason}. Algorithms that fit: {', '.join(fitting)}")
    defaults = {"replay_size": _STEPS_WITH_IMAGES} if spaces.frame else {}
    defaults |= algorithm.defaults_for(spaces, values)
    settings = validate(algorithm.settings_type, defaults | values, f"settings of '{name}'", prefix="algo")
    algorithm.rehearse(settings, spaces)
    return settings
