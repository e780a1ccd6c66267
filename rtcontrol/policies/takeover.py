"""A person's action in place of another source's, with no jump in taking over or in handing back."""

from collections.abc import Callable

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.values import Vector, Vector32
from rtcontrol.policies.action_source import ActionSource, Proposal, Situation, SourceWrapper
from rtcontrol.policies.operator_input import Device, OperatorInput


class Takeover(SourceWrapper):
    def __init__(
        self,
        inner: ActionSource,
        description: Description,
        operator: OperatorInput,
        never_hands_back: bool,
        notify: Callable[[str], None],
    ) -> None:
        """`never_hands_back` is for recording a person: the robot stands still whenever they let go."""
        super().__init__(inner)
        robot = description.robot
        self._actions = description.actions
        self._has_base = description.has_base
        self._joystick = description.joystick
        self._twist_device = description.twist_device
        queued = max(0, robot.delay - 1)
        self._share_of_the_way = queued**queued / (queued + 1) ** (queued + 1)
        """The largest that does not overshoot, with so many steps still in the queue."""
        self._operator = operator
        self._never_hands_back = never_hands_back
        self._notify = notify
        self._blend_in_ticks = description.command_limits.blend_ticks
        self._handback_ticks = round(robot.operator.handback_seconds * robot.rate_hz)
        self._standing_still = np.zeros(self._actions.command_size)
        self._device: Device | None = None
        self._by_person = False
        self._blend_from: Vector32 | None = None
        """The action at the last change of hands, until the new hands have it whole."""
        self._blend_ticks = 0
        self._blended_ticks = 0

    def reset(self, standing_still: Vector) -> None:
        super().reset(standing_still)
        self._standing_still = standing_still
        self._device = None
        self._by_person = False
        self._blend_from = None

    def problem(self, now: float) -> str | None:
        return self._operator.problem(now) or super().problem(now)

    def propose(self, situation: Situation) -> Proposal:
        device = self._operator.device(situation.now)
        by_person = self._never_hands_back or device is not None
        last = situation.last_action
        blended_to = None if device is self._device else situation.blended_to
        needs_blend = blended_to is not None
        if blended_to is not None:
            last = self._as_far_as(blended_to, last)
        if by_person and (needs_blend or not self._by_person):
            last = self._joystick.taken_at(last, situation.last_command)
        if device is not self._device:
            self._change_hands(device, by_person, last)
        if needs_blend:  # the state machine's is the only one, as two would multiply
            self._blend_from = None
        self._device = device
        self._by_person = by_person
        if not by_person and self._blend_from is None and not needs_blend:
            return self._inner.propose(situation)

        # The policy runs all the same, so that its memory is whole when it gets the robot back.
        self._inner.interrupt()
        proposal = self._inner.propose(situation)
        action = self._blended(self._persons_action(last, situation) if by_person else proposal.action)
        self._inner.amend(action)
        # Without `clip`, a person reaches further than a learner, unless a base policy takes it there too.
        learnable = self._has_base or bool(np.abs(action).max() <= 1)
        return Proposal(
            action, proposal.version, by_person=by_person, learnable=learnable, needs_blend=needs_blend
        )

    def _as_far_as(self, blended_to: Vector, last: Vector32) -> Vector32:
        """What the state machine's blend has let through of the last action. Its choices stand."""
        action = self._actions.action_for(self._actions.at_rest(blended_to))
        count = len(self._actions.continuous)
        action[count:] = last[count:]
        return action

    def _change_hands(self, device: Device | None, by_person: bool, last: Vector32) -> None:
        self._blended_ticks = 0
        if not by_person:
            self._blend_from = last
            self._blend_ticks = self._handback_ticks
        elif device is Device.OVERRIDE:  # as arming does: from the pose, and from no speed or effort
            self._blend_from = self._joystick.released(last, self._standing_still)
            self._blend_ticks = self._blend_in_ticks
        else:  # a joystick's axes are faded in instead, so that it can stop a speed or pick a choice at once
            self._blend_from = None
        if device is Device.JOYSTICK:
            for axis in sorted(self._operator.ignored_axes):
                self._notify(f"joystick axis {axis} moves nothing until it has been at rest, near 0")

    def _persons_action(self, last: Vector32, situation: Situation) -> Vector32:
        operator = self._operator
        if self._device is Device.JOYSTICK:
            share = min(1.0, (self._blended_ticks + 1) / max(1, self._blend_in_ticks))
            axes = share * np.clip(operator.axes, -1.0, 1.0)
            return self._joystick.action(axes.tolist(), operator.buttons, last, self._standing_still)
        if self._device is Device.SPACE_MOUSE and (mouse := operator.mouse) and self._twist_device:
            now = situation.now
            return self._twist_device.action(mouse.axes(now), mouse.buttons(now), last, self._standing_still)
        if self._device is Device.OVERRIDE:
            return self._towards(operator.target, situation.last_command)
        return self._joystick.released(last, self._standing_still)

    def _towards(self, target: Vector, last_command: Vector) -> Vector32:
        """A tool goes there in a straight line, by steps."""
        action = self._actions.action_between(last_command, target)
        for part in self._actions.tools:
            steps = action[self._actions.shares[part]]
            steps *= self._share_of_the_way
            for half in steps[:3], steps[3:]:
                half /= np.abs(half).max(initial=1.0)
        return action

    def _blended(self, action: Vector32) -> Vector32:
        """Part of the way to this action. Choices change only at the end."""
        self._blended_ticks += 1
        if self._blend_from is None or self._blended_ticks >= self._blend_ticks:
            self._blend_from = None
            return action
        blended = self._blend_from.copy()
        count = len(self._actions.continuous)
        blended[:count] += self._blended_ticks / self._blend_ticks * (action[:count] - blended[:count])
        return blended
