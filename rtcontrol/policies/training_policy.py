"""The policy while it trains: a graph whose weights and noise are inputs, so a swap only rebinds arrays."""

import math

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.spaces import Spaces
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.onnx_session import CPU, Arrays, BoundCall, open_session
from rtcontrol.policies.runtime import amend_past
from rtcontrol.policies.update import (
    ACTION,
    EXTRAS,
    IMAGE,
    NEXT_PAST,
    NOISE,
    OBSERVATION,
    PAST,
    PolicyUpdate,
)


class TrainingGraph:
    def __init__(self, graph: bytes, spaces: Spaces, provider: str = CPU) -> None:
        session = open_session(graph, provider)
        shapes = {port.name: tuple(port.shape) for port in session.get_inputs()}
        inputs: Arrays = {OBSERVATION: np.zeros((1, spaces.observation_size), np.float32)}
        inputs |= {name: np.zeros(shapes[name], np.float32) for name in (NOISE, PAST) if name in shapes}
        if spaces.image_shape:
            inputs[IMAGE] = np.zeros((1, *spaces.image_shape), np.uint8)
        outputs = {ACTION: np.zeros((1, spaces.action_size), np.float32)}
        if EXTRAS in (port.name for port in session.get_outputs()):
            outputs[EXTRAS] = np.zeros((1, spaces.action_size + 1), np.float32)
        if PAST in inputs:
            outputs[NEXT_PAST] = np.zeros_like(inputs[PAST])
        self.weight_shapes = {name: shape for name, shape in shapes.items() if name not in inputs}
        self.noise = inputs[NOISE]
        self.extras = outputs.get(EXTRAS)
        self.call = BoundCall(session, inputs, outputs)
        self._observation = inputs[OBSERVATION][0]
        self._action = outputs[ACTION][0]
        self._image = inputs.get(IMAGE)
        self.past = inputs.get(PAST)
        self._next_past = outputs.get(NEXT_PAST)

    def use(self, weights: dict[str, Vector32]) -> None:
        self.call.bind(weights)

    def forget(self) -> None:
        if self.past is not None:
            self.past.fill(0)

    def run(self, observation: Vector32, image: Pixels | None = None) -> Vector32:
        if self._image is not None and image is not None:
            self._image[0] = image
        self._observation[:] = observation
        self.call.run()
        if self.past is not None:
            self.past[...] = self._next_past
        return self._action.copy()


class TrainingPolicy:
    def __init__(self, description: Description, seed: int) -> None:
        self._spaces = description.spaces
        self._provider = description.robot.realtime.provider
        self._random = np.random.default_rng(seed)
        self._max_age = description.robot.safety.max_weights_age_seconds or math.inf
        self._graph: TrainingGraph | None = None
        self._graph_bytes = b""
        self._random_hold_steps = self._steps_left = 0
        self._held = np.zeros(self._spaces.action_size, np.float32)
        self._correlation = 0.0
        self._last_noise: Vector32 | None = None
        self.version = 0
        self.extras: Vector32 | None = None
        self.updated_at = -math.inf

    def apply(self, update: PolicyUpdate, now: float) -> None:
        """Take an update that has been checked."""
        if update.graph is not None and update.graph != self._graph_bytes:
            self._graph = TrainingGraph(update.graph, self._spaces, self._provider)
            self._graph_bytes = update.graph
        assert self._graph is not None
        self._graph.use(update.weights)
        self.version = update.version
        self._random_hold_steps = update.random_hold_steps
        self.updated_at = now
        self._correlation = update.noise_correlation

    def why_not_ready(self, now: float) -> str | None:
        if self._graph is None:
            return "there is no policy yet: waiting for the learner to send one"
        if now - self.updated_at > self._max_age:
            return f"the weights are older than {self._max_age:g} s: waiting for the learner"
        return None

    def reset(self) -> None:
        self._steps_left = 0
        self._last_noise = None
        if self._graph:
            self._graph.forget()

    def amend(self, action: Vector32) -> None:
        if self._graph and self._graph.past is not None and not self._random_hold_steps:
            amend_past(self._graph.past, action)

    def warm(self) -> None:
        if self._graph:
            self._graph.call.run()

    def act(self, observation: Vector32, image: Pixels | None = None) -> Vector32:
        if self._random_hold_steps:
            if self._steps_left <= 0:
                self._held = self._random_action()
                self.extras = None
                self._steps_left = self._random_hold_steps
            self._steps_left -= 1
            return self._held
        assert self._graph is not None
        self._random.standard_normal(dtype=np.float32, out=self._graph.noise)
        if self._correlation:
            self._correlate(self._graph.noise[0, : self._spaces.continuous_size])
        action = self._graph.run(observation, image)
        extras = self._graph.extras
        self.extras = None if extras is None else extras[0].copy()
        return action

    def _correlate(self, noise: Vector32) -> None:
        """In place. Each draw stays standard normal, so a single action is distributed as the learner assumes."""
        if self._last_noise is not None:
            noise *= math.sqrt(1 - self._correlation**2)
            noise += self._correlation * self._last_noise
        self._last_noise = noise.copy()

    def _random_action(self) -> Vector32:
        groups = [np.arange(count) == self._random.integers(count) for count in self._spaces.choices]
        continuous = self._random.uniform(-1, 1, self._spaces.continuous_size)
        return np.concatenate((continuous, *groups), dtype=np.float32)
