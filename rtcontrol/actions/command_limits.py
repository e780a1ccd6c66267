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

_UNLIMITED = 1e150
"""In place of infinity, which the sums for braking cannot take."""


@dataclass(frozen=True)
class StreamLimits:
    rate_hz: float
    is_streamed: NDArray[np.bool_]
    max_step: Vector
    """From one point of the series to the next."""
    max_step_change: Vector | None
    """From one step to the next."""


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
    """False for the joints of a part with choices: half of one is no command that its file allows. Nor
    does a tool blend, as part of the way for each joint is off the straight line, and may be outside the box."""
    inertia: Vector | None = None
    """Smoothing: the share of the last command that stays in the next."""
    stop_gains: Vector | None = None
    """Every kp and then every kd that go with the stop, where there are gains."""
    stream: StreamLimits | None = None
    damps: bool = False
    """Whether the stop leaves any part limp."""


def command_limits(robot: Robot, actions: ActionMap) -> CommandLimits:
    parts = [_PartLimits(robot, part) for part in actions.parts]
    columns = zip(*(part.resolve() for part in parts), strict=True)
    low, high, max_change, stop = map(np.concatenate, columns)
    seconds = [part.spec.smoothing_seconds for part in actions.parts for _ in part.joints]
    inertia = np.array([math.exp(-robot.period / time) if time else 0.0 for time in seconds])
    return CommandLimits(
        low,
        high,
        max_change if np.isfinite(max_change).any() else None,
        stop,
        round(robot.safety.blend_seconds * robot.rate_hz),
        np.array([not (part.choices or part.spec.tool) for part in actions.parts for _ in part.joints]),
        inertia if inertia.any() else None,
        None if actions.gains is None else np.hstack([part.stop_gains() for part in parts]).ravel(),
        _stream_limits(
            robot, actions, max_change, np.concatenate([part.max_acceleration() for part in parts])
        ),
        any(part.damps for part in parts),
    )


def _stream_limits(
    robot: Robot, actions: ActionMap, max_change: Vector, max_acceleration: Vector
) -> StreamLimits | None:
    streamed = [part for part in actions.parts if part.spec.stream_hz]
    if not streamed:
        if np.isfinite(max_acceleration).any():
            raise ValueError("safety.max_acceleration: it limits a stream, so the action needs `stream_hz`")
        return None
    rate_hz = streamed[0].spec.stream_hz or 0.0
    for part in streamed:
        if part.spec.stream_hz != rate_hz:
            raise ValueError(f"{part.key}.stream_hz: must be {rate_hz:g}, as for the other parts that stream")
        if rate_hz < 2 * robot.rate_hz:
            raise ValueError(
                f"{part.key}.stream_hz: must be at least twice rate_hz, or null for one message a tick"
            )
        if part.choices and not part.spec.relative:
            raise ValueError(
                f"{part.key}.stream_hz: what lies between two `choices` is no command that they allow"
            )
        if robot.sim.gymnasium:
            raise ValueError(f"{part.key}.stream_hz: a Gymnasium environment takes one command a step")
    max_step_change = np.minimum(max_acceleration / rate_hz**2, _UNLIMITED)
    return StreamLimits(
        rate_hz,
        np.isin(np.arange(actions.command_size), actions.places(lambda part: part in streamed)),
        max_change * robot.rate_hz / rate_hz,
        max_step_change if np.isfinite(max_acceleration).any() else None,
    )


class _PartLimits:
    """The stricter of the part's own limit and the robot's holds. The part's own stop replaces the robot's."""

    def __init__(self, robot: Robot, part: ActionPart) -> None:
        self._robot = robot
        self._part = part
        own = getattr(part.spec.safety, "stop", None)
        self._has_own_stop = own is not None
        self._stop_key = f"{part.key}.safety.stop" if self._has_own_stop else "safety.stop"
        stated = own if self._has_own_stop else robot.safety.stop
        usual = "damp" if part.sends_efforts else "hold" if part.spec.interface == "position" else "zero"
        self._stated_stop = usual if stated is None else stated
        self.damps = self._stated_stop == "damp" and "damp" not in part.choices

    def resolve(self) -> tuple[Vector, Vector, Vector, Vector]:
        low = np.max([self._part.low, *self._both("low", -np.inf)], axis=0)
        high = np.min([self._part.high, *self._both("high", np.inf)], axis=0)
        if (low > high).any():
            raise ValueError(f"safety: low is above high for '{self._part.joints[(low > high).argmax()]}'")
        slew = np.min(self._both("slew", np.inf), axis=0)
        if (slew <= 0).any():
            raise ValueError(f"safety.slew: must be above 0 for '{self._part.joints[slew.argmin()]}'")
        return low, high, slew * self._robot.period, self._stop(low, high)

    def max_acceleration(self) -> Vector:
        own, shared = self._both("max_acceleration", np.inf)
        if np.isfinite(own).any() and not self._part.spec.stream_hz:
            raise ValueError(
                f"{self._part.key}.safety.max_acceleration: it limits a stream, so it needs `stream_hz`"
            )
        limits = np.minimum(own, shared)
        if (limits <= 0).any():
            raise ValueError(
                f"safety.max_acceleration: must be above 0 for '{self._part.joints[limits.argmin()]}'"
            )
        return limits

    def stop_gains(self) -> Vector:
        """A row of kp, and one of kd."""
        gains = self._part.gains
        if gains is None:
            return np.zeros((2, len(self._part.joints)))
        if not self.damps:
            return np.array([gains.kp, gains.kd])
        damping = gains.kd
        for stated in reversed(self._both("damping", np.nan)):
            damping = np.where(np.isnan(stated), damping, stated)
        if (damping < 0).any():
            raise ValueError(
                f"safety.damping: must not be negative for '{self._part.joints[damping.argmin()]}'"
            )
        return np.array([np.zeros_like(damping), damping])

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
        stop = self._stated_stop
        key = self._stop_key
        commands = {} if part.pd_gains or part.spec.relative else part.choices
        by_position = part.spec.interface == "position"
        if self.damps:
            if not (part.gains and part.gains.reach_the_robot):
                raise ValueError(
                    f"{key}: `damp` changes the gains of '{part.joints[0]}', so {part.key}.gains must reach the "
                    "robot, by `topic`, `kp_fields` or `as_effort`. Or give that part a stop of its own"
                )
            stop = "hold" if by_position else "zero"  # the target, which is harmless if the gains are lost
        elif part.sends_efforts:
            raise ValueError(
                f"{key}: with `as_effort` it must be `damp`, as nothing holds a joint once we have ended"
            )
        if part.spec.is_cartesian and stop != "hold":
            raise ValueError(
                f"{key}: a tool's {part.spec.type} stops by `hold`. Give the other parts their own stop"
            )
        if not isinstance(stop, str):
            command = self._both("stop", np.nan)[not self._has_own_stop]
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
            words = ["zero", "hold", "damp", *commands]
            raise ValueError(f"{key}: {unknown('value', stop, words)}, or numbers")
        for joint, value, lowest, highest in zip(part.joints, command, low, high, strict=True):
            if not lowest <= value <= highest:
                raise ValueError(
                    f"{key}: {value:g} is outside {lowest:g}..{highest:g} for '{joint}'. State a stop in that range"
                )
        return command
