"""A small step of an arm's tool. The command is still one position for each joint."""

from typing import Any

import numpy as np

from rtcontrol.actions.part import ActionPart
from rtcontrol.config.schema import Action, Robot
from rtcontrol.config.values import Vector, Vector32, compact
from rtcontrol.errors import unknown
from rtcontrol.kinematics.arm import moved_tool
from rtcontrol.sensing.geometry import Quaternion, inverse, rotated, rotation_between
from rtcontrol.sensing.reading_layout import ReadingLayout

_LEAD_SECONDS = 0.4
"""An arm that lags and sags by less than the steps of this time can follow the largest ones."""
_FAR_METRES = 0.1
_AXES = "xyz"


class ToolPart(ActionPart):
    """The action is a step along x, y and z, and then a turn about each axis in `turn`.

    What a step does to the joints depends on where they are, so `control/tool_target.py` works that out.
    """

    def __init__(self, robot: Robot, key: str, spec: Action, layout: ReadingLayout, start: int) -> None:
        super().__init__(robot, key, spec, layout, start)
        assert spec.tool
        self.steps = steps = spec.tool
        if robot.policy_joints:
            raise ValueError(f"policy_joints: the action of {key} moves a tool, and not each joint")
        self.arm = layout.arms[moved_tool(robot, key, spec) or ""]
        self.choices = {}
        self.low, self.high = self._stated_range()
        turns = sorted(steps.turn.items())
        self.twist_axes = [0, 1, 2, *(3 + _AXES.index(axis) for axis, _ in turns)]
        """The places of the action's values among the three steps and the three turns."""
        self.size = len(self.twist_axes)
        self.names = [f"{self.arm.name}.{axis}" for axis in (*_AXES, *(f"r{axis}" for axis, _ in turns))]
        self.scale = np.array([steps.step] * 3 + [angle for _, angle in turns])
        self.offset = np.zeros(self.size)
        self.highest_action = np.ones(self.size)
        self.lowest_action = -self.highest_action
        self.lead_steps = max(2.0, _LEAD_SECONDS / robot.period)
        self.max_lead = steps.max_lead or self.lead_steps * steps.step
        self.max_joint_speed = self._spread(steps.max_joint_speed, "tool.max_joint_speed")
        if self.max_joint_speed.min() <= 0:
            raise ValueError(f"{key}.tool.max_joint_speed: must be above 0")
        self.positions = layout.use_joints("position", self.joints, "a tool")
        self.force = None
        """Where its force sensor's three values lie in the readings."""
        if steps.force:
            wrenches = [name for name in robot.sensors if f"{name}.force" in layout.fields]
            if steps.force.sensor not in wrenches:
                raise ValueError(
                    f"{key}.tool.force.sensor: {unknown('sensor of a force', steps.force.sensor, wrenches)}"
                )
            self.force = layout.use(layout.find(f"{steps.force.sensor}.force"))
            if len(self.force) != 3:
                raise ValueError(f"{key}.tool.force.sensor: its force should be the 3 values x, y, z")

    def target(self, action: Vector32, standing_still: Vector) -> Vector:
        return standing_still.copy()

    def resting_action(self, standing_still: Vector) -> Vector32:
        return np.zeros(self.size, np.float32)

    def nearest_action(self, target: Vector) -> Vector32:
        return self.resting_action(target)

    def motion(self, action: Vector32, orientation: Quaternion) -> tuple[Vector, Vector]:
        """The step, and the turn as a rotation vector, in the base's frame, for a tool of this orientation."""
        both = np.zeros(6)
        both[self.twist_axes] = self.scale * np.minimum(np.maximum(action, -1), 1)
        if self.steps.frame == "tool":
            both[:3] = rotated(orientation, both[:3].tolist())
            both[3:] = rotated(orientation, both[3:].tolist())
        return both[:3], both[3:]

    def outside_by(self, position: Vector) -> float:
        """How far a position is past the box's furthest side. It is negative inside."""
        return float(np.maximum(self.steps.box.low - position, position - self.steps.box.high).max())

    def far_from_its_box(self, readings: Vector) -> str | None:
        """Why steps should not begin here, if they should not. The box may well be meant for another frame."""
        distance = self.outside_by(self.arm.chain.at(readings[self.positions]).position)
        if distance <= _FAR_METRES:
            return None
        return (
            f"'{self.arm.name}' is {distance:.2f} m outside its box: move the arm there, "
            f"or correct the box, or the `site` or `base` of {self.arm.key}"
        )

    def action_between(self, start: Vector, end: Vector) -> Vector32:
        """From the tool's pose at these joint positions to its pose at those. It is past ±1 if they are far apart."""
        first = self.arm.chain.at(start)
        last = self.arm.chain.at(end)
        halves = [
            (last.position - first.position).tolist(),
            rotation_between(first.orientation, last.orientation),
        ]
        if self.steps.frame == "tool":
            halves = [rotated(inverse(first.orientation), half) for half in halves]
        return (np.concatenate(halves)[self.twist_axes] / self.scale).astype(np.float32)

    def _own_contract(self) -> dict[str, Any]:
        turns = [[axis, angle] for axis, angle in sorted(self.steps.turn.items())]
        return {"tool.step": compact(self.scale[:3]), "tool.turn": turns, "tool.frame": self.steps.frame}
