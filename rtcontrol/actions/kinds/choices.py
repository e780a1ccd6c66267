"""One of several named targets, as a one-hot group."""

from typing import Any

import numpy as np

from rtcontrol.actions.part import ActionPart
from rtcontrol.config.schema import Action, Robot
from rtcontrol.config.values import Vector, Vector32, compact
from rtcontrol.sensing.reading_layout import ReadingLayout

_NEAR = 0.1
"""Of the range."""


class ChoicePart(ActionPart):
    """The group picks by its largest value. One of all zeros picks nothing, and the part stands still."""

    def __init__(self, robot: Robot, key: str, spec: Action, layout: ReadingLayout, start: int) -> None:
        super().__init__(robot, key, spec, layout, start)
        assert spec.choices
        self.choices = {name: self._spread(value, f"choices.{name}") for name, value in spec.choices.items()}
        self.size = len(self.choices)
        self._targets = list(self.choices.values())
        targets_are_commands = not (spec.pd or spec.relative)
        self.low, self.high = self._range_of_choices() if targets_are_commands else self._stated_range()
        for name in ("scale", "offset", "clip", "smoothing_seconds"):
            if getattr(spec, name) is not None:
                raise ValueError(f"{key}.{name}: does not apply to `choices`. Set it to null")

    def target(self, action: Vector32, standing_still: Vector) -> Vector:
        scores = action.tolist()
        return (self._targets[scores.index(max(scores))] if any(scores) else standing_still).copy()

    def resting_action(self, standing_still: Vector) -> Vector32:
        return np.zeros(self.size, np.float32)

    def nearest_action(self, target: Vector) -> Vector32:
        action = np.zeros(self.size, np.float32)
        action[np.abs(np.array(self._targets) - target).sum(1).argmin()] = 1
        return action

    def choice_at(self, pose: Vector) -> Vector | None:
        """The position that the joints have come to, if it is one of the choices."""
        nearest = min(self._targets, key=lambda target: float(np.abs(target - pose).sum()))
        return nearest if (np.abs(nearest - pose) <= _NEAR * (self.high - self.low)).all() else None

    def _own_contract(self) -> dict[str, Any]:
        return {"choices": [[name, compact(target)] for name, target in self.choices.items()]}

    def _range_of_choices(self) -> tuple[Vector, Vector]:
        spec = self.spec
        spanned = list(self._targets)
        if spec.interface != "position":  # zero is the default stop wherever it is safe
            spanned.append(np.zeros(len(self.joints)))
        low = np.min(spanned, axis=0) if spec.low is None else self._spread(spec.low, "low")
        high = np.max(spanned, axis=0) if spec.high is None else self._spread(spec.high, "high")
        for name, command in self.choices.items():
            if ((command < low) | (command > high)).any():
                raise ValueError(f"{self.key}.choices.{name}: is outside low..high")
        return low, high
