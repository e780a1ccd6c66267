"""From a leader arm's joint states to a target for the robot's own joints."""

import math
from collections.abc import Sequence

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.config.schema.episodes import Leader
from rtcontrol.config.values import Vector, spread
from rtcontrol.errors import unknown


class LeaderMap:
    def __init__(self, leader: Leader, actions: ActionMap) -> None:
        for part in actions.parts:
            if part.spec.relative or part.spec.interface != "position":
                raise ValueError(
                    f"operator.leader gives poses, which suit positions and a `tool`, and not the steps, speeds "
                    f"or efforts of {part.key}"
                )
        for joint in leader.joints:
            if joint not in actions.joints:
                raise ValueError(f"operator.leader.joints: {unknown('joint', joint, actions.joints)}")
        self.names = [leader.joints.get(joint, joint) for joint in actions.joints]
        self._low = actions.low
        self._high = actions.high
        self._scale = spread(leader.scale, actions.joints, "operator.leader.scale", 1.0)
        self._offset = spread(leader.offset, actions.joints, "operator.leader.offset", 0.0)

    def far_out_of_range(self, target: Vector) -> str | None:
        """A leader may go further than the robot, but not by so much."""
        beyond = np.maximum(self._low - target, target - self._high) > np.maximum(
            math.pi, self._high - self._low
        )
        if not beyond.any():
            return None
        place = beyond.argmax()
        return (
            f"the leader puts '{self.names[place]}' at {target[place]:.3g}, far outside {self._low[place]:g}.."
            f"{self._high[place]:g}. If it has other units, such as degrees, set operator.leader.scale"
        )

    def target(self, names: Sequence[str], positions: Sequence[float]) -> Vector:
        """NaN for a joint that the message lacks."""
        by_name = dict(zip(names, positions, strict=False))
        return self._offset + self._scale * np.array([by_name.get(name, math.nan) for name in self.names])
