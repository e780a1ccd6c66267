"""Stops a policy that throws a command back and forth, as one does that has begun to feed on its own output.

A gait or a kick covers as much ground, but takes longer over each swing, or makes only one or two.
"""

import math
from dataclasses import dataclass

from rtcontrol.actions.kinds import ContinuousPart
from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32
from rtcontrol.faults import Fault
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation, SourceWrapper

_QUICK_SECONDS = 0.11
_SLOWEST_QUICK_SECONDS = 0.3
"""Where ticks are far apart, one tick counts as quick up to this long."""
_SHARE_OF_REACH = 0.8
_SMALLEST_SWING = 0.5
_ALWAYS_A_SWING = 1.5
"""In radians. Less than the first is jitter however narrow the range, and the second is a swing however wide."""
_RUNAWAY_RANGES = 5.0
"""Efforts and speeds may switch between their limits at every tick. They swing only where they aim far past them."""


@dataclass(slots=True)
class _Swings:
    """Of one value."""

    joint: str
    place: int
    size: float
    low: float = math.inf
    high: float = -math.inf
    direction: int = 0
    count: int = 0
    last_at: float = -math.inf

    def follow(self, value: float, now: float, quick_seconds: float) -> int:
        """How many swings have now come in quick succession."""
        if value < self.low:
            self.low = value
        if value > self.high:
            self.high = value
        if self.direction <= 0 and value - self.low >= self.size:
            self.direction = 1
        elif self.direction >= 0 and self.high - value >= self.size:
            self.direction = -1
        else:
            return 0
        self.low = self.high = value
        self.count = self.count + 1 if now - self.last_at <= quick_seconds else 1
        self.last_at = now
        return self.count


class ThrashGuard(SourceWrapper):
    def __init__(self, inner: ActionSource, description: Description) -> None:
        super().__init__(inner)
        robot = description.robot
        self._most = robot.safety.max_swings
        self._quick_seconds = min(max(_QUICK_SECONDS, 1.5 * robot.period), _SLOWEST_QUICK_SECONDS)
        self._of_commands: list[_Swings] = []
        """Positions are judged as they were sent, so what a slew limit has tamed does not count."""
        self._of_actions: list[_Swings] = []
        action_places = {place: at for at, place in enumerate(description.actions.continuous.tolist())}
        for part in description.actions.parts:
            if isinstance(part, ContinuousPart):
                for index in range(part.size):
                    if (action_place := action_places.get(part.place.start + index)) is not None:
                        self._watch(description, part, index, action_place)

    def reset(self, standing_still: Vector) -> None:
        super().reset(standing_still)
        self._forget()

    def amend(self, action: Vector32) -> None:
        super().amend(action)
        self._forget()  # the commands are a person's

    def propose(self, situation: Situation) -> Proposal:
        proposal = self._inner.propose(situation)
        for watched, vector in (
            (self._of_commands, situation.last_command),
            (self._of_actions, proposal.action),
        ):
            values = vector.tolist()
            for swings in watched:
                if swings.follow(values[swings.place], situation.now, self._quick_seconds) >= self._most:
                    raise Fault(
                        f"the policy thrashes: it swung '{swings.joint}' back and forth {self._most} times in "
                        "quick succession. Check the order and scale of its observation, above all of "
                        "previous_action. If it is meant to, set safety.slew, or raise safety.max_swings"
                    )
        return proposal

    def _watch(self, description: Description, part: ContinuousPart, index: int, action_place: int) -> None:
        joint = part.joints[index]
        place = part.place.start + index
        scale = abs(float(part.scale[index]))
        width = float(description.command_limits.high[place] - description.command_limits.low[place])
        if part.spec.interface == "position":
            span = float(part.highest_action[index] - part.lowest_action[index])
            reach = width if part.spec.relative else min(width, scale * span)
            radian = description.stance.radian(place)
            size = min(max(_SHARE_OF_REACH * reach, _SMALLEST_SWING * radian), _ALWAYS_A_SWING * radian)
            self._of_commands.append(_Swings(joint, place, size))
        elif part.pd_gains:  # no limit stands between such a target and its law, so only a wide swing counts
            self._of_actions.append(_Swings(joint, action_place, 2 * _ALWAYS_A_SWING / scale))
        else:
            self._of_actions.append(_Swings(joint, action_place, _RUNAWAY_RANGES * width / scale))

    def _forget(self) -> None:
        for swings in (*self._of_commands, *self._of_actions):
            swings.count = 0
