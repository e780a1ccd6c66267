"""The policy while it trains: a graph whose weights and noise are inputs, so a swap only rebinds arrays."""

import math
from typing import Any

import numpy as np

from rtcontrol.control.onnx_session import CPU, open_session
from rtcontrol.robot.description import Description
from rtcontrol.robot.policy_update import ACTION, NOISE, OBSERVATION, PolicyUpdate
from rtcontrol.robot.spaces import Spaces
from rtcontrol.robot.values import Vector32


class TrainingGraph:
    def __init__(self, graph: bytes, spaces: Spaces, provider: str = CPU) -> None:
        self._session = open_session(graph, provider)
        self.shapes = {port.name: tuple(port.shape) for port in self._session.get_inputs()}
        """Each input's shape."""
        self._observation = np.zeros((1, spaces.observation_size), np.float32)
        self._action = np.zeros((1, spaces.action_size), np.float32)
        self.noise = np.zeros(self.shapes[NOISE], np.float32)
        self._binding = self._session.io_binding()
        self._inputs = {OBSERVATION: self._observation, NOISE: self.noise}
        self._bind(self._inputs)
        self._copies_inputs = provider != CPU  # an accelerator takes its copy when an array is bound
        self._binding.bind_output(ACTION, "cpu", 0, np.float32, self._action.shape, self._action.ctypes.data)

    def use(self, weights: dict[str, Vector32]) -> None:
        self._bind(weights)
        self._weights = weights  # ONNX Runtime only points at them

    def run(self, observation: Vector32) -> Vector32:
        self._observation[0] = observation
        if self._copies_inputs:
            self._bind(self._inputs)
        self._session.run_with_iobinding(self._binding)
        return self._action[0].copy()

    def _bind(self, arrays: dict[str, Any]) -> None:
        for name, array in arrays.items():
            self._binding.bind_cpu_input(name, array)


class TrainingPolicy:
    def __init__(self, description: Description, seed: int) -> None:
        self._spaces, self._provider = description.spaces, description.robot.realtime.provider
        self._random = np.random.default_rng(seed)
        self._max_age = description.robot.safety.max_weights_age_seconds or math.inf
        self._graph: TrainingGraph | None = None
        self._graph_bytes = b""
        self._random_hold_steps = self._steps_left = 0
        self._held = np.zeros(self._spaces.action_size, np.float32)
        self.version = 0
        self.updated_at = -math.inf

    def apply(self, update: PolicyUpdate, now: float) -> None:
        """Take an update that has been checked."""
        if update.graph is not None and update.graph != self._graph_bytes:
            self._graph = TrainingGraph(update.graph, self._spaces, self._provider)
            self._graph_bytes = update.graph
        assert self._graph is not None
        self._graph.use(update.weights)
        self.version, self._random_hold_steps, self.updated_at = update.version, update.random_hold_steps, now

    def obstacle(self, now: float) -> str | None:
        if self._graph is None:
            return "there is no policy yet: waiting for the learner to send one"
        if now - self.updated_at > self._max_age:
            return f"the weights are older than {self._max_age:g} s: waiting for the learner"
        return None

    def reset(self) -> None:
        self._steps_left = 0

    def act(self, observation: Vector32) -> Vector32:
        if self._random_hold_steps:
            if self._steps_left <= 0:
                self._held = self._random.uniform(-1, 1, self._spaces.action_size).astype(np.float32)
                self._steps_left = self._random_hold_steps
            self._steps_left -= 1
            return self._held
        assert self._graph is not None
        self._random.standard_normal(dtype=np.float32, out=self._graph.noise)
        return self._graph.run(observation)
