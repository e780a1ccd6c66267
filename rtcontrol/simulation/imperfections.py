"""What a real robot's messages suffer: noise on readings, and losses either way."""

from typing import Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.errors import UserError, unknown
from rtcontrol.sensing.message_types import GYMNASIUM_OUTCOME


class Imperfections:
    def __init__(self, description: Description) -> None:
        sim = description.robot.sim
        sensors = description.robot.sensors
        layout = description.layout
        for key in ("noise", "dropped_readings"):
            for name in getattr(sim, key):
                if name not in sensors:
                    raise UserError(f"sim.{key}: {unknown('sensor', name, sensors)}")
        self.lossy_sensors = {name: chance for name, chance in sim.dropped_readings.items() if chance}
        self._command_loss = sim.dropped_commands
        self._noise: dict[str, list[tuple[str, slice, float]]] = {}
        for name, deviations in sim.noise.items():
            start = layout.sensors[name].start
            places = {
                field: slice(place.start - start, place.stop - start)
                for source, place in layout.fields.items()
                if source.startswith(f"{name}.")
                and (field := source.partition(".")[2]) not in GYMNASIUM_OUTCOME
            }
            if sensors[name].kind.picture:  # its features are not simulated
                places = {}
            if sensors[name].type == "LaserScan":  # it is simulated beam by beam
                places = {"nearest": slice(None)}
            for field in deviations.keys() - places.keys():
                raise UserError(f"sim.noise.{name}: {unknown('field', field, places)}")
            self._noise[name] = [(field, places[field], value) for field, value in deviations.items()]
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, 2])

    def loses_command(self) -> bool:
        return bool(self._command_loss) and self._random.random() < self._command_loss

    def loses_reading(self, sensor: str) -> bool:
        return sensor in self.lossy_sensors and self._random.random() < self.lossy_sensors[sensor]

    def with_noise(self, sensor: str, reading: Any) -> Any:
        if sensor not in self._noise:
            return reading
        reading = reading.copy()
        for field, place, deviation in self._noise[sensor]:
            values = reading[place]
            if field == "orientation":  # the deviation is in radians, and a quaternion turns by half of them
                values += self._random.normal(0, deviation / 2, 4)
                values /= np.linalg.norm(values)
            else:
                values += self._random.normal(0, deviation, len(values))
        return reading
