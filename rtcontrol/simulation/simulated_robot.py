"""A backend with a clock: latency on commands, and each sensor at its own rate."""

import math
from typing import Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Indices, Vector
from rtcontrol.errors import RunError, UserError
from rtcontrol.simulation.backend import open_backend
from rtcontrol.simulation.imperfections import Imperfections


class SimulatedRobot:
    """Time is counted in substeps since the last reset. The caller decides how that relates to any clock."""

    def __init__(self, description: Description, seed: int, view: bool = False, films: bool = False) -> None:
        robot = description.robot
        self._imperfections = Imperfections(description)
        self._backend = open_backend(description, view, films)
        self.picture = self._backend.picture
        self.base_state = self._backend.base_state
        is_lossy = robot.tick == "sensor" and robot.ticking_sensor in self._imperfections.lossy_sensors
        self._awaited = robot.ticking_sensor if is_lossy else None
        self.substeps = self._backend.substeps
        self.substep_seconds = robot.period / self.substeps
        self._latency = [milliseconds / 1000 / self.substep_seconds for milliseconds in robot.latency_ms]
        # The ticking sensor comes last, so that the others are fresh when it fires.
        names = sorted(robot.sensors, key=lambda name: name == robot.ticking_sensor)
        self.intervals = {
            name: max(1.0, robot.sensor_period(name) / self.substep_seconds)
            for name in names
            if robot.sensors[name].kind.fill
        }
        """Substeps between the readings of each simulated sensor."""
        self._streamed = np.array(
            [
                place
                for channel in description.actions.channels
                if channel.is_streamed
                for place in channel.places
            ],
            np.intp,
        )
        self._grippers = description.actions.grippers
        self._next_seed = seed
        try:
            self.reset()
        except RunError as error:  # nothing has run yet, so the input is at fault
            self.close()
            raise UserError(str(error)) from None
        self._next_seed = seed  # the state before the first reset is no episode

    def reset(self, level: int = 0, seed: int | None = None) -> None:
        """Without a seed, it takes the one after the last."""
        self._next_seed = self._next_seed if seed is None else seed
        self._newest = self._backend.reset(self._next_seed, level)
        self._random = np.random.default_rng([self._next_seed, 1])
        self._imperfections.reseed(self._next_seed)
        self._next_seed += 1
        self._in_flight: list[tuple[float, Vector]] = []
        self._due = dict.fromkeys(self.intervals, 0.0)
        self.time = 0

    def send(self, command: Vector, at: float, places: Indices | slice = slice(None)) -> bool:
        """Take a setpoint, or these places of one, that was sent at this time. False if no motor would take it."""
        if command.shape != self._newest[places].shape:
            return False
        if len(self._grippers):  # without a new goal, the last one stands
            is_gripper = np.isin(np.arange(len(self._newest))[places], self._grippers)
            command = np.where(is_gripper & np.isnan(command), self._newest[places], command)
        if not np.isfinite(command).all():
            return False
        if self._imperfections.loses_command():
            return True
        self._newest = self._newest.copy()
        self._newest[places] = command
        low, high = self._latency
        self._in_flight.append((at + (self._random.uniform(low, high) if high > low else low), self._newest))
        return True

    def stream(self, setpoint: Vector) -> None:
        """Take, as of now, the part of a setpoint that is sent between ticks."""
        self.send(setpoint[self._streamed], self.time, self._streamed)

    @property
    def reports_success(self) -> bool:
        return self._backend.reports_success

    def next_reading(self) -> int:
        """When the next sensor is due."""
        return math.ceil(min(self._due.values()) - 1e-6)

    def advance(self, until: int) -> dict[str, Any]:
        """Simulate up to this time, and return the newest reading of each sensor that fell due."""
        readings = {}
        flaws = self._imperfections
        while True:
            for name, due in self._due.items():
                if due <= self.time + 1e-6:
                    self._due[name] = due + self.intervals[name]
                    may_be_newest = self._due[name] > until + 1e-6 or name in flaws.lossy_sensors
                    if may_be_newest and not flaws.loses_reading(name):
                        readings[name] = flaws.with_noise(name, self._backend.read(name))
            if self.time >= until:
                return {name: readings[name] for name in self.intervals if name in readings}
            self.time += 1
            self._deliver()
            self._backend.step()

    def loses_tick(self, readings: dict[str, Any]) -> bool:
        """Whether a period's readings lack the one that a tick waits for."""
        return self._awaited is not None and self._awaited not in readings

    def close(self) -> None:
        self._backend.close()

    def _deliver(self) -> None:
        """A substep obeys the newest command that arrived before its end; older ones are void."""
        for index in reversed(range(len(self._in_flight))):
            arrival, command = self._in_flight[index]
            if arrival < self.time - 1e-6:
                self._backend.command(command)
                del self._in_flight[: index + 1]
                return
