"""Keeps a tool's steps from pressing harder than a limit, by what its force sensor says."""

from collections import deque

import numpy as np

from rtcontrol.config.schema.tools import ForceLimit
from rtcontrol.config.values import Indices, Vector
from rtcontrol.faults import Fault
from rtcontrol.sensing.geometry import Quaternion, rotated

_TOUCH = 0.25
"""Of the limit. Less may be the tool's own inertia, or the weight of what it holds."""
_PATIENCE_SECONDS = 0.5


class ForceLimiter:
    """For one episode."""

    def __init__(
        self, settings: ForceLimit, places: Indices, period: float, readings: Vector, orientation: Quaternion
    ) -> None:
        self._settings = settings
        self._places = places
        self._at_rest = self._in_base(readings, orientation)
        """The tool's weight, and the sensor's bias."""
        self._too_large: deque[float] = deque(maxlen=1 + max(3, round(_PATIENCE_SECONDS / period)))

    def allowed(self, step: Vector, largest_step: float, readings: Vector, orientation: Quaternion) -> Vector:
        """The step, less what would press too hard. Past the limit it gives way. Raises Fault if that is no help."""
        settings = self._settings
        force = self._in_base(readings, orientation) - self._at_rest
        size = float(np.linalg.norm(force))
        self._watch(size)
        if size < _TOUCH * settings.limit:
            return step
        inwards = -force / size
        room = max((settings.limit - size) / settings.stiffness, -largest_step)
        return step - max(0.0, float(step @ inwards) - room) * inwards

    def _in_base(self, readings: Vector, orientation: Quaternion) -> Vector:
        force = readings[self._places] * (-1 if self._settings.reversed else 1)
        return np.array(rotated(orientation, force.tolist())) if self._settings.frame == "tool" else force

    def _watch(self, size: float) -> None:
        history = self._too_large
        if size < 1.5 * self._settings.limit:
            history.clear()
            return
        history.append(size)
        if len(history) == history.maxlen and size > 0.95 * max(history):
            raise Fault(
                f"the force on the tool is {size:.3g}, over its limit of {self._settings.limit:g}, and giving way "
                "does not lower it: the tool is jammed, or the `frame` or `reversed` of its force is wrong"
            )
