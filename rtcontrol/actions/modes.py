"""A robot file's modes, checked against its joints: their poses, their gains, and the ways between them."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from rtcontrol.actions.action_map import ActionMap
from rtcontrol.actions.command_limits import CommandLimits
from rtcontrol.actions.keyframes import Keyframes
from rtcontrol.config.numbers import Numbers
from rtcontrol.config.schema import Robot
from rtcontrol.config.schema.modes import OWN_POLICY, ModeSettings
from rtcontrol.config.values import Vector, spread
from rtcontrol.errors import unknown

_POLICY_BLEND_SECONDS = 0.1
"""Short, as a humanoid has to balance meanwhile."""
_POSE_BLEND_SECONDS = 0.3


@dataclass(frozen=True, eq=False)
class RobotMode:
    name: str
    number: int
    """Its place in the robot file, from 1."""
    settings: ModeSettings
    entered_from: tuple[str, ...]
    blend_ticks: int
    keyframes: Keyframes | None
    gains: Vector | None
    """Of a pose or of damping: every kp and then every kd."""

    @property
    def is_policy(self) -> bool:
        return self.settings.policy is not None

    @property
    def is_damping(self) -> bool:
        return self.settings.damping is not None


class ModeTable:
    def __init__(self, robot: Robot, actions: ActionMap, limits: CommandLimits) -> None:
        assert robot.modes
        self._robot = robot
        self._actions = actions
        self._limits = limits
        self._stated = robot.modes
        self.by_name = {name: self._mode(name, settings) for name, settings in robot.modes.items()}
        own = [mode for mode in self.by_name.values() if mode.settings.policy == OWN_POLICY]
        if len(own) != 1:
            raise ValueError(
                f"modes: exactly one must have `policy: {OWN_POLICY}`, for the policy that is being deployed"
            )
        self.own = own[0]
        self.first = next(iter(self.by_name.values()))
        """The one that arming enters."""
        self.first_in_simulator = self.by_name[self._known(robot.sim.mode or self.own.name, "sim.mode")]
        self.other_policies = {
            name: settings.policy
            for name, settings in robot.modes.items()
            if settings.policy and settings.policy != OWN_POLICY
        }
        self._check_reach()
        self._check_buttons()

    def reachable_from(self, mode: RobotMode) -> list[str]:
        return [name for name, other in self.by_name.items() if mode.name in other.entered_from]

    def _mode(self, name: str, settings: ModeSettings) -> RobotMode:
        key = f"modes.{name}"
        if settings.then is not None:
            self._known(settings.then, f"{key}.then")
        usual = [other for other, stated in self._stated.items() if stated.policy or not settings.policy]
        sources = usual if settings.entered_from is None else settings.entered_from
        seconds = settings.blend_seconds
        if seconds is None:
            seconds = _POLICY_BLEND_SECONDS if settings.policy else _POSE_BLEND_SECONDS
        keyframes = None
        gains = self._actions.gains
        if settings.keyframes:
            keyframes = Keyframes(settings.keyframes, self._robot, self._actions, self._limits, key)
        if settings.gains:
            gains = self._gains(settings.gains.kp, settings.gains.kd, f"{key}.gains")
        if settings.damping is not None:
            gains = self._gains(0, settings.damping, f"{key}.damping")
            seconds = 0.0
        entered_from = tuple(self._known(other, f"{key}.from") for other in sources if other != name)
        number = list(self._stated).index(name) + 1
        return RobotMode(
            name, number, settings, entered_from, round(seconds * self._robot.rate_hz), keyframes, gains
        )

    def _known(self, name: str, key: str) -> str:
        if name not in self._stated:
            raise ValueError(f"{key}: {unknown('mode', name, self._stated)}")
        return name

    def _gains(self, kp: Numbers, kd: Numbers, key: str) -> Vector:
        """Joints that a mapping leaves out keep the action's."""
        actions = self._actions
        with_gains = [part for part in actions.parts if part.gains]
        if actions.gains is None or not all(part.gains and part.gains.reach_the_robot for part in with_gains):
            raise ValueError(
                f"{key}: to change gains, the action needs `gains` that reach the robot, "
                "by `topic`, `kp_fields` or `as_effort`"
            )
        stated = np.array([spread(values, actions.joints, key, np.nan) for values in (kp, kd)])
        if (stated < 0).any():
            raise ValueError(f"{key}: must not be negative")
        gains = np.where(np.isnan(stated), actions.gains.reshape(2, -1), stated)
        gains[0, actions.places(lambda part: part.spec.interface == "velocity")] = 0.0
        gains[:, actions.places(lambda part: not part.gains)] = 0.0
        return gains.ravel()

    def _check_reach(self) -> None:
        """Better said now than to someone who holds up a robot."""
        reached = [self.first]
        for mode in reached:
            following = [*self.reachable_from(mode), *filter(None, [mode.settings.then])]
            reached += [
                self.by_name[name] for name in dict.fromkeys(following) if self.by_name[name] not in reached
            ]
        for name, mode in self.by_name.items():
            if mode not in reached:
                raise ValueError(
                    f"modes.{name}: there is no way to it from '{self.first.name}', which arming enters. "
                    "List the modes that lead to it under `from`"
                )

    def _check_buttons(self) -> None:
        chords = {name: set(mode.buttons) for name, mode in self._stated.items() if mode.buttons}
        for one, other in permutations(chords, 2):
            if chords[one] <= chords[other]:
                raise ValueError(f"modes.{other}.buttons: pressing these would also switch to '{one}'")
