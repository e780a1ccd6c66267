"""One number for each joint, or for each axis of a twist."""

from typing import Any

import numpy as np

from rtcontrol.actions.part import ActionPart, default_pose
from rtcontrol.config.clips import clip_bounds, clip_contract
from rtcontrol.config.schema import Action, Robot
from rtcontrol.config.schema.clips import Bounds
from rtcontrol.config.values import Vector, Vector32, compact
from rtcontrol.sensing.reading_layout import ReadingLayout


class ContinuousPart(ActionPart):
    """target = offset + scale · clip(action)."""

    def __init__(self, robot: Robot, key: str, spec: Action, layout: ReadingLayout, start: int) -> None:
        super().__init__(robot, key, spec, layout, start)
        self.size = len(self.joints)
        self.choices = {}
        self.low, self.high = self._stated_range()
        moved = set(robot.moved_joints)
        self._held = np.array([joint not in moved for joint in self.joints])
        self.scale, self.offset = self._scale_and_offset(robot)
        # With a scale of its own, a policy is free to aim past ±1, as other trainers' do.
        clip = spec.clip or (1.0 if spec.scale is None or spec.relative else None)
        self.lowest_action, self.highest_action = clip_bounds(clip, self.joints, f"{key}.clip")
        self.lowest_action[self._held] = -np.inf
        self.highest_action[self._held] = np.inf
        self._unclipped_size = float(min(-self.lowest_action.max(), self.highest_action.min()))
        """No clip touches an action whose values are all within this."""

    def target(self, action: Vector32, standing_still: Vector) -> Vector:
        values = action.astype(np.float64)
        if self._unclipped_size < np.inf and max(map(abs, values.tolist())) > self._unclipped_size:
            values = self._clipped(values)
        return self.offset + self.scale * values

    def resting_action(self, standing_still: Vector) -> Vector32:
        return self.nearest_action(standing_still)

    def nearest_action(self, target: Vector) -> Vector32:
        return self._clipped((target - self.offset) / self.scale).astype(np.float32)

    def _clipped(self, values: Vector) -> Vector:
        return np.minimum(np.maximum(values, self.lowest_action), self.highest_action)

    def _own_contract(self) -> dict[str, Any]:
        contract: dict[str, Any] = {"scale": compact(self.scale), "offset": compact(self.offset)}
        if isinstance(self.spec.clip, Bounds):
            contract["clip"] = clip_contract(self.lowest_action, self.highest_action)
        elif self.spec.clip:
            contract["clip"] = self.spec.clip
        return contract

    def _scale_and_offset(self, robot: Robot) -> tuple[Vector, Vector]:
        spec = self.spec
        key = self.key
        if self._held.any() and spec.offset is None and (spec.scale is None or self._aims_at_poses()):
            raise ValueError(
                f"{key}.offset: say where to hold '{self.joints[self._held.argmax()]}', "
                "which is not among the policy_joints"
            )
        if spec.scale is None and not self._held.all():
            if spec.pd or spec.offset is not None:
                raise ValueError(f"{key}.scale: this key is required with {key}.offset or {key}.pd")
            return (self.high - self.low) / 2, (self.high + self.low) / 2
        stated = spec.scale
        if isinstance(stated, dict):
            stated = {
                joint: 1.0 for joint, held in zip(self.joints, self._held, strict=True) if held
            } | stated
        scale = self._spread(1.0 if stated is None else stated, "scale")
        scale[self._held] = 1.0  # whatever the file says, since their action is always 0
        if not scale.all():
            raise ValueError(f"{key}.scale: must not be 0")
        if spec.offset == "default_pose":
            return scale, default_pose(robot, self.joints, f"{key}.offset")
        return scale, self._spread(spec.offset or 0, "offset")

    def _aims_at_poses(self) -> bool:
        return not self.spec.relative and (self.spec.interface == "position" or bool(self.spec.pd))
