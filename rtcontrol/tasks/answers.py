"""What a task's methods return, checked and as plain values."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np


class WrongAnswerError(ValueError):
    """A method of the user's returned what it should not, whatever the readings were."""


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


def as_scenery(answer: Any) -> dict[str, list[float]]:
    return _by_name(
        answer, 3, "scenery() should return a finite (x, y, yaw) for each body, as {'goal': (1.0, 0.5, 0.0)}"
    )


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
