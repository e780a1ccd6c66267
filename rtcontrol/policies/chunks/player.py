"""A queue of chunks as an action source: one action for each tick, whenever the chunks come."""

import math
from collections import deque

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32
from rtcontrol.faults import Fault
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation
from rtcontrol.policies.chunks.policy import Chunk
from rtcontrol.policies.chunks.predictor import Predictor, hold_seconds
from rtcontrol.sensing.images import FrameStack

_USUAL_BLEND_SECONDS = 0.2
_LATENCIES_KEPT = 20
_LATENCY_MARGIN = 1.25


class ChunkPlayer(ActionSource):
    """It goes on from its own actions, so a source around it may add to them without feeding them back."""

    def __init__(self, predictor: Predictor, description: Description) -> None:
        robot = description.robot
        self._predictor = predictor
        self._settings = robot.policy
        self._period = robot.period
        self._at_rest = description.joystick.released
        self._continuous_size = description.spaces.continuous_size
        self._frame_count = description.spaces.frames
        self._hold_ticks = math.floor(hold_seconds(robot) * robot.rate_hz + 1e-9)
        self._latencies: deque[int] = deque(maxlen=_LATENCIES_KEPT)
        """In ticks."""
        self._last: Vector32 | None = None
        self._forget(np.zeros(description.actions.command_size))

    def reset(self, standing_still: Vector) -> None:
        self._predictor.reset()
        self._forget(standing_still)

    def problem(self, now: float) -> str | None:
        return self._predictor.problem(now)

    def interrupt(self) -> None:
        self._is_overruled = True

    def amend(self, action: Vector32) -> None:
        if self._is_overruled:  # to hold still is then to stay where the other hands have left the robot
            self._last = action
            self._ask_at = self._tick
        self._is_overruled = False

    def propose(self, situation: Situation) -> Proposal:
        self._advance(situation)
        now = situation.now
        image = None if situation.frame is None else self._frames.push(situation.frame)
        self._receive(now)
        if self._tick >= self._ask_at and not self._predictor.is_busy():
            self._asked_at = self._tick
            self._predictor.ask(now, situation.observation, image)
            self._receive(now)
        if len(self._queue):
            action = self._queue[0]
        elif self._tick < self._dry_at + self._hold_ticks:
            last = situation.last_action if self._last is None else self._last
            action = self._at_rest(last, self._standing_still)
        else:
            raise Fault(self._why_dry())
        self._last = action
        return Proposal(action.copy(), holds_still=not len(self._queue))

    def _forget(self, standing_still: Vector) -> None:
        self._standing_still = standing_still
        self._frames = FrameStack(self._frame_count)
        self._queue: Chunk = np.empty((0, 0), np.float32)
        """From this tick's action on."""
        self._last = None
        self._is_overruled = False
        self._latencies.clear()
        self._now: float | None = None
        self._tick = 0
        self._ask_at = 0
        self._asked_at = 0
        self._dry_at = self._predictor.length  # the first chunk is of use until it is all past

    def _advance(self, situation: Situation) -> None:
        """The actions of skipped ticks are skipped too."""
        if self._now is not None:
            ticks = max(1, self._ticks_in(situation.now - self._now)) if situation.after_gap else 1
            self._tick += ticks
            self._queue = self._queue[ticks:]
        self._now = situation.now

    def _receive(self, now: float) -> None:
        chunk = self._predictor.take(now)
        if chunk is None:
            return
        latency = self._tick - self._asked_at
        self._latencies.append(latency)
        ahead = chunk[latency:].copy()
        if not len(ahead):
            return
        blend_ticks = min(self._blend_ticks(len(chunk)), len(ahead) - 1)
        self._blend_into(ahead[:blend_ticks])
        self._queue = ahead
        self._dry_at = self._asked_at + len(chunk)

        replan = self._settings.replan_seconds
        wished = self._asked_at + (len(chunk) // 2 if replan is None else self._ticks_in(replan))
        latest = self._dry_at - math.ceil(_LATENCY_MARGIN * max(self._latencies)) - 1
        # An observation from the middle of a blend shows a robot that follows neither chunk.
        self._ask_at = min(max(wished, self._tick + blend_ticks), latest)

    def _blend_ticks(self, length: int) -> int:
        stated = self._settings.blend_seconds
        return (
            min(self._ticks_in(_USUAL_BLEND_SECONDS), length // 3)
            if stated is None
            else self._ticks_in(stated)
        )

    def _blend_into(self, start: Chunk) -> None:
        """Fade from what would have been played into these actions, in place. A choice has no halfway."""
        if self._last is None:
            return
        old = self._queue if len(self._queue) else self._last[None]
        ticks = np.arange(len(start))
        size = self._continuous_size
        shares = ((ticks + 1) / (len(start) + 1))[:, None]
        start[:, :size] = (
            shares * start[:, :size] + (1 - shares) * old[np.minimum(ticks, len(old) - 1), :size]
        )

    def _ticks_in(self, seconds: float) -> int:
        return round(seconds / self._period)

    def _why_dry(self) -> str:
        in_ms = 1000 * self._period
        waited = max([self._tick - self._asked_at, *self._latencies])
        return (
            f"the policy is late, and its actions have run out: a chunk lasts {self._predictor.length * in_ms:.0f} ms, "
            f"and the wait for one has reached {waited * in_ms:.0f} ms. `rtcontrol doctor --policy` measures that"
        )
