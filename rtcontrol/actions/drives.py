"""What the readings add between a part's target and its command: an origin for the target, and a control law."""

from typing import Any

import numpy as np

from rtcontrol.config.clips import clip_bounds
from rtcontrol.config.schema import Action
from rtcontrol.config.values import Vector, compact, spread
from rtcontrol.sensing.reading_layout import ReadingLayout

_LEAD_SECONDS = 0.2
"""A servo that lags by less than this can follow the largest steps."""


class FixedOrigin:
    """Targets are in the joints' own terms."""

    def absolute(self, target: Vector, readings: Vector, last_target: Vector) -> Vector:
        return target

    def at_rest(self, pose: Vector) -> Vector:
        """The target of standing still at `pose`."""
        return pose

    def contract(self) -> dict[str, Any]:
        return {}


class MeasuredOrigin(FixedOrigin):
    """Targets are displacements, from the pose at the moment of sending."""

    def __init__(self, key: str, spec: Action, layout: ReadingLayout, usual_lead: Any = np.inf) -> None:
        self._positions = layout.use_joints("position", spec.joints, "a relative action")
        stated = spread(
            np.inf if spec.max_lead is None else spec.max_lead, spec.joints, f"{key}.max_lead", np.inf
        )
        if stated.min() <= 0:
            raise ValueError(f"{key}.max_lead: must be above 0")
        self._max_lead = np.where(np.isinf(stated), usual_lead, stated)

    def absolute(self, target: Vector, readings: Vector, last_target: Vector) -> Vector:
        return np.minimum(np.maximum(target, -self._max_lead), self._max_lead) + readings[self._positions]

    def at_rest(self, pose: Vector) -> Vector:
        return np.zeros_like(pose)


class LastTargetOrigin(MeasuredOrigin):
    """Targets are displacements from the last one, so a joint that sags under load still stays where it is."""

    def __init__(self, key: str, spec: Action, layout: ReadingLayout, period: float) -> None:
        lag = _LEAD_SECONDS + (spec.smoothing_seconds or 0)
        super().__init__(key, spec, layout, largest_steps(key, spec) * max(2.0, lag / period))

    def absolute(self, target: Vector, readings: Vector, last_target: Vector) -> Vector:
        # The lead only stops growing. To drag the target after the pose would let a heavy load creep again.
        pose = readings[self._positions]
        lowest = np.minimum(last_target, pose - self._max_lead)
        highest = np.maximum(last_target, pose + self._max_lead)
        return np.minimum(np.maximum(last_target + target, lowest), highest)

    def contract(self) -> dict[str, Any]:
        return {"relative_to": "target"}


def largest_steps(key: str, spec: Action) -> Vector:
    """Of a relative part, for each joint."""
    if spec.choices:
        steps = [spread(step, spec.joints, f"{key}.choices.{name}") for name, step in spec.choices.items()]
        return np.abs(steps).max(axis=0)
    actions = np.abs(clip_bounds(spec.clip or 1.0, spec.joints, f"{key}.clip")).max(axis=0)
    return np.abs(spread(spec.scale, spec.joints, f"{key}.scale", 1.0)) * np.nan_to_num(actions, posinf=1.0)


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


def drives_for(key: str, spec: Action, layout: ReadingLayout, period: float) -> tuple[FixedOrigin, DirectLaw]:
    law = ProportionalDerivativeLaw(key, spec, layout) if spec.pd else DirectLaw()
    if not spec.relative:
        for name in ("relative_to", "max_lead"):
            if getattr(spec, name) is not None:
                raise ValueError(f"{key}.{name}: needs `relative: true`. Without that, set it to null")
        return FixedOrigin(), law
    if not (spec.interface == "position" or spec.pd):
        raise ValueError(f"{key}.relative: needs `interface: position`, or `pd`")
    if not (spec.scale or spec.choices):
        raise ValueError(f"{key}.relative: needs `scale`, the largest displacement")
    if spec.offset is not None:
        raise ValueError(f"{key}.relative: takes no `offset`. Set it to null")
    if spec.relative_to == "pose":
        return MeasuredOrigin(key, spec, layout), law
    return LastTargetOrigin(key, spec, layout, period), law
