"""One number for each joint, or for each axis of a twist."""

from typing import Any

import numpy as np

from rtcontrol.actions.part import ActionPart, default_pose
from rtcontrol.config.schema import Action, Robot
from rtcontrol.config.values import Vector, Vector32, compact
from rtcontrol.sensing.readings import ReadingLayout


class ContinuousPart(ActionPart):
    """target = offset + scale · clip(action)."""

    def __init__(self, robot: Robot, key: str, spec: Action, layout: ReadingLayout, start: int) -> None:
        super().__init__(robot, key, spec, layout, start)
        self.size = len(self.joints)
        self.choices = {}
        self.low, self.high = self._stated_range()
        self.scale, self.offset = self._scale_and_offset(robot)
        # With a scale of its own, a policy is free to aim past ±1, as other trainers' do.
        self.clip = spec.clip or (1.0 if spec.scale is None or spec.relative else np.inf)

    def target(self, action: Vector32, standing_still: Vector) -> Vector:
        values = action.astype(np.float64)
        if self.clip < np.inf and max(map(abs, values.tolist())) > self.clip:
            values = np.clip(values, -self.clip, self.clip)
        return self.offset + self.scale * values

    def resting_action(self, standing_still: Vector) -> Vector32:
        return self.nearest_action(standing_still)

    def nearest_action(self, target: Vector) -> Vector32:
        return np.clip((target - self.offset) / self.scale, -self.clip, self.clip).astype(np.float32)

    def _own_contract(self) -> dict[str, Any]:
        return {"scale": compact(self.scale), "offset": compact(self.offset)}

    def _scale_and_offset(self, robot: Robot) -> tuple[Vector, Vector]:
        spec = self.spec
        key = self.key
        if spec.scale is None:
            if spec.pd or spec.offset is not None:
                raise ValueError(f"{key}.scale: this key is required with {key}.offset or {key}.pd")
            return (self.high - self.low) / 2, (self.high + self.low) / 2
        scale = self._spread(spec.scale, "scale")
        if not scale.all():
            raise ValueError(f"{key}.scale: must not be 0")
        if spec.offset == "default_pose":
            return scale, default_pose(robot, self.joints, f"{key}.offset")
        return scale, self._spread(spec.offset or 0, "offset")
