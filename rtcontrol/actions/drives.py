"""What the readings add between a part's target and its command: an origin for the target, and a control law."""

from typing import Any

import numpy as np

from rtcontrol.config.schema import Action
from rtcontrol.config.values import Vector, compact, spread
from rtcontrol.sensing.readings import ReadingLayout


class FixedOrigin:
    """Targets are in the joints' own terms."""

    def absolute(self, target: Vector, readings: Vector) -> Vector:
        return target

    def at_rest(self, pose: Vector) -> Vector:
        """The target of standing still at `pose`."""
        return pose


class MeasuredOrigin(FixedOrigin):
    """Targets are displacements, from the pose at the moment of sending."""

    def __init__(self, key: str, spec: Action, layout: ReadingLayout) -> None:
        if not (spec.interface == "position" or spec.pd):
            raise ValueError(f"{key}.relative: needs `interface: position`, or `pd`")
        if spec.offset is not None or not (spec.scale or spec.choices):
            raise ValueError(
                f"{key}.relative: needs `scale`, the largest displacement, and takes no `offset`"
            )
        self._positions = layout.use_joints("position", spec.joints, "a relative action")

    def absolute(self, target: Vector, readings: Vector) -> Vector:
        return target + readings[self._positions]

    def at_rest(self, pose: Vector) -> Vector:
        return np.zeros_like(pose)


class DirectLaw:
    """The target is the command."""

    gains: tuple[Vector, Vector] | None = None

    def command(self, target: Vector, readings: Vector) -> Vector:
        return target

    def contract(self) -> dict[str, Any]:
        return {}


class ProportionalDerivativeLaw(DirectLaw):
    """The target is a position, and the command the effort towards it."""

    def __init__(self, key: str, spec: Action, layout: ReadingLayout) -> None:
        assert spec.pd
        if spec.interface != "effort":
            raise ValueError(f"{key}.pd: a PD law computes efforts, so it needs `interface: effort`")
        self._kp = spread(spec.pd.kp, spec.joints, f"{key}.pd.kp")
        self._kd = spread(spec.pd.kd, spec.joints, f"{key}.pd.kd")
        if min(self._kp.min(), self._kd.min()) < 0:
            raise ValueError(f"{key}.pd: gains must not be negative")
        self.gains = self._kp, self._kd
        self._positions = layout.use_joints("position", spec.joints, "a PD law")
        self._velocities = layout.use_joints("velocity", spec.joints, "a PD law")

    def command(self, target: Vector, readings: Vector) -> Vector:
        return self._kp * (target - readings[self._positions]) - self._kd * readings[self._velocities]

    def contract(self) -> dict[str, Any]:
        return {"pd.kp": compact(self._kp), "pd.kd": compact(self._kd)}


def drives_for(key: str, spec: Action, layout: ReadingLayout) -> tuple[FixedOrigin, DirectLaw]:
    law = ProportionalDerivativeLaw(key, spec, layout) if spec.pd else DirectLaw()
    origin = MeasuredOrigin(key, spec, layout) if spec.relative else FixedOrigin()
    return origin, law
