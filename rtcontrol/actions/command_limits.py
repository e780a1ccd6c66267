"""Limits on commands, and the command that stops the robot."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector, spread
from rtcontrol.errors import unknown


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
    inertia: Vector | None = None
    """Smoothing: the share of the last command that stays in the next."""


def command_limits(robot: Robot, actions: ActionMap) -> CommandLimits:
    columns = zip(*(_PartLimits(robot, part).resolve() for part in actions.parts), strict=True)
    low, high, max_change, stop = map(np.concatenate, columns)
    seconds = [part.spec.smoothing_seconds for part in actions.parts for _ in part.joints]
    inertia = np.array([math.exp(-robot.period / time) if time else 0.0 for time in seconds])
    return CommandLimits(
        low,
        high,
        max_change if np.isfinite(max_change).any() else None,
        stop,
        round(robot.safety.blend_seconds * robot.rate_hz),
        np.array([not part.choices for part in actions.parts for _ in part.joints]),
        inertia if inertia.any() else None,
    )


class _PartLimits:
    """The stricter of the part's own limit and the robot's holds. The part's own stop replaces the robot's."""

    def __init__(self, robot: Robot, part: ActionPart) -> None:
        self._robot = robot
        self._part = part

    def resolve(self) -> tuple[Vector, Vector, Vector, Vector]:
        low = np.max([self._part.low, *self._both("low", -np.inf)], axis=0)
        high = np.min([self._part.high, *self._both("high", np.inf)], axis=0)
        if (low > high).any():
            raise ValueError(f"safety: low is above high for '{self._part.joints[(low > high).argmax()]}'")
        slew = np.min(self._both("slew", np.inf), axis=0)
        if (slew <= 0).any():
            raise ValueError(f"safety.slew: must be above 0 for '{self._part.joints[slew.argmin()]}'")
        return low, high, slew * self._robot.period, self._stop(low, high)

    def _both(self, name: str, missing: float) -> tuple[Vector, Vector]:
        """The part's numbers for a key, and the robot's."""
        own, shared = getattr(self._part.spec.safety, name, None), getattr(self._robot.safety, name)
        own, shared = (
            missing if value is None or isinstance(value, str) else value for value in (own, shared)
        )
        return (
            spread(own, self._part.joints, f"{self._part.key}.safety.{name}", missing),
            spread(shared, self._robot.joints, f"safety.{name}", missing)[self._part.place],
        )

    def _stop(self, low: Vector, high: Vector) -> Vector:
        part = self._part
        own = getattr(self._part.spec.safety, "stop", None)
        stop, key = (
            (self._robot.safety.stop, "safety.stop") if own is None else (own, f"{part.key}.safety.stop")
        )
        commands = {} if part.gains or part.spec.relative else part.choices
        by_position = part.spec.interface == "position"
        if stop is None:
            stop = "hold" if by_position else "zero"
        if not isinstance(stop, str):
            command = self._both("stop", np.nan)[own is None]
            if np.isnan(command).any():
                raise ValueError(f"{key}: no value for {part.joints[np.isnan(command).argmax()]}")
            if (part.choices.get(str(stop), command) != command).any():
                raise ValueError(
                    f"{key}: {stop} could be a command or the choice of that name. Write '{stop}' for the choice, "
                    f"or {command.tolist()} for the command"
                )
        elif stop in commands:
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
            words = ["zero", "hold", *commands]
            raise ValueError(f"{key}: {unknown('value', stop, words)}, or numbers")
        for joint, value, lowest, highest in zip(part.joints, command, low, high, strict=True):
            if not lowest <= value <= highest:
                raise ValueError(
                    f"{key}: {value:g} is outside {lowest:g}..{highest:g} for '{joint}'. State a stop in that range"
                )
        return command
