"""From a joystick's axes and buttons to an action."""

import math
from collections.abc import Sequence

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.actions.kinds import ChoicePart
from rtcontrol.config.schema import Joystick
from rtcontrol.config.schema.episodes import TwistDevice
from rtcontrol.config.values import Vector, Vector32
from rtcontrol.errors import unknown


class JoystickMap:
    """An axis at rest keeps its joint still. It sets a speed or an effort, and moves a position from where it is."""

    def __init__(
        self, joy: Joystick, actions: ActionMap, period: float, section: str = "operator.joy"
    ) -> None:
        joints = actions.continuous_names
        for key, names, valid in (("axes", joy.axes, joints), ("reversed", joy.reversed, joy.axes)):
            for name in names:
                if name not in valid:
                    raise ValueError(
                        f"{section}.{key}: {unknown('axis' if actions.tools else 'joint', name, valid)}"
                    )
        self._actions = actions
        by_position = actions.places(
            lambda part: part.spec.interface == "position" and not part.spec.relative
        )
        by_target = np.union1d(
            by_position, actions.places(lambda part: bool(part.pd_gains) and not part.spec.relative)
        )
        self._commanded, self._moved = (np.isin(actions.continuous, of) for of in (by_position, by_target))
        self._momentary = [group for group in actions.groups if group[1].start not in by_target]
        signs = np.sign(actions.scale) * np.where(np.isin(joints, joy.reversed), -1, 1)
        self._axes = [
            (place, joy.axes[name], signs[place]) for place, name in enumerate(joints) if name in joy.axes
        ]
        self._sweep = 2 * period / joy.sweep_seconds

        with_choices = [part for part in actions.parts if isinstance(part, ChoicePart)]
        choices = [
            (name, group, group.start + index)
            for part, (group, _, _) in zip(with_choices, actions.groups, strict=True)
            for index, name in enumerate(part.choices)
        ]
        for name in joy.choices:
            if name not in (known := [choice for choice, _, _ in choices]):
                raise ValueError(f"{section}.choices: {unknown('choice', name, known)}")
        self._buttons = [
            (joy.choices[name], group, place) for name, group, place in choices if name in joy.choices
        ]
        self._positioned = [
            (part, group)
            for part, (group, place, _) in zip(with_choices, actions.groups, strict=True)
            if place.start in by_target
        ]
        self._takeover = joy.button
        self._least = max(joy.axes.values(), default=-1) + 1, max([joy.button, *joy.choices.values()]) + 1

    def mismatch(self, axes: Sequence[float], buttons: Sequence[int]) -> str | None:
        if len(axes) < self._least[0] or len(buttons) < self._least[1]:
            needed = " and ".join(map(str, self._least))
            return f"has {len(axes)} axes and {len(buttons)} buttons, but operator.joy needs {needed}"
        return (
            None
            if all(math.isfinite(axes[axis]) for _, axis, _ in self._axes)
            else "sent a NaN or an infinity"
        )

    def is_held(self, buttons: Sequence[int]) -> bool:
        return bool(buttons[self._takeover])

    def taken_at(self, last: Vector32, command: Vector) -> Vector32:
        """Where a person starts from. Under a slew limit, the policy may be aiming far beyond the command."""
        action = last.copy()
        count = len(self._moved)
        action[:count] = np.where(self._commanded, self._actions.action_for(command)[:count], last[:count])
        return action

    def action(
        self, axes: Sequence[float], buttons: Sequence[int], last: Vector32, standing_still: Vector
    ) -> Vector32:
        action = self.released(last, standing_still)
        for place, axis, sign in self._axes:
            push = sign * min(max(axes[axis], -1.0), 1.0)
            start = float(action[place])
            reach = max(1.0, abs(start))
            moved = start + push * (
                self._sweep if self._moved[place] else reach - math.copysign(1, push) * start
            )
            action[place] = min(max(moved, -reach), reach)
        for button, group, place in self._buttons:
            if buttons[button]:
                action[group] = 0
                action[place] = 1
        return action

    def released(self, last: Vector32, standing_still: Vector) -> Vector32:
        """Positions stay as they were, and speeds and efforts go to rest, whether they are choices or not."""
        action = last.copy()
        count = len(self._moved)
        at_rest = self._actions.action_for(standing_still)
        action[:count] = np.where(self._moved, last[:count], at_rest[:count])
        for group, place, targets in self._momentary:
            rests = np.array([np.array_equal(target, standing_still[place]) for target in targets])
            action[group] = rests & (rests.cumsum() == 1)
        # To leave a gripper open is to choose that. A group that picks nothing would teach a learner nothing.
        for part, group in self._positioned:
            if not action[group].any() and (choice := part.choice_at(standing_still[part.place])) is not None:
                action[group] = part.nearest_action(choice)
        return action


def twist_map(device: TwistDevice, actions: ActionMap, period: float) -> JoystickMap:
    """A twist is a joystick of six axes."""
    tools = {part.arm.name: part for part in actions.tools}
    if not tools:
        raise ValueError("operator.twist moves a tool, and no action has the key `tool`")
    if device.tool is None and len(tools) > 1:
        raise ValueError(f"operator.twist.tool: say which of {', '.join(tools)} it moves")
    name = device.tool or next(iter(tools))
    if name not in tools:
        raise ValueError(f"operator.twist.tool: {unknown('tool', name, tools)}")
    axes = dict(zip(tools[name].names, tools[name].twist_axes, strict=True))
    joy = Joystick(button=0, axes=axes, reversed=device.reversed, choices=device.choices)
    return JoystickMap(joy, actions, period, "operator.twist")
