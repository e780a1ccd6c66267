"""The joints whose efforts the policy node computes from their gains, since their controller takes nothing else."""

from rtcontrol.actions.gains import EffortLaw
from rtcontrol.actions.part import ActionPart
from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector, all_finite
from rtcontrol.sensing.reading_layout import ReadingLayout


class Servo:
    def __init__(self, robot: Robot, parts: list[ActionPart], layout: ReadingLayout) -> None:
        self.law = effort_law(parts, len(robot.joints))
        joints = [joint for part in parts for joint in part.joints]
        self._positions = layout.use_joints("position", joints, "`as_effort`")
        self._velocities = layout.use_joints("velocity", joints, "`as_effort`")
        self.sensors = list({layout.labels[place].partition(".")[0] for place in self._positions})
        self.stale_after = max(map(robot.stale_after, self.sensors))
        self.interval = min(map(robot.sensor_period, self.sensors))

    def joints(self, readings: Vector) -> tuple[Vector, Vector] | None:
        """Their positions and velocities, if all are finite."""
        positions = readings[self._positions]
        velocities = readings[self._velocities]
        return (positions, velocities) if all_finite(positions + velocities) else None


def effort_law(parts: list[ActionPart], command_size: int) -> EffortLaw:
    return EffortLaw(
        [(part.place, part.spec.interface, part.gains) for part in parts if part.gains], command_size
    )
