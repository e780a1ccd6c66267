"""Limits on commands, and the command that stops the robot."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtcontrol.errors import unknown
from rtcontrol.robot.action_part import ActionPart
from rtcontrol.robot.actions import ActionMap
from rtcontrol.robot.spec import Robot
from rtcontrol.robot.values import Vector, spread


@dataclass(frozen=True)
class CommandLimits:
    low: Vector
    high: Vector
    max_change: Vector | None
    """The slew limit, for one tick."""
    stop: Vector
    """NaN for the joints that hold their measured pose."""
    blend_ticks: int
    blends: NDArray[np.bool_] | bool = True
    """False for the joints of a part with choices: half of one is no command that its file allows."""


def command_limits(robot: Robot, actions: ActionMap) -> CommandLimits:
    columns = zip(*(_PartLimits(robot, part).resolve() for part in actions.parts), strict=True)
    low, high, max_change, stop = map(np.concatenate, columns)
    return CommandLimits(
        low,
        high,
        max_change if np.isfinite(max_change).any() else None,
        stop,
        round(robot.safety.blend_seconds * robot.rate_hz),
        np.isin(np.arange(actions.command_size), actions.continuous),
    )


class _PartLimits:
    """Each key comes from the part's own `safety`, or else from the robot's."""

    def __init__(self, robot: Robot, part: ActionPart) -> None:
        self._robot, self._part = robot, part

    def resolve(self) -> tuple[Vector, Vector, Vector, Vector]:
        low = np.maximum(self._part.low, self._numbers("low", -np.inf))
        high = np.minimum(self._part.high, self._numbers("high", np.inf))
        if (low > high).any():
            raise ValueError(f"safety: low is above high for '{self._part.joints[(low > high).argmax()]}'")
        slew = self._numbers("slew", np.inf)
        if (slew <= 0).any():
            raise ValueError(f"{self._stated('slew')[1]}: must be above 0")
        return low, high, slew * self._robot.period, self._stop(low, high)

    def _stated(self, name: str) -> tuple[Any, str]:
        own = getattr(self._part.spec.safety, name, None)
        if own is not None:
            return own, f"{self._part.key}.safety.{name}"
        return getattr(self._robot.safety, name), f"safety.{name}"

    def _numbers(self, name: str, missing: float | None = None) -> Vector:
        value, key = self._stated(name)
        if key.startswith("safety."):
            return spread(missing if value is None else value, self._robot.joints, key, missing)[
                self._part.place
            ]
        return spread(value, self._part.joints, key, missing)

    def _stop(self, low: Vector, high: Vector) -> Vector:
        part, (stop, key) = self._part, self._stated("stop")
        by_position = part.spec.interface == "position"
        if stop is None:
            stop = "hold" if by_position else "zero"
        if not isinstance(stop, str):
            command = self._numbers("stop")
        elif stop in part.choices and not part.gains:
            command = part.choices[stop]
        elif stop == "zero":
            if by_position:
                raise ValueError(
                    f"{key}: `zero` would throw the position-controlled '{part.joints[0]}' to angle 0. "
                    "Use `hold`, or state the pose"
                )
            command = np.zeros_like(low)
        elif stop == "hold":
            if not by_position:
                raise ValueError(
                    f"{key}: `hold` would keep up the last {part.spec.interface} of '{part.joints[0]}'. "
                    "Use `zero`, or state a command"
                )
            return np.full_like(low, np.nan)
        else:
            words = ["zero", "hold", *(() if part.gains else part.choices)]
            raise ValueError(f"{key}: {unknown('value', stop, words)}, or numbers")
        for joint, value, lowest, highest in zip(part.joints, command, low, high, strict=True):
            if not lowest <= value <= highest:
                raise ValueError(
                    f"{key}: {value:g} is outside {lowest:g}..{highest:g} for '{joint}'. State a stop in that range"
                )
        return command
