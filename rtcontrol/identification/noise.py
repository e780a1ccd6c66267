"""How noisy the sensors are."""

import math
from collections.abc import Sequence

import numpy as np

from rtcontrol.identification.plant import Plant
from rtcontrol.identification.replay import Replay
from rtcontrol.identification.signals import Signals
from rtcontrol.identification.take import Take

_MEDIAN_OF_A_NORMAL = 0.6745
"""Of its absolute value, in standard deviations."""
_OF_A_BASE = ("angular_velocity", "linear_velocity", "linear_acceleration")


def sensor_noise(
    plant: Plant, signals: Signals, takes: Sequence[Take], replay: Replay, simulated: np.ndarray
) -> dict[str, float]:
    """By `sensor.field`. Noise is the part of an error that changes from each reading to the next."""
    description = plant.description
    sensors = description.robot.sensors
    changes = np.diff(simulated - replay.measured, axis=0)[replay.owners[1:] == replay.owners[:-1]]
    by_source = {source: changes[:, signals.columns(source)] for source in signals.sources}
    if plant.base:  # it is held, so these should not change at all
        for source, place in description.layout.fields.items():
            sensor, _, field = source.partition(".")
            if field in _OF_A_BASE and sensor in sensors and sensors[sensor].type in ("Imu", "Odometry"):
                by_source[source] = np.concatenate(
                    [np.diff(take.readings[:, place], axis=0) for take in takes]
                )
    return {
        source: float(np.nanmedian(np.abs(values))) / _MEDIAN_OF_A_NORMAL / math.sqrt(2)
        for source, values in by_source.items()
        if source.partition(".")[0] in sensors and np.isfinite(values).any()
    }
