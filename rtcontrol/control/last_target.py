"""What the next relative step is added to."""

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector


class LastTarget:
    def __init__(self, description: Description) -> None:
        actions = description.actions
        self._stance = description.stance
        self._limits = limits = description.command_limits
        self.target = np.zeros(actions.command_size)
        self._filter_lag = np.zeros(actions.command_size)
        """How far smoothing keeps a commanded position behind a target that takes the largest steps."""
        if limits.inertia is not None:
            positions = actions.places(lambda part: part.spec.interface == "position")
            ticks = limits.inertia / np.maximum(1 - limits.inertia, 1e-9)
            self._filter_lag[positions] = (actions.largest_steps * ticks)[positions]

    def origin(self, command: Vector, standing_still: Vector) -> Vector:
        """What the limits made of the target, so that none winds it up, and what smoothing has yet to pass."""
        sent = self._stance.resting(self.target, command, standing_still)
        unsent = np.clip(self.target, self._limits.low, self._limits.high) - sent
        return sent + np.clip(unsent, -self._filter_lag, self._filter_lag)
