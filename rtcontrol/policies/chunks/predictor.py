"""Asking for a chunk at one tick, and getting it at a later one."""

import math

from rtcontrol.config.description import Description
from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.errors import UserError
from rtcontrol.policies.chunks.policy import Chunk, ChunkedPolicy


def hold_seconds(robot: Robot) -> float:
    """How long an answer may be overdue."""
    stated = robot.policy.hold_seconds
    return robot.stale_after() if stated is None else stated


class Predictor:
    """It works on one observation at a time."""

    length: int
    """The ticks in the policy's newest chunk."""

    def reset(self) -> None:
        """An episode begins. No answer to an earlier observation is ever given out."""
        raise NotImplementedError

    def is_busy(self) -> bool:
        raise NotImplementedError

    def ask(self, now: float, observation: Vector32, image: Pixels | None) -> None:
        """Only while it is not busy. Raises Fault."""
        raise NotImplementedError

    def take(self, now: float) -> Chunk | None:
        """The answer to the last `ask`, once, if it has come. Raises Fault if it never will."""
        raise NotImplementedError

    def problem(self, now: float) -> str | None:
        """Why it would be of no use to ask."""
        return None


class StatedLatency(Predictor):
    """For lockstep, where time stands still during a call. Each answer is kept back for `policy.latency_ms`."""

    def __init__(self, policy: ChunkedPolicy, description: Description) -> None:
        robot = description.robot
        ticks = math.ceil(robot.policy.latency_ms / 1000 * robot.rate_hz - 1e-9)
        if ticks >= policy.length:
            raise UserError(
                f"policy.latency_ms: a chunk of {policy.name} lasts {policy.length * robot.period * 1000:g} ms, "
                f"so all of it is past after {robot.policy.latency_ms:g} ms. State less, or use longer chunks"
            )
        self.length = policy.length
        self._policy = policy
        self._seconds = (ticks - 0.5) * robot.period  # between two ticks, so that rounding cannot matter
        self._answer: Chunk | None = None
        self._due = 0.0

    def reset(self) -> None:
        self._answer = None
        self._policy.reset()

    def is_busy(self) -> bool:
        return self._answer is not None

    def ask(self, now: float, observation: Vector32, image: Pixels | None) -> None:
        self._answer = self._policy.predict(observation, image)
        self.length = len(self._answer)
        self._due = now + self._seconds

    def take(self, now: float) -> Chunk | None:
        if now < self._due:
            return None
        answer = self._answer
        self._answer = None
        return answer
