"""The state x: stacked observation terms, then past actions (newest first), then the last command."""

import re
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.spaces import ActionCopy
from rtcontrol.config.values import MAX_VECTOR_SIZE, Vector, Vector32
from rtcontrol.sensing.images import is_image_term
from rtcontrol.sensing.readings import ReadingLayout
from rtcontrol.sensing.terms import PREVIOUS_ACTION, CompiledTerm, compile_term

_ZERO = {"from": "constant", "value": [0]}


class ObservationLayout:
    def __init__(self, robot: Robot, layout: ReadingLayout, actions: ActionMap) -> None:
        self.terms: list[CompiledTerm] = []
        for number, term in enumerate(robot.observation):
            if is_image_term(robot, term):
                continue
            try:
                self.terms.append(compile_term(robot, term, layout, actions))
            except ValueError as error:
                raise ValueError(f"observation.{number}: {error}") from None
        if not self.terms:  # an array of no values has no place in a message or a graph
            self.terms.append(compile_term(robot, Term.model_validate(_ZERO), layout, actions))
        edges = [0, *accumulate(len(term.scale) for term in self.terms)]
        self.places = [slice(start, stop) for start, stop in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
        self.frame_size = edges[-1]
        self.history = robot.history
        self.stacked_size = self.frame_size * self.history.length
        self.past_actions = robot.past_actions
        self.reads_last_command = robot.reads_last_command
        memory = [("past_actions", actions.size * self.past_actions)]
        memory += [("last_command", actions.command_size * self.reads_last_command)]
        self.size = self.stacked_size + sum(size for _, size in memory)
        if self.size > MAX_VECTOR_SIZE:
            raise ValueError(
                f"the observation has {self.size:,} values, and the limit is {MAX_VECTOR_SIZE:,}"
            )

        self.offset = np.concatenate([term.offset for term in self.terms])
        self.scale = np.concatenate([term.scale for term in self.terms])
        clips = np.concatenate([np.full(len(term.scale), term.clip or np.inf) for term in self.terms])
        self.clip = clips if np.isfinite(clips).any() else None

        # For each place in x, its place in the frames, which are kept newest first.
        frames = np.arange(self.stacked_size).reshape(self.history.length, -1)
        if self.history.order == "oldest_first":
            frames = frames[::-1]
        by_term = self.history.stack == "term" or self.history.length == 1
        groups = self.places if by_term else [slice(None)]
        self.stacking = np.concatenate([frames[:, group].ravel() for group in groups])

        named = [(term.name, len(term.scale) * self.history.length) for term in self.terms]
        parts = named if by_term else [("frames", self.stacked_size)]
        self.parts = _field_names([(name, size) for name, size in parts + memory if size])
        """The named arrays that x is made of."""

        copies = [
            ActionCopy(self.stacked_size + age * actions.size, (1.0,) * actions.size, age=age)
            for age in range(self.past_actions)
        ]
        for compiled, place in zip(self.terms, self.places, strict=True):
            for age in range(self.history.length if compiled.name == PREVIOUS_ACTION else 0):
                start = int(np.flatnonzero(self.stacking == place.start + age * self.frame_size)[0])
                copies.append(ActionCopy(start, tuple(compiled.scale.tolist()), compiled.clip, age))
        self.action_copies = tuple(copies)


def _field_names(parts: list[tuple[str, int]]) -> dict[str, int]:
    """Distinct names that a ROS message may have as fields."""
    fields: dict[str, int] = {}
    for name, size in parts:
        field = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "_", name.lower()))[-60:].strip("_")
        while field in fields:
            field += f"_{len(fields)}"
        fields[field] = size
    return fields


class Observer:
    """Builds x for the successive ticks of one episode."""

    def __init__(self, layout: ObservationLayout) -> None:
        self._layout = layout
        self._sources = [term.source for term in layout.terms]
        self._offset = layout.offset if layout.offset.any() else None
        self._scale = layout.scale if (layout.scale != 1).any() else None
        self._has_history = layout.history.length > 1
        self._frames: Vector | None = None

    def observe(
        self, readings: Vector, previous_action: Vector32, ticks: int, memory: Sequence[Vector | Vector32]
    ) -> Vector32:
        """`memory` is what follows the terms in x."""
        known = readings.tolist()
        values: list[float] = []
        for source in self._sources:
            values += source(known, previous_action, ticks)
        frame = np.array(values, np.float64)
        if self._offset is not None:
            frame -= self._offset
        if self._scale is not None:
            frame *= self._scale
        clip = self._layout.clip
        if clip is not None:
            np.minimum(np.maximum(frame, -clip, out=frame), clip, out=frame)
        if self._has_history:
            frame = self._stack(frame)
        return np.concatenate((frame, *memory), dtype=np.float32) if memory else frame.astype(np.float32)

    def _stack(self, frame: Vector) -> Vector:
        history = self._layout.history
        if self._frames is None:
            self._frames = np.tile(frame * (history.start == "repeat"), history.length)
        self._frames = np.concatenate((frame, self._frames[: -len(frame)]))
        return self._frames[self._layout.stacking]
