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
            if part.spec.relative or not (part.spec.interface == "position" or part.pd_gains):
                raise ValueError(
                    f"operator.leader gives poses, which suit positions and a `tool`, and not the steps, speeds "
                    f"or efforts of {part.key}"
                )
        for joint in leader.joints:
            if joint not in actions.joints:
                raise ValueError(f"operator.leader.joints: {unknown('joint', joint, actions.joints)}")
        self.names = [leader.joints.get(joint, joint) for joint in actions.joints]
        self._scale = spread(leader.scale, actions.joints, "operator.leader.scale", 1.0)
        self._offset = spread(leader.offset, actions.joints, "operator.leader.offset", 0.0)

    def target(self, names: Sequence[str], positions: Sequence[float]) -> Vector:
        """NaN for a joint that the message lacks."""
        by_name = dict(zip(names, positions, strict=False))
        return self._offset + self._scale * np.array([by_name.get(name, math.nan) for name in self.names])
