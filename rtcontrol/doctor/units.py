"""Readings that are not in SI units. Limits would show them, but an endless joint has none."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector
from rtcontrol.doctor.finding import Finding, error, warning
from rtcontrol.ros.survey import Survey

_DEGREES = math.degrees(1)
_LIKELY_CAUSES = {
    _DEGREES: "the positions seem to be in degrees",
    1000.0: "the positions seem to be in millimetres",
    1 / _DEGREES: "the velocities seem to be in degrees a second",
    math.tau / 60: "the velocities seem to be in turns a minute",
}
"""By how many times as fast as its velocity says a position changes."""
_MOST_DISAGREEMENT = 5.0
"""Well above what a filtered velocity or a slow simulator gives."""
_WINDOW_SECONDS = 0.1
_FEWEST_WINDOWS = 5
_LEAST_MOTION = 1e-4
_A_TURN = 1.05 * math.tau
_FIX = "have the driver publish radians, metres and seconds"


class UnitWatch:
    """It subscribes at once. Ask for its findings once the survey has listened for a few seconds."""

    def __init__(self, survey: Survey, description: Description, resolve: Callable[[str], str]) -> None:
        self._robot = description.robot
        self._layout = description.layout
        self._angles = _angles(description)
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._times: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
        """Of each value: its stamp, and when it arrived."""
        with_angles = {label.partition(".")[0] for label in self._angles}
        for name, sensor in self._robot.sensors.items():
            if sensor.type == "JointState" or (sensor.kind.read and (sensor.joints or name in with_angles)):
                survey.subscribe(resolve(sensor.topic), sensor.kind.ros_type, partial(self._hear, name))

    def findings(self) -> Iterator[Finding]:
        disagreeing = set()
        for sensor, joints in self._layout.joints.items():
            for joint in joints:
                position = f"{sensor}.position[{joint}]"
                if finding := self._compare(position, f"{sensor}.velocity[{joint}]"):
                    disagreeing.add(position)
                    yield finding
        for label in self._angles:
            largest = max(filter(math.isfinite, self._values[label]), key=abs, default=0.0)
            if abs(largest) > _A_TURN and label not in disagreeing:
                yield warning(
                    "units",
                    f"{label} is taken for an angle in radians, and reads {largest:.4g}, which is beyond a turn",
                    f"if that is in degrees, {_FIX}. A wheel that has turned so far is fine",
                )

    def _hear(self, name: str, message: Any) -> None:
        stamp = getattr(getattr(message, "header", None), "stamp", None)
        times = stamp.sec + stamp.nanosec / 1e9 if stamp else 0.0, time.monotonic()
        for label, value in self._read(name, message):
            self._values[label].append(value)
            self._times[label].append(times)

    def _read(self, name: str, message: Any) -> Iterator[tuple[str, float]]:
        if read := self._robot.sensors[name].kind.read:
            yield from zip(self._layout.labels[self._layout.sensors[name]], read(message), strict=False)
            return
        for field in "position", "velocity":
            for joint, value in zip(message.name, getattr(message, field), strict=False):
                yield f"{name}.{field}[{joint}]", value

    def _compare(self, position: str, velocity: str) -> Finding | None:
        if not self._times[position] or self._times[position] != self._times[velocity]:
            return None
        stamps, arrivals = np.array(self._times[position]).T
        times = stamps if (np.diff(stamps) > 0).all() else arrivals
        ratio = speed_ratio(times, np.array(self._values[position]), np.array(self._values[velocity]))
        if ratio is None or 1 / _MOST_DISAGREEMENT < ratio < _MOST_DISAGREEMENT:
            return None
        factor = next((factor for factor in _LIKELY_CAUSES if 0.7 < ratio / factor < 1.4), 0.0)
        cause = _LIKELY_CAUSES.get(factor, "their units or their signs differ")
        # A term's `scale` can make up for a unit, but not inside a sine.
        level = error if factor == _DEGREES and position in self._angles else warning
        return level(
            "units", f"{position} changes {ratio:.3g} times as fast as its velocity says: {cause}", _FIX
        )


def speed_ratio(times: Vector, positions: Vector, velocities: Vector) -> float | None:
    """How far a joint went, over how far its velocities say. None at rest, and where noise decides it."""
    if not (np.isfinite(positions).all() and np.isfinite(velocities).all()):
        return None
    stated = np.cumsum(np.diff(times, prepend=times[0]) * velocities)
    edges = np.unique((times - times[0]) // _WINDOW_SECONDS, return_index=True)[1]
    seen_moves = np.diff(positions[edges])
    stated_moves = np.diff(stated[edges])
    moving = np.minimum(np.abs(seen_moves), np.abs(stated_moves)) > _LEAST_MOTION
    ratios = seen_moves[moving] / stated_moves[moving]
    if len(ratios) < _FEWEST_WINDOWS:
        return None
    ratio = float(np.median(ratios))
    agreeing = np.abs(ratios - ratio) < 0.4 * abs(ratio)
    return ratio if agreeing.mean() > 0.7 else None


def _angles(description: Description) -> list[str]:
    """The labels of the readings whose sines the policy sees."""
    layout = description.layout
    labels: list[str] = []
    for term in description.robot.observation:
        if term.form in ("cos_sin", "sin_cos") and term.source in layout.fields:
            known = layout.joints_of(term.source)
            commanded = [joint for joint in description.robot.joints if joint in known]
            places = layout.find(term.source, term.joints or commanded or None)
            labels += [layout.labels[place] for place in (places[term.select] if term.select else places)]
    return list(dict.fromkeys(labels))
