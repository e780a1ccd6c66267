"""Limits on commands and on the robot's state."""

import math
from dataclasses import dataclass

import numpy as np

from rtcontrol.robot.actions import ActionMap
from rtcontrol.robot.geometry import projected_gravity
from rtcontrol.robot.readings import ReadingLayout
from rtcontrol.robot.spec import Robot, StateLimits
from rtcontrol.robot.values import Vector, spread


@dataclass(frozen=True)
class CommandLimits:
    low: Vector
    high: Vector
    max_change: Vector | None
    """The slew limit, for one tick."""
    stop: Vector | None
    """None to hold the measured pose."""
    blend_ticks: int


def command_limits(robot: Robot, actions: ActionMap) -> CommandLimits:
    safety, joints = robot.safety, robot.action.joints
    low, high, max_change = actions.low, actions.high, None
    if safety.low is not None:
        low = np.maximum(low, spread(safety.low, joints, "safety.low", missing=-np.inf))
    if safety.high is not None:
        high = np.minimum(high, spread(safety.high, joints, "safety.high", missing=np.inf))
    if (low > high).any():
        raise ValueError(f"safety: low is above high for '{joints[(low > high).argmax()]}'")
    if safety.slew is not None:
        max_change = spread(safety.slew, joints, "safety.slew", missing=np.inf) * robot.period
        if (max_change <= 0).any():
            raise ValueError("safety.slew: must be above 0")
    return CommandLimits(
        low, high, max_change, _stop(robot, low, high), round(safety.blend_seconds * robot.rate_hz)
    )


def _stop(robot: Robot, low: Vector, high: Vector) -> Vector | None:
    joints, by_position = robot.action.joints, robot.action.interface == "position"
    stop = robot.safety.stop
    if stop is None:
        stop = "hold" if by_position else "zero"
    if stop == "zero" and by_position:
        raise ValueError(
            "safety.stop: `zero` would throw position-controlled joints to angle 0. Use `hold`, or state the pose"
        )
    if stop == "hold":
        if not by_position:
            raise ValueError(
                f"safety.stop: `hold` would keep up the last {robot.action.interface}. Use `zero`, or state a command"
            )
        return None
    command = spread(0 if stop == "zero" else stop, joints, "safety.stop")
    for joint, value, lowest, highest in zip(joints, command, low, high, strict=True):
        if not lowest <= value <= highest:
            raise ValueError(
                f"safety.stop: {value:g} is outside {lowest:g}..{highest:g} for '{joint}'. State a stop in that range"
            )
    return command


class StateGuard:
    """Checks joint positions, joint speeds and tilt against one set of limits."""

    def __init__(self, robot: Robot, limits: StateLimits, layout: ReadingLayout, key: str) -> None:
        self._key = key
        self._labels = layout.labels
        bounds = list(limits.position.values())
        places = layout.use_joints("position", list(limits.position), f"{key}.position").tolist()
        if limits.speed is not None:
            joints = list(limits.speed) if isinstance(limits.speed, dict) else robot.action.joints
            speeds = spread(limits.speed, joints, f"{key}.speed")
            if (speeds <= 0).any():
                raise ValueError(f"{key}.speed: must be above 0")
            bounds += [[-speed, speed] for speed in speeds]
            places += layout.use_joints("velocity", joints, f"{key}.speed").tolist()
        self._bounds = [
            (place, float(low), float(high)) for place, (low, high) in zip(places, bounds, strict=True)
        ]

        self._tilt = limits.tilt
        if limits.tilt is not None:
            source = next((field for field in layout.fields if field.endswith(".orientation")), None)
            if source is None:
                raise ValueError(f"{key}.tilt needs an orientation: add an Imu or Odometry sensor")
            self._orientation = layout.use(layout.find(source))

    def violation(self, readings: Vector) -> str | None:
        for place, low, high in self._bounds:
            value = readings.item(place)
            if value < low or value > high:
                return f"{self._labels[place]} is {value:.3g}, outside {self._key}'s {low:g}..{high:g}"
        if self._tilt is not None:
            down = -projected_gravity(*readings[self._orientation].tolist())[2]
            # A quaternion of zeros gives NaN, which is no proof of safety.
            if not down >= math.cos(self._tilt):
                tilt = math.acos(max(down, -1.0))
                return f"the tilt is {tilt:.2f} rad, above {self._key}'s {self._tilt:g}"
        return None
