"""What a fit has found, and how well that predicts the pieces that it did not see."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtcontrol.identification.plant import Kind, Plant
from rtcontrol.identification.replay import Replay
from rtcontrol.identification.signals import Signals


class Estimate(NamedTuple):
    nominal: float
    value: float
    deviation: float
    is_determined: bool


class Errors(NamedTuple):
    """Root mean squares, in the readings' own units."""

    before: float
    after: float
    at_rest: float
    """Of predicting that nothing moves."""


@dataclass(frozen=True)
class Fit:
    plant: Plant
    signals: Signals
    latency: Estimate
    """In seconds."""
    latency_steps: tuple[int, int]
    """The fewest and the most physics steps that it may be."""
    joints: dict[int, dict[Kind, Estimate]]
    noise: dict[str, float]
    """Standard deviations, by `sensor.field`."""
    fitted_seconds: float
    held_out: Replay
    before: np.ndarray
    after: np.ndarray
    """Its replay by the given scene, and by the fitted one."""

    def errors(self) -> dict[str, Errors]:
        """By `sensor.field`."""
        measured = self.held_out.measured
        predictions = self.before, self.after, self.held_out.at_rest()
        errors = {}
        for source in self.signals.sources:
            columns = self.signals.columns(source)
            if np.isfinite(measured[:, columns]).any():
                squares = (np.nanmean((one - measured)[:, columns] ** 2) for one in predictions)
                errors[source] = Errors(*map(math.sqrt, squares))
        return errors

    def name_of(self, joint: int) -> str:
        return str(self.plant.model.joint(joint).name)

    def undetermined(self) -> list[str]:
        """In words, with one entry for each kind of value."""
        entries = [] if self.latency.is_determined else ["latency"]
        for kind in Kind:
            joints = [
                joint for joint, own in self.joints.items() if kind in own and not own[kind].is_determined
            ]
            if joints:
                names = (
                    "all joints"
                    if len(joints) == len(self.joints) > 1
                    else ", ".join(map(self.name_of, joints))
                )
                entries.append(f"{kind.value.replace('_', ' ')} of {names}")
        return entries
