"""Pieces, replayed in MuJoCo on all cores."""

import math
import os
from collections.abc import Iterator, Sequence

import mujoco
import numpy as np
from mujoco import rollout

from rtcontrol.config.values import Vector
from rtcontrol.identification.pieces import Piece
from rtcontrol.identification.plant import Plant
from rtcontrol.identification.signals import Signals

_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS
_RUNAWAY = 1e6
_SMALL_ERROR = 1e-4
_MOST_VALUES = 1 << 24
"""Of the states that one call of MuJoCo returns."""


class Replay:
    def __init__(self, plant: Plant, signals: Signals, pieces: Sequence[Piece], lead_steps: int) -> None:
        self._plant = plant
        self._signals = signals
        self._lead_steps = lead_steps
        self.pieces = list(pieces)
        self.measured = np.concatenate([piece.measured for piece in pieces])
        """(the readings of all pieces, signals)."""
        self.owners = np.repeat(np.arange(len(pieces)), [len(piece.times) for piece in pieces])
        """The number of each reading's piece."""
        self._commands = np.array([piece.commands for piece in pieces])
        self._steps = self._commands.shape[1] - lead_steps
        self.seconds = len(pieces) * self._steps * plant.step_seconds
        at = np.concatenate([piece.times for piece in pieces]) / plant.step_seconds
        self._before = np.minimum(at.astype(int), self._steps - 1)
        self._share = (at - self._before)[:, None]
        self.starts = np.array([self._start_of(piece) for piece in pieces])
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._datas = [mujoco.MjData(plant.model) for _ in range(min(cores, len(pieces)))]

        model = plant.model
        self._places = []
        self._columns = []
        """Where each of those readings is in a state, which holds the time, the positions and then the speeds."""
        for joint, places in signals.places.items():
            columns = 1 + model.jnt_qposadr[joint], 1 + model.nq + model.jnt_dofadr[joint]
            for place, column in zip(places, columns, strict=True):
                if place is not None:
                    self._places.append(place)
                    self._columns.append(column)

    def simulate(self, latency: float) -> np.ndarray:
        """As `measured`, from the plant as it now is. A latency between two steps mixes their commands."""
        late, share = divmod(latency / self._plant.step_seconds, 1)
        first = self._lead_steps - int(late)
        commands = (1 - share) * self._commands[:, first : first + self._steps]
        commands += share * self._commands[:, first - 1 : first - 1 + self._steps]
        batches = math.ceil(self.starts.size * self._steps / _MOST_VALUES)
        parts = []
        for batch in np.array_split(np.arange(len(self.pieces)), min(batches, len(self.pieces))):
            starts = self.starts[batch]
            states, _ = rollout.rollout(
                self._plant.model, self._datas, starts, self._plant.controls(commands[batch])
            )
            parts.append(np.concatenate((starts[:, None, self._columns], states[..., self._columns]), axis=1))
        states = np.concatenate(parts)
        before = states[self.owners, self._before]
        joints = before + self._share * (states[self.owners, self._before + 1] - before)
        return self._as_signals(np.clip(np.nan_to_num(joints, nan=_RUNAWAY), -_RUNAWAY, _RUNAWAY))

    def at_rest(self) -> np.ndarray:
        """As `measured`, for a robot that would stay where each piece begins."""
        states = self.starts.copy()
        states[:, 1 + self._plant.model.nq :] = 0.0
        return self._as_signals(states[:, self._columns][self.owners])

    def doubtful_starts(self, errors: Vector) -> Iterator[tuple[int, float]]:
        """For joints that no servo holds: each place in `starts`, and how wrong it is, given the signals' errors."""
        plant = self._plant
        by_place = {
            signal.place: error for signal, error in zip(self._signals.all, errors.tolist(), strict=True)
        }
        interval = float(self.pieces[0].times[0])
        for joint in self._signals.joints:
            position, speed = self._signals.places[joint]
            if not plant.holds(joint) and position in by_place:
                yield 1 + plant.model.jnt_qposadr[joint], by_place[position]
                size = by_place[speed] if speed in by_place else by_place[position] / interval
                yield 1 + plant.model.nq + plant.model.jnt_dofadr[joint], size

    def magnification(self) -> float:
        """How many times larger an error in the starting positions gets, in all but the worst pieces."""
        model = self._plant.model
        places = 1 + model.jnt_qposadr[self._signals.joints]
        own = self.starts.copy()
        plain = self.simulate(0.0)
        self.starts[:, places] += _SMALL_ERROR
        changes = np.abs(self.simulate(0.0) - plain)[:, [not signal.is_speed for signal in self._signals.all]]
        self.starts = own
        largest = np.zeros(len(self.pieces))
        np.maximum.at(largest, self.owners, changes.max(1, initial=0))
        return float(np.quantile(largest, 0.9)) / _SMALL_ERROR

    def _as_signals(self, joints: np.ndarray) -> np.ndarray:
        readings = np.zeros((len(joints), len(self._plant.description.layout.labels)))
        readings[:, self._places] = joints
        for tool in self._signals.tools:
            for row in readings:
                tool.fill(row)
        return readings[:, [signal.place for signal in self._signals.all]]

    def _start_of(self, piece: Piece) -> np.ndarray:
        model = self._plant.model
        data = self._plant.data
        mujoco.mj_resetData(model, data)
        data.qpos[:] = piece.poses[0]
        data.qvel[:] = piece.speeds
        controls = self._plant.controls(piece.commands[self._lead_steps - 1])
        has_state = model.actuator_actadr >= 0
        data.act[model.actuator_actadr[has_state]] = controls[has_state]  # a filter that has caught up
        state = np.empty(mujoco.mj_stateSize(model, _STATE))
        mujoco.mj_getState(model, data, state, _STATE)
        return state
