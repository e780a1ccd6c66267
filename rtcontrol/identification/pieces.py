"""Takes, cut into short pieces. Each is replayed from its own first reading, so errors do not pile up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtcontrol.config.values import Vector
from rtcontrol.identification.plant import Plant
from rtcontrol.identification.signals import Signals
from rtcontrol.identification.take import Take
from rtcontrol.simulation.mujoco_actuators import tied_to

SHORT_SECONDS = 0.5
_FEWEST_PERIODS = 8
_READINGS_A_SECOND = 100
_SETTLING_SECONDS = 0.4
"""A servo whose position was not logged starts at its command, and is not compared until it has forgotten that."""
_LONGEST_LATENCY_SECONDS = 0.25


@dataclass(frozen=True, eq=False)
class Piece:
    source: str
    start: float
    """In seconds since its take began."""
    poses: np.ndarray
    """(readings + 1, MuJoCo's positions), with the first at the start."""
    speeds: Vector
    """MuJoCo's, at the start."""
    commands: np.ndarray
    """The mean of each physics step, from the longest latency before the start."""
    times: Vector
    """Of the readings, in seconds since the start."""
    measured: np.ndarray
    """(readings, signals), with NaN for what is not compared."""


class Cutter:
    def __init__(self, plant: Plant, signals: Signals, takes: Sequence[Take], seconds: float) -> None:
        self._plant = plant
        self._signals = signals
        robot = plant.description.robot
        interval = max(float(np.median(np.diff(take.times))) for take in takes if len(take.times) > 1)
        seconds = max(seconds, _FEWEST_PERIODS * interval) + _SETTLING_SECONDS * bool(signals.tools)
        self.steps = math.ceil(seconds / plant.step_seconds - 0.01)
        self.seconds = self.steps * plant.step_seconds
        self.longest_latency = max(_LONGEST_LATENCY_SECONDS, 2 * robot.latency_ms[1] / 1000)
        self.lead_steps = math.ceil(self.longest_latency / plant.step_seconds) + 2
        self._ties = {joint: tied_to(plant.model, joint) for joint in (*plant.mixes, *signals.places)}

    def pieces(self, take: Take) -> list[Piece]:
        """None begins before the commands that may still be on their way are known."""
        if len(take.times) < 2:
            return []
        step = self._plant.step_seconds
        poses, speeds, is_guessed = self._states(take)
        areas = np.diff(take.command_times, append=take.times[-1] + 1)[:, None] * take.commands
        knots = np.append(take.command_times, take.times[-1] + 1)
        integrals = np.vstack((np.zeros(areas.shape[1]), areas.cumsum(0)))
        measured = take.readings[:, [signal.place for signal in self._signals.all]]
        pieces = []
        first = int(take.times.searchsorted(take.command_times[0] + self.lead_steps * step))
        while first < len(take.times) and take.times[first] + self.seconds <= take.times[-1] + 1e-6:
            start = take.times[first]
            last = max(first + 1, int(take.times.searchsorted(start + self.seconds + 1e-6)) - 1)
            rows = np.arange(last, first, -math.ceil((last - first) / self.seconds / _READINGS_A_SECOND))[
                ::-1
            ]
            times = take.times[rows] - start
            is_compared = (times <= self.seconds + 1e-6) & (times > _SETTLING_SECONDS * is_guessed)
            if np.isfinite(poses[first]).all() and np.isfinite(speeds[first]).all() and is_compared.any():
                rows = rows[is_compared]
                edges = start + step * np.arange(-self.lead_steps, self.steps + 1)
                commands = np.diff([np.interp(edges, knots, column) for column in integrals.T]).T / step
                since = float(start - take.times[0])
                pieces.append(
                    Piece(
                        take.source,
                        since,
                        poses[[first, *rows]],
                        speeds[first],
                        commands,
                        times[is_compared],
                        measured[rows],
                    )
                )
            first = last
        return pieces

    def _states(self, take: Take) -> tuple[np.ndarray, np.ndarray, bool]:
        """MuJoCo's positions and speeds at each reading, and whether any fitted joint's are a guess."""
        plant = self._plant
        model = plant.model
        poses = np.tile(plant.start_pose, (len(take.times), 1))
        speeds = np.zeros((len(take.times), model.nv))
        standing = take.commands[np.maximum(take.command_times.searchsorted(take.times) - 1, 0)]
        is_guessed = False
        for joint, ties in self._ties.items():
            position, speed = (
                _logged(take, place) for place in self._signals.places.get(joint, (None, None))
            )
            if position is None and plant.holds(joint):
                position = standing @ plant.mixes[joint][1]
                is_guessed |= joint in self._signals.joints
            if speed is None and position is not None:
                speed = np.gradient(position, take.times)
            for other, (factor, offset) in ties.items():
                if position is not None:
                    poses[:, model.jnt_qposadr[other]] = factor * position + offset
                if speed is not None:
                    speeds[:, model.jnt_dofadr[other]] = factor * speed
        return poses, speeds, is_guessed


def _logged(take: Take, place: int | None) -> Vector | None:
    return (
        take.readings[:, place] if place is not None and np.isfinite(take.readings[:, place]).any() else None
    )
