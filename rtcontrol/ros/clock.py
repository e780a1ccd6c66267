"""The control loop's time: the computer's or, with `use_sim_time`, another simulator's."""

import time
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock as ClockMessage

from rtcontrol.launcher.graph import CLOCK_TOPIC, NodeConfig

_STANDSTILL_SECONDS = 1.0
_SHORTEST_NAP_SECONDS = 0.001


class Clock:
    def now(self, wall: float) -> float:
        """Seconds that never go back. `wall` is time.monotonic()."""
        return wall

    def wall_seconds_until(self, moment: float) -> float:
        return moment - time.monotonic()

    def stamp_ns(self) -> int:
        return time.time_ns()

    def witness(self, message: Any) -> None:
        """The sensor that drives the tick has sent this."""

    def problem(self, wall: float) -> str | None:
        return None


class SimClock(Clock):
    """It reads /clock when asked for the time. To wake for each message of a 1 kHz clock costs a third of a core."""

    def __init__(self, node: Any, topic: str, period: float) -> None:
        qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._handle = node.create_subscription(ClockMessage, topic, lambda message: None, qos).handle
        self._topic = topic
        self._period_ns = round(period * 1e9)
        self._patience = max(_STANDSTILL_SECONDS, 3 * period)
        self._told_ns: int | None = None
        self._newest_ns = 0
        self._asked_at = time.monotonic()
        self._now = time.monotonic()
        self._moved_at = -float("inf")

    def now(self, wall: float) -> float:
        self._read()
        if self.problem(wall):  # so that arming is tried again, and the stop repeated
            self._now += max(0.0, wall - self._asked_at)
        self._asked_at = wall
        return self._now

    def wall_seconds_until(self, moment: float) -> float:
        """A guess, as a simulator may run at any speed. Half of it errs on the early side."""
        return max((moment - self._now) / 2, _SHORTEST_NAP_SECONDS)

    def stamp_ns(self) -> int:
        self._read()
        return self._newest_ns

    def witness(self, message: Any) -> None:
        """A reading may overtake the clock's message of the same step."""
        stamp = getattr(getattr(message, "header", None), "stamp", None)
        if stamp and self._told_ns is not None and 0 < _ns(stamp) - self._told_ns <= 1.5 * self._period_ns:
            self._advance(_ns(stamp))

    def problem(self, wall: float) -> str | None:
        if wall - self._moved_at <= self._patience:
            return None
        return f"use_sim_time is on, and {self._topic} {'is silent' if self._told_ns is None else 'stands still'}"

    def _read(self) -> None:
        if taken := self._handle.take_message(ClockMessage, False):
            told = _ns(taken[0].clock)
            if self._told_ns is None or told < self._told_ns:  # the simulator has started, or started again
                self._newest_ns = told
            self._told_ns = told
            self._advance(told)

    def _advance(self, ns: int) -> None:
        if ns > self._newest_ns:
            self._now += (ns - self._newest_ns) / 1e9
            self._newest_ns = ns
            self._moved_at = time.monotonic()


def clock_for(node: Any, config: NodeConfig, period: float) -> Clock:
    """A run's own simulator keeps the computer's time."""
    follows = config.robot.get("use_sim_time") and not config.simulated
    return SimClock(node, config.resolve(CLOCK_TOPIC), period) if follows else Clock()


def _ns(stamp: Any) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)
