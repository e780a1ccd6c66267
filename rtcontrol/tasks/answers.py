"""What a task's methods return, checked and as plain values."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rtcontrol.config.values import Vector
from rtcontrol.errors import unknown
from rtcontrol.sensing.geometry import turn


class WrongAnswerError(ValueError):
    """A method of the user's returned what it should not, whatever the readings were."""


class Placement(NamedTuple):
    """Of a body at a reset. What is None stays as the scene has it."""

    position: list[float] | None
    """x and y, and perhaps z."""
    orientation: list[float] | None
    mass: float | None = None


def as_flag(method: str, answer: Any) -> bool:
    """None is False, as from a method that only ever returns True."""
    if answer is None or isinstance(answer, bool):
        return bool(answer)
    numbers = _numbers(answer)
    if numbers is None or len(numbers) != 1:
        hint = ". Of several, take .any() or .all()" if numbers else ""
        raise WrongAnswerError(f"{method}() should return True or False, not {_shown(answer)}{hint}")
    return bool(numbers[0])


def as_reward(answer: Any) -> float:
    if isinstance(answer, float | int):
        return float(answer)
    numbers = _numbers(answer)
    if numbers is None or len(numbers) != 1:
        hint = ". Of several, take .sum() or .mean()" if numbers else ""
        raise WrongAnswerError(f"reward() should return one number, not {_shown(answer)}{hint}")
    return numbers[0]


def as_start_pose(answer: Any) -> dict[str, float]:
    poses = _by_name(
        answer, 1, "start_pose() should return one finite position for each joint, as {'elbow': 0.5}"
    )
    return {joint: position for joint, (position,) in poses.items()}


def as_goal(answer: Any, size: int) -> Vector:
    numbers = _numbers(answer)
    if numbers is None or len(numbers) != size or not all(map(math.isfinite, numbers)):
        raise WrongAnswerError(f"draw_goal() should return {size} finite numbers, not {_shown(answer)}")
    return np.array(numbers)


def as_scenery(answer: Any) -> dict[str, Placement]:
    expected = "scenery() should return a finite (x, y, yaw) for each body, as {'goal': (1.0, 0.5, 0.0)}"
    if not isinstance(answer, Mapping):
        raise WrongAnswerError(f"{expected}, not {_shown(answer)}")
    placements = {
        name: _placement(name, value) for name, value in answer.items() if isinstance(value, Mapping)
    }
    flat = {name: value for name, value in answer.items() if name not in placements}
    for name, (x, y, yaw) in _by_name(flat, 3, expected).items():
        placements[name] = Placement([x, y], list(turn((0, 0, 1), yaw)))
    return placements


def _placement(body: str, stated: Mapping[str, Any]) -> Placement:
    sizes = {"position": 3, "orientation": 4, "mass": 1}
    checked = {}
    for key, value in stated.items():
        if key not in sizes:
            raise WrongAnswerError(f"scenery(): for {_shown(body)}, {unknown('key', key, sizes)}")
        expected = (
            f"scenery() should give the {key} of a body as {sizes[key]} finite number{'s' * (key != 'mass')}"
        )
        checked[key] = _by_name({body: value}, sizes[key], expected)[body]
    (mass,) = checked.get("mass", [1.0])
    if mass <= 0 or math.hypot(*checked.get("orientation", [1.0])) < 1e-6:
        raise WrongAnswerError(
            f"scenery(): {_shown(body)} needs a mass above 0, and an orientation that is not 0"
        )
    return Placement(checked.get("position"), checked.get("orientation"), mass if "mass" in checked else None)


def _by_name(answer: Any, size: int, expected: str) -> dict[str, list[float]]:
    if not isinstance(answer, Mapping):
        raise WrongAnswerError(f"{expected}, not {_shown(answer)}")
    checked = {}
    for name, value in answer.items():
        numbers = _numbers(value)
        if (
            not isinstance(name, str)
            or not numbers
            or len(numbers) != size
            or not all(map(math.isfinite, numbers))
        ):
            raise WrongAnswerError(f"{expected}, and {_shown(name)} has {_shown(value)}")
        checked[name] = numbers
    return checked


def _numbers(answer: Any) -> list[float] | None:
    """Of a number, a list, or an array of any library. None for anything else."""
    items = [_plain(item) for item in np.array(_plain(answer), dtype=object).ravel()]
    return [float(item) for item in items] if all(isinstance(item, Real) for item in items) else None


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _shown(value: Any) -> str:
    return " ".join(f"{value!r:.60}".split())
