"""Whole readings from JointState messages that are shuffled, padded, or split between publishers."""

import math
from typing import Any

_MOST_ORDERS = 64


class JointGatherer:
    def __init__(self, joints: list[str], period: float) -> None:
        self._joints = joints
        self._same_round = 0.75 * period
        self._orders: dict[tuple[str, ...], tuple[list[tuple[int, int]], int]] = {}
        self._everyone = self._waiting = (1 << len(joints)) - 1  # sets of joints are bit masks
        self._heard_at: dict[int, float] = {}
        self._last_part = -math.inf
        self.values = [math.nan] * (3 * len(joints))
        """Positions, then velocities, then efforts."""

    def take(self, message: Any, now: float) -> bool:
        """Whether every joint has now been heard since the last whole reading."""
        names = tuple(message.name)
        moves, heard = self._orders.get(names) or self._learn(names)
        if not heard:
            return False
        values = self.values
        start = 0
        for field in (message.position, message.velocity, message.effort):
            if len(field) != len(names):  # absent, or of no sure order
                field = [math.nan] * len(names)
            for row, column in moves:
                values[start + column] = field[row]
            start += len(self._joints)
        if now - self._last_part > self._same_round:  # or a round begun halfway would stay out of step
            self._waiting = self._everyone
        self._last_part = self._heard_at[heard] = now
        self._waiting &= ~heard
        if self._waiting:
            return False
        self._waiting = self._everyone
        return True

    def heard_at(self) -> dict[str, float]:
        return {
            joint: max((at for heard, at in self._heard_at.items() if heard >> column & 1), default=-math.inf)
            for column, joint in enumerate(self._joints)
        }

    def _learn(self, names: tuple[str, ...]) -> tuple[list[tuple[int, int]], int]:
        """Where each of our joints is in a message with these names, and which of them it has."""
        if len(self._orders) >= _MOST_ORDERS:
            self._orders.clear()
            self._heard_at.clear()
        moves = [(row, self._joints.index(name)) for row, name in enumerate(names) if name in self._joints]
        self._orders[names] = moves, sum({1 << column for _, column in moves})
        return self._orders[names]
