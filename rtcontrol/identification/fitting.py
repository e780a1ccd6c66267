"""Least squares on a replay, and how well it has determined each value.

x is each value's distance from its nominal one, in widths. The first is the latency.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from statistics import fmean

import numpy as np
from mujoco import minimize

from rtcontrol.config.values import Vector
from rtcontrol.identification.parameters import Parameter
from rtcontrol.identification.plant import Kind, Plant
from rtcontrol.identification.replay import Replay
from rtcontrol.identification.signals import Signals
from rtcontrol.identification.weighting import Weighting

_NUDGE = 0.05
"""Of finite differences. It is wide enough to see past the kinks of friction and limits."""
_PRIOR_WIDTHS: dict[Kind | None, float] = {Kind.MASS: 1.0, Kind.OFFSET: 1.0, Kind.STRENGTH: 1.5}
_LOOSE_PRIOR_WIDTHS = 5.0
"""For the rest, which scenes often just leave out."""
_VAGUE_WIDTHS = 10.0
_UNDETERMINED_WIDTHS = 0.5
_SCAN_SECONDS = 0.01
_SMALLEST_STEP = 1e-3
_MOTOR_SCALE_STEP = 1.15
_WORTH_A_LEAP = 0.99
"""Of the cost. A smaller gain may be the roughness itself."""


class Fitter:
    def __init__(
        self,
        plant: Plant,
        signals: Signals,
        parameters: Sequence[Parameter],
        on_iteration: Callable[[float], None],
    ) -> None:
        """`on_iteration` is told of each share of an iteration that is done."""
        self._plant = plant
        self._signals = signals
        self._parameters = parameters
        self._on_iteration = on_iteration
        self._nominal, self.widths, low, high = np.array([one[2:6] for one in parameters]).T
        self._low = (low - self._nominal) / self.widths
        self._high = (high - self._nominal) / self.widths
        self._branches = np.array([signal.branch for signal in signals.all])
        self._prior = np.array([_PRIOR_WIDTHS.get(one.kind, _LOOSE_PRIOR_WIDTHS) for one in parameters])
        self.x = np.zeros(len(parameters))
        self.is_free = np.array([one.is_excited for one in parameters])
        self._information = np.zeros((len(parameters), len(parameters)))

    def values(self, x: Vector) -> Vector:
        return self._nominal + self.widths * x

    def by_joint(self, x: Vector) -> dict[int, dict[Kind, float]]:
        values: dict[int, dict[Kind, float]] = defaultdict(dict)
        for parameter, value in zip(self._parameters, self.values(x).tolist(), strict=True):
            if parameter.kind:
                values[parameter.joint][parameter.kind] = max(value, parameter.low)
        return values

    def simulate(self, replay: Replay, x: Vector) -> np.ndarray:
        self._plant.change(self.by_joint(x))
        return replay.simulate(max(0.0, self.values(x)[0]))

    def take(self, replay: Replay) -> None:
        """Fit to these pieces from now on, and weigh their errors as they now are."""
        self._replay = replay
        self._weighting = Weighting(self._signals, replay, lambda: self.simulate(replay, self.x))

    def errors(self, x: Vector) -> np.ndarray:
        return self._weighting(self.simulate(self._replay, x))

    def scan_latency(self) -> None:
        """Fast motions have a false minimum at each further cycle, so a descent must start near the true one."""
        stride = max(_SCAN_SECONDS, self._plant.step_seconds) / self.widths[0]
        latencies = np.arange(self._low[0], self._high[0], stride)
        costs = []
        for latency in latencies:
            costs.append(np.sum(self.errors(np.r_[latency, self.x[1:]]) ** 2))
            self._on_iteration(1 / len(latencies))
        self.x[0] = latencies[np.argmin(costs)]

    def fix_latency(self, seconds: float) -> None:
        self.x[0] = (seconds - self._nominal[0]) / self.widths[0]
        self.is_free[0] = False

    def try_whole_steps(self, iterations: int) -> None:
        """A saturated motor puts a kink in the cost at each physics step of latency, where a descent may stick."""
        step = self._plant.step_seconds / self.widths[0]
        best = self.x, self._information.copy(), self._cost(self.x)
        nearest = self._low[0] + round((self.x[0] - self._low[0]) / step) * step
        for direction in -step, step:
            latency = nearest + direction
            while self._low[0] - 1e-9 <= latency <= self._high[0]:
                valley = self._covariance(self.is_free, _PRIOR_WIDTHS[Kind.MASS])[0]
                self.x = best[0].copy()
                self.x[self.is_free] += valley / valley[0] * (latency - self.x[0])
                self.is_free[0] = False
                self.descend(iterations, shows_progress=False)
                self.is_free[0] = True
                if (cost := self._cost(self.x)) >= best[2]:
                    break
                best = self.x, self._information.copy(), cost
                latency += direction
            self._on_iteration(iterations)
            self.x, information, _ = best
            self._information = information.copy()

    def try_motor_scales(self) -> None:
        """A joint moves much the same if its motor, armature and friction all change by one factor.

        A motor that saturates makes the slopes too rough for a descent to follow that valley.
        """
        cost = self._cost(self.x)
        for is_scaled in self._with_each_motor():
            for factor in 1 / _MOTOR_SCALE_STEP, _MOTOR_SCALE_STEP:
                while True:
                    x = np.clip(self._scaled(is_scaled, factor), self._low, self._high)
                    if (lower := self._cost(x)) > _WORTH_A_LEAP * cost:
                        break
                    self.x = x
                    cost = lower

    def _with_each_motor(self) -> Iterator[np.ndarray]:
        """For each motor whose strength is free, the values that would change along with it."""
        kinds = np.array([one.kind for one in self._parameters])
        joints = np.array([one.joint for one in self._parameters])
        for joint in joints[self.is_free & (kinds == Kind.STRENGTH)]:
            yield self.is_free & (joints == joint) & (kinds != Kind.OFFSET) & (kinds != Kind.MASS)

    def _scaled(self, is_scaled: np.ndarray, factor: float) -> Vector:
        return np.where(is_scaled, (self.values(self.x) * factor - self._nominal) / self.widths, self.x)

    def _cost(self, x: Vector) -> float:
        return float(np.sum(self.errors(x) ** 2) + np.sum((x / self._prior) ** 2))

    def descend(self, iterations: int, shows_progress: bool = True) -> None:
        free = np.flatnonzero(self.is_free)
        if not len(free):
            return
        probed = np.union1d(free, [0])  # so that the information stays whole while the latency is held
        on_iteration = self._on_iteration if shows_progress else lambda share: None
        prior = self._prior[free]
        done = 0

        def whole(part: np.ndarray) -> Vector:
            x = self.x.copy()
            x[free] = part.ravel()
            return x

        def residual(part: np.ndarray) -> np.ndarray:
            errors = self.errors(whole(part))
            return np.concatenate((errors.ravel(), part.ravel() / prior))[:, None]

        def jacobian(part: np.ndarray, residuals: np.ndarray) -> np.ndarray:
            nonlocal done
            done += 1
            errors = residuals[: -len(free)].reshape(self._replay.measured.shape)
            slopes = self._slopes(whole(part), errors, free, on_iteration)
            self._information[np.ix_(probed, probed)] = slopes[:, probed].T @ slopes[:, probed]
            return np.vstack((slopes[:, free], np.diag(1 / prior)))

        found, _ = minimize.least_squares(
            self.x[free],
            residual,
            (self._low[free], self._high[free]),
            jacobian,
            mu_min=1.0,
            mu_factor=10.0,
            xtol=_SMALLEST_STEP,
            max_iter=iterations,
            verbose=minimize.Verbosity.SILENT,
        )
        self.x = whole(found)
        on_iteration(iterations - done)

    def _slopes(
        self, x: Vector, errors: np.ndarray, free: np.ndarray, on_iteration: Callable[[float], None]
    ) -> np.ndarray:
        """One replay nudges a value in each branch, so four legs cost no more than one."""
        by_branch: dict[int, list[int]] = defaultdict(list)
        for number in free[free > 0].tolist():
            by_branch[self._plant.branch(self._parameters[number].joint)].append(number)
        groups = [[one for one in group if one] for group in zip_longest(*by_branch.values())]
        groups.append([0])
        slopes = np.zeros((*errors.shape, len(x)))
        for group in groups:
            nudged = x.copy()
            nudged[group] += _NUDGE
            change = (self.errors(nudged) - errors) / _NUDGE
            for number in group:
                is_felt = (
                    self._branches == self._plant.branch(self._parameters[number].joint) if number else True
                )
                slopes[..., number] = change * is_felt
            on_iteration(1 / len(groups))
        return slopes.reshape(-1, len(x))

    def fix_scales(self) -> None:
        """A limb moves the same if its masses, friction and motors are all doubled. So one motor sets its scale."""
        kinds = np.array([one.kind for one in self._parameters])
        branches = np.array([self._plant.branch(one.joint) if one.kind else -1 for one in self._parameters])
        for branch in np.unique(branches):
            is_scaled = self.is_free & (branches == branch) & (kinds != Kind.OFFSET)
            motors = np.flatnonzero(is_scaled & (kinds == Kind.STRENGTH))
            if len(motors):
                motor = motors[np.abs(self.x[motors]).argmin()]
                self.x = self._scaled(is_scaled, self._nominal[motor] / self.values(self.x)[motor])
                self.x[motor] = 0.0
                self.is_free[motor] = False

    def fix_undetermined(self) -> None:
        """Put back, one by one, the values that the log says least of.

        Where only a sum is known, as of a mass and its armature, the other value then is determined.
        """
        while self.is_free.any():
            covariance = self._covariance(self.is_free)
            deviations = np.sqrt(np.diag(covariance))
            x = self.x[self.is_free]
            doubts = np.where(np.abs(x) < 3 * deviations, deviations, 0)
            worst = int(doubts.argmax())
            if doubts[worst] < _UNDETERMINED_WIDTHS:
                return
            self.x[self.is_free] = x - covariance[worst] / covariance[worst, worst] * x[worst]
            number = np.flatnonzero(self.is_free)[worst]
            self.x[number] = 0.0
            self.is_free[number] = False

    def deviations(self) -> Vector:
        """In the values' own units. One that is fixed has the freedom that it would have alone, up to its width."""
        deviations = 1 / np.sqrt(np.diag(self._information) + 1)
        deviations[self.is_free] = np.sqrt(np.diag(self._covariance(self.is_free)))
        return deviations * self.widths

    def tried_deviations(self) -> Vector:
        """Rough slopes make a motor's scale seem better known than it is. The cost to either side checks that."""
        deviations = self.deviations()
        cost = self._cost(self.x)
        for is_scaled in self._with_each_motor():
            sides = [self._scaled(is_scaled, factor) for factor in (1 / _MOTOR_SCALE_STEP, _MOTOR_SCALE_STEP)]
            rise = max(1.0, fmean(map(self._cost, sides)) - cost)  # the cost rises by 1 at one deviation
            least = self.values(self.x) * math.log(_MOTOR_SCALE_STEP) / math.sqrt(rise)
            deviations[is_scaled] = np.maximum(deviations, least)[is_scaled]
        return deviations

    def _covariance(self, among: np.ndarray, prior: float = _VAGUE_WIDTHS) -> np.ndarray:
        return np.linalg.inv(self._information[np.ix_(among, among)] + np.eye(among.sum()) / prior**2)
