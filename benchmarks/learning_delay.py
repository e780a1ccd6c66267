"""Delay and latency for the peer's environments, as our loop and simulator apply them."""

import math
from collections import deque
from typing import Any

import gymnasium
import numpy as np


class Delayed(gymnasium.Wrapper):
    """Actions are in [-1, 1], and the observation ends with those that can be in flight, newest first."""

    def __init__(self, env: gymnasium.Env, delay: int, latency_ms: float) -> None:
        super().__init__(gymnasium.wrappers.RescaleAction(env, np.float32(-1), np.float32(1)))
        self._delay, self._most_periods = delay, latency_ms / 1000 / env.unwrapped.dt
        self._length = delay + math.ceil(self._most_periods - 1e-9)
        size = env.observation_space.shape[0] + self._length * env.action_space.shape[0]
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None:
            self._random = np.random.default_rng([seed, 1])
        observation, info = self.env.reset(seed=seed, options=options)
        self._applied = np.zeros(self.action_space.shape, np.float32)
        self._queue = deque([self._applied] * self._length, maxlen=self._length)
        self._in_flight: list[tuple[float, np.ndarray]] = []
        self._time = 0
        return np.concatenate((observation, *self._queue), dtype=np.float32), info

    def step(self, action: np.ndarray) -> tuple[Any, ...]:
        arrival = self._time + self._random.uniform(0, self._most_periods)
        self._in_flight.append((arrival, self._queue[self._delay - 1]))
        self._queue.appendleft(np.array(action))
        self._time += 1
        if arrived := [place for place, (at, _) in enumerate(self._in_flight) if at < self._time - 1e-6]:
            self._applied = self._in_flight[arrived[-1]][1]
            del self._in_flight[: arrived[-1] + 1]
        observation, *rest = self.env.step(self._applied)
        return np.concatenate((observation, *self._queue), dtype=np.float32), *rest
