"""The test motion of a tool, as steps within its box."""

import numpy as np

from rtcontrol.actions.kinds import ToolPart
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector32
from rtcontrol.policies.action_source import Situation
from rtcontrol.policies.excitation.joints import return_share
from rtcontrol.policies.excitation.waves import Waves, growth
from rtcontrol.sensing.geometry import inverse, rotated

_LARGEST_METRES = 0.1
_LARGEST_RADIANS = 0.2
_SHARE_OF_BOX = 0.35
_SHARE_OF_STEP = 0.7


class ToolMotion:
    """For one episode. The motion is about the tool's first pose, or as near as its box allows."""

    def __init__(self, description: Description, part: ToolPart, waves: Waves, first: Situation) -> None:
        self._part = part
        self._waves = waves
        robot = description.robot
        self._return_share = return_share(robot.period, robot.actions_in_flight)
        self._position = description.layout.fields[f"{part.arm.name}.position"]
        self._orientation = description.layout.fields[f"{part.arm.name}.orientation"]
        low = np.array(part.steps.box.low)
        high = np.array(part.steps.box.high)
        turns = np.full(part.size - 3, min(_LARGEST_RADIANS, part.steps.max_angle / 2))
        self._amplitude = np.minimum(
            np.concatenate((np.minimum(_LARGEST_METRES, _SHARE_OF_BOX * (high - low)), turns)),
            _SHARE_OF_STEP * part.scale * robot.rate_hz / waves.usual_speed,
        )
        start = first.readings[self._position]
        margin = self._amplitude[:3] / 2 / _SHARE_OF_BOX
        self._start = self._wanted = np.concatenate((start, 0 * turns))
        self._centre = np.concatenate((np.clip(start, low + margin, high - margin), 0 * turns))

    def action(self, seconds: float, situation: Situation) -> Vector32:
        last = self._wanted
        away = self._centre - self._start + self._amplitude * self._waves.at(seconds)
        self._wanted = self._start + growth(seconds) * away
        step = self._wanted - last
        step[:3] += self._return_share * (last[:3] - situation.readings[self._position])
        if self._part.steps.frame == "tool":
            x, y, z, w = situation.readings[self._orientation].tolist()
            step[:3] = rotated(inverse((x, y, z, w)), step[:3].tolist())
        return np.clip(step / self._part.scale, -1, 1).astype(np.float32)
