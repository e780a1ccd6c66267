"""A policy file or the training graph, as an action source."""

import contextlib

from rtcontrol.config.spaces import Spaces
from rtcontrol.config.values import Vector, Vector32, all_finite
from rtcontrol.faults import CodeFault
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation
from rtcontrol.policies.runtime import PolicyRuntime
from rtcontrol.sensing.images import FrameStack
from rtcontrol.tasks.guard import guarded


class FromRuntime(ActionSource):
    def __init__(self, runtime: PolicyRuntime, spaces: Spaces) -> None:
        self._runtime = runtime
        self._sees_pixels = spaces.frame is not None
        self._frame_count = spaces.frames
        self._frames = FrameStack(spaces.frames)
        """It gets one frame for each action that is chosen."""

    def reset(self, standing_still: Vector) -> None:
        self._frames = FrameStack(self._frame_count)
        guarded("the policy", self._runtime.reset)

    def propose(self, situation: Situation) -> Proposal:
        runtime = self._runtime
        frame = situation.frame
        image = (self._frames.push(frame),) if self._sees_pixels and frame is not None else ()
        action = guarded("the policy", runtime.act, situation.observation, *image)
        if not all_finite(action):
            raise CodeFault("the policy's output is NaN or infinite")
        return Proposal(action, runtime.version, runtime.extras)

    def amend(self, action: Vector32) -> None:
        self._runtime.amend(action)

    def why_not_ready(self, now: float) -> str | None:
        return self._runtime.why_not_ready(now)

    def warm(self) -> None:
        with contextlib.suppress(Exception):  # the tick reports a policy that fails
            self._runtime.warm()
