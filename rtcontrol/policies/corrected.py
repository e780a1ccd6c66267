"""A frozen base policy, and a policy that corrects it.

The base reads its cut of x, and its action then fills the last places of x. The correction's network reads that, and
gives the sum. So the sum is what is queued, sent, logged and learned from.
"""

import contextlib
from dataclasses import replace

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector, Vector32
from rtcontrol.faults import Fault
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation
from rtcontrol.policies.runtime import FixedPolicy, PolicyRuntime


class Corrected(ActionSource):
    def __init__(self, base: ActionSource, correction: ActionSource, description: Description) -> None:
        self._base = BaseInState(base, description)
        self._sources = base, correction
        self._correction = correction
        self._bound = np.array(description.spaces.correction_bound, np.float32)
        self._at_rest = description.joystick.released
        self._standing_still = np.zeros(description.actions.command_size)

    def reset(self, standing_still: Vector) -> None:
        self._standing_still = standing_still
        for source in self._sources:
            source.reset(standing_still)

    def propose(self, situation: Situation) -> Proposal:
        base = self._base.fill_in(situation)
        proposal = self._correction.propose(situation)
        # The network keeps to the bound. This holds even if a learner sends one that does not.
        proposal.action = np.clip(proposal.action, base.action - self._bound, base.action + self._bound)
        if base.holds_still:  # a correction must not drive on while its base is late
            proposal.action = self._at_rest(situation.last_action, self._standing_still).copy()
        return proposal

    def conclude(self, situation: Situation) -> None:
        self._base.fill_in_at_the_end(situation)

    def amend(self, action: Vector32) -> None:
        for source in self._sources:
            source.amend(action)

    def interrupt(self) -> None:
        for source in self._sources:
            source.interrupt()

    def why_not_ready(self, now: float) -> str | None:
        return next(filter(None, (source.why_not_ready(now) for source in self._sources)), None)

    def problem(self, now: float) -> str | None:
        return next(filter(None, (source.problem(now) for source in self._sources)), None)

    def warm(self) -> None:
        for source in self._sources:
            source.warm()


class BaseInState:
    """Writes the base's action into a situation's x."""

    def __init__(self, base: ActionSource, description: Description) -> None:
        self._base = base
        self._places = description.base_places
        self._size = description.actions.size

    def fill_in(self, situation: Situation) -> Proposal:
        """Raises Fault."""
        own = replace(situation, observation=situation.observation[self._places])
        proposal = self._base.propose(own)
        situation.observation[-self._size :] = proposal.action
        return proposal

    def fill_in_at_the_end(self, situation: Situation) -> None:
        """A critic values an episode's last x too. Nothing more is sent, so a base that fails here is no fault."""
        situation.observation[-self._size :] = situation.last_action
        with contextlib.suppress(Fault):
            self.fill_in(situation)


class CorrectedPolicy(FixedPolicy):
    """Both networks, for a caller without a control loop. Of a base's chunk it takes the first action."""

    def __init__(self, base: PolicyRuntime, correction: PolicyRuntime, description: Description) -> None:
        assert description.base
        self._see_pixels = [bool(one.spaces.frame) for one in (description.base, description)]
        self.base = base
        self.correction = correction
        self._places = description.base_places
        self._size = description.without_base().observation.size

    def reset(self) -> None:
        self.base.reset()
        self.correction.reset()

    def act(self, observation: Vector32, image: Pixels | None = None) -> Vector32:
        """`observation` needs no places for the base's action."""
        for_base, for_correction = (image if sees else None for sees in self._see_pixels)
        proposed = self.base.act(observation[self._places], for_base)
        return self.correction.act(np.concatenate((observation[: self._size], proposed)), for_correction)
