"""The state x: stacked observation terms, then past actions (newest first), then the last command.

Under a base policy, x ends with places for that policy's action, which `policies/corrected.py` fills.
"""

import re
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.spaces import ActionCopy
from rtcontrol.config.values import MAX_VECTOR_SIZE, Indices, Vector, Vector32
from rtcontrol.sensing.history import robot_ticks, stacked
from rtcontrol.sensing.images import FrameLayout
from rtcontrol.sensing.motion import Motion
from rtcontrol.sensing.reading_layout import ReadingLayout
from rtcontrol.sensing.terms import PREVIOUS_ACTION, CompiledTerm, compile_features, compile_term

_ZERO = {"from": "constant", "value": [0]}
_MAX_KEPT_VALUES = 4 * MAX_VECTOR_SIZE


class ObservationLayout:
    def __init__(
        self, robot: Robot, layout: ReadingLayout, actions: ActionMap, images: FrameLayout | None
    ) -> None:
        self.motion = Motion(robot) if robot.motion else None
        self.terms: list[CompiledTerm] = []
        self.stated: list[Term] = []
        """Each of `terms` as the robot file has it."""
        self.feature_terms: dict[int, int] = {}
        """For each image term with an encoder, by its place in the file: its place in `terms`."""
        views = {view.number: view for view in images.views} if images else {}
        for number, term in enumerate(robot.observation):
            try:
                if number not in views or views[number].encoder:
                    self.stated.append(term)
                if number not in views:
                    self.terms.append(compile_term(robot, term, layout, actions, self.motion))
                elif views[number].encoder:
                    self.feature_terms[number] = len(self.terms)
                    self.terms.append(compile_features(robot, term, layout, actions, layout.features[number]))
            except ValueError as error:
                raise ValueError(f"observation.{number}: {error}") from None
        if not self.terms:  # an array of no values has no place in a message or a graph
            self.stated.append(Term.model_validate(_ZERO))
            self.terms.append(compile_term(robot, self.stated[0], layout, actions, None))
        self.plain_terms = sorted(set(range(len(self.terms))) - set(self.feature_terms.values()))
        edges = [0, *accumulate(len(term.scale) for term in self.terms)]
        self.frame_size = edges[-1]
        """A frame is all the terms of one tick."""
        self.depth = 1 + max(max(term.ticks.ages) for term in self.terms)
        """How many frames are kept."""
        self.stacked_size = sum(len(term.scale) * len(term.ticks.ages) for term in self.terms)
        self.past_actions = robot.past_actions
        self.reads_last_command = robot.reads_last_command
        memory = [("past_actions", actions.size * self.past_actions)]
        memory += [("last_command", actions.command_size * self.reads_last_command)]
        self.base_action_size = actions.size if robot.base.digest else 0
        memory += [("base_action", self.base_action_size)]
        self.size = self.stacked_size + sum(size for _, size in memory)
        if self.size > MAX_VECTOR_SIZE:
            raise ValueError(
                f"the observation has {self.size:,} values, and the limit is {MAX_VECTOR_SIZE:,}"
            )
        if self.depth * self.frame_size > _MAX_KEPT_VALUES:
            raise ValueError(
                f"the history keeps {self.depth} ticks of {self.frame_size:,} values, "
                f"and the limit is {_MAX_KEPT_VALUES:,} in all: choose lower `ages`"
            )

        self.offset = np.concatenate([term.offset for term in self.terms])
        self.scale = np.concatenate([term.scale for term in self.terms])
        self.low = np.concatenate([term.low for term in self.terms])
        self.high = np.concatenate([term.high for term in self.terms])
        self.repeats = np.concatenate([np.full(len(term.scale), term.ticks.repeats) for term in self.terms])
        """Which values of an episode's first frame stand for the ticks before it."""

        self.by_term = robot.history.stack == "term" or len(robot_ticks(robot.history).ages) == 1
        pieces = stacked([term.ticks.ages for term in self.terms], self.by_term)
        self._pieces: dict[tuple[int, int], Indices] = {}
        self.stacking = np.empty(self.stacked_size, np.intp)
        """For each place in x, its place in the frames, which are kept newest first."""
        copies = [
            ActionCopy(self.stacked_size + age * actions.size, (1.0,) * actions.size, age=age)
            for age in range(self.past_actions)
        ]
        start = 0
        for number, age in pieces:
            compiled = self.terms[number]
            values = np.arange(len(compiled.scale))
            self._pieces[number, age] = start + values
            self.stacking[start + values] = age * self.frame_size + edges[number] + values
            if compiled.name == PREVIOUS_ACTION:
                copies.append(_action_copy(compiled, start, age))
            start += len(values)
        self.action_copies = tuple(copies)

        named = [(term.name, len(term.scale) * len(term.ticks.ages)) for term in self.terms]
        parts = named if self.by_term else [("frames", self.stacked_size)]
        self.parts = _field_names([(name, size) for name, size in parts + memory if size])
        """The named arrays that x is made of."""

    def find(self, number: int, age: int | None = None) -> Indices:
        """The places in x of `terms[number]` at one of its ages, or else at its newest."""
        return self._pieces[number, min(self.terms[number].ticks.ages) if age is None else age]


def _action_copy(term: CompiledTerm, start: int, age: int) -> ActionCopy:
    scale = tuple(term.scale.tolist())
    largest = term.high.item(0)
    if (term.high == largest).all() and (term.low == -largest).all():
        return ActionCopy(start, scale, largest if largest < np.inf else None, age)
    return ActionCopy(start, scale, None, age, (tuple(term.low.tolist()), tuple(term.high.tolist())))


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
        self._sources = [term.begin() for term in layout.terms]
        self._offset = layout.offset if layout.offset.any() else None
        self._scale = layout.scale if (layout.scale != 1).any() else None
        self._clips = bool(np.isfinite(layout.low).any() or np.isfinite(layout.high).any())
        self._has_history = layout.depth > 1 or layout.stacked_size > layout.frame_size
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
        if self._clips:
            np.minimum(np.maximum(frame, self._layout.low, out=frame), self._layout.high, out=frame)
        if self._has_history:
            frame = self._stack(frame)
        return np.concatenate((frame, *memory), dtype=np.float32) if memory else frame.astype(np.float32)

    def _stack(self, frame: Vector) -> Vector:
        if self._frames is None:
            self._frames = np.tile(frame * self._layout.repeats, self._layout.depth)
        self._frames = np.concatenate((frame, self._frames[: -len(frame)]))
        return self._frames[self._layout.stacking]
