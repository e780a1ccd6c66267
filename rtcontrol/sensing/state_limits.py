"""Limits on the robot's state."""

import math

from rtcontrol.config.schema import Robot, StateLimits
from rtcontrol.config.values import Vector, spread
from rtcontrol.sensing.geometry import projected_gravity
from rtcontrol.sensing.reading_layout import ReadingLayout


class StateLimitCheck:
    """Checks joint positions, joint speeds and tilt against one set of limits."""

    def __init__(self, robot: Robot, limits: StateLimits, layout: ReadingLayout, key: str) -> None:
        self._key = key
        self._labels = layout.labels
        bounds = list(limits.position.values())
        places = layout.use_joints("position", list(limits.position), f"{key}.position").tolist()
        if limits.speed is not None:
            joints = list(limits.speed) if isinstance(limits.speed, dict) else robot.real_joints
            if not joints:
                raise ValueError(f"{key}.speed: the action has no joints, so name those that it limits")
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
            fields = (f"{name}.orientation" for name in robot.sensors)
            source = next((field for field in fields if field in layout.fields), None)
            if source is None:
                raise ValueError(f"{key}.tilt needs an orientation: add an Imu or Odometry sensor")
            layout.use(layout.find(source))
            self._orientation = layout.fields[source]

    def violation(self, readings: Vector) -> str | None:
        for place, low, high in self._bounds:
            value = readings.item(place)
            if value < low or value > high:
                return f"{self._labels[place]} is {value:.3g}, outside {self._key}'s {low:g}..{high:g}"
        return None if self._tilt is None else self.tilt_violation(readings)

    def tilt_violation(self, readings: Vector) -> str | None:
        if self._tilt is None:
            return None
        down = -projected_gravity(*readings[self._orientation].tolist())[2]
        if down >= math.cos(self._tilt):  # a quaternion of zeros gives NaN, which is no proof of safety
            return None
        return f"the tilt is {math.acos(max(down, -1.0)):.2f} rad, above {self._key}'s {self._tilt:g}"
