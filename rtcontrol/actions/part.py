"""One part of a robot file's action, checked and compiled."""

from typing import Any

import numpy as np

from rtcontrol.actions.command_types import COMMAND_TYPES, TWISTS
from rtcontrol.config.field_paths import Leaf, leaves
from rtcontrol.config.schema import Action, Robot
from rtcontrol.config.values import Vector, compact, is_number, spread
from rtcontrol.errors import unknown
from rtcontrol.sensing.message_types import TWIST_AXES


def default_pose(robot: Robot, joints: list[str], key: str) -> Vector:
    pose = robot.default_pose
    if pose is None:
        raise ValueError(f"{key} is default_pose, but the file gives no default_pose")
    if not isinstance(pose, dict):
        in_action_order = spread(pose, robot.joints, "default_pose")
        pose = dict(zip(robot.joints, in_action_order.tolist(), strict=True))
    return spread({joint: pose[joint] for joint in joints if joint in pose}, joints, "default_pose")


class ActionPart:
    """Its target is offset + scale · clip(action), or else one of its `choices`."""

    def __init__(self, robot: Robot, key: str, spec: Action, start: int) -> None:
        self.key = key
        self.spec = spec
        self.joints = spec.joints
        self.place = slice(start, start + len(spec.joints))
        """In the command."""
        self.choices = {
            name: self._spread(value, f"choices.{name}") for name, value in (spec.choices or {}).items()
        }
        self.paths = self._paths()
        self.gains = self._gains()
        self.low, self.high = self._range()
        self.scale, self.offset, self.clip = self._scaling(robot)

    def contract(self) -> dict[str, Any]:
        """All that decides what its actions mean."""
        keys = ("low", "high") if self.choices else ("low", "high", "scale", "offset")
        contract: dict[str, Any] = {"interface": self.spec.interface, "joints": self.joints}
        contract |= {key: compact(getattr(self, key)) for key in keys}
        if self.choices:
            contract["choices"] = [[name, compact(target)] for name, target in self.choices.items()]
        contract |= {
            key: value
            for key in ("clip", "smoothing_seconds", "relative")
            if (value := getattr(self.spec, key))
        }
        if self.gains:
            contract |= {"pd.kp": compact(self.gains[0]), "pd.kd": compact(self.gains[1])}
        return {f"{self.key}.{key}": value for key, value in contract.items()}

    def _spread(self, value: Any, key: str) -> Vector:
        return spread(value, self.joints, f"{self.key}.{key}")

    def _paths(self) -> list[Leaf]:
        """Where each joint's value goes, in a message that has no place of its own for joints."""
        spec = self.spec
        key = self.key
        if spec.type == "JointTrajectory" and spec.interface != "position":
            raise ValueError(f"{key}.interface: a JointTrajectory needs `position`")
        if spec.constants and spec.type in COMMAND_TYPES and spec.type not in TWISTS:
            raise ValueError(f"{key}.constants: they need `fields`, or a Twist")
        for path, value in spec.constants.items():
            values = value if isinstance(value, list) else [value] * len(leaves(path))
            if len(values) != len(leaves(path)) or not all(
                isinstance(v, str | bool) or is_number(v) for v in values
            ):
                raise ValueError(
                    f"{key}.constants: {path} needs one number or text, or a list of {len(leaves(path))}"
                )
        if spec.type in TWISTS:
            for joint in set(self.joints) - set(TWIST_AXES):
                raise ValueError(f"{key}.joints: for a {spec.type}, {unknown('axis', joint, TWIST_AXES)}")
            if spec.interface != "velocity":
                raise ValueError(f"{key}.interface: a {spec.type} needs `velocity`")
            return leaves([TWISTS[spec.type] + axis for axis in self.joints])
        paths = leaves(spec.fields or [])
        if (spec.fields or spec.type not in COMMAND_TYPES) and len(paths) != len(self.joints):
            raise ValueError(
                f"{key}.fields: a {spec.type} needs a path for each of the {len(self.joints)} joints, "
                f"such as 'motors[0:{len(self.joints)}].q', and has {len(paths)}"
            )
        if paths and spec.type in COMMAND_TYPES:
            raise ValueError(f"{key}.type: with `fields`, name the message as package/Type")
        return paths

    def _gains(self) -> tuple[Vector, Vector] | None:
        law = self.spec.pd
        if law is None:
            return None
        if self.spec.interface != "effort":
            raise ValueError(f"{self.key}.pd: a PD law computes efforts, so it needs `interface: effort`")
        gains = self._spread(law.kp, "pd.kp"), self._spread(law.kd, "pd.kd")
        if min(gain.min() for gain in gains) < 0:
            raise ValueError(f"{self.key}.pd: gains must not be negative")
        return gains

    def _range(self) -> tuple[Vector, Vector]:
        commands = [] if self.gains or self.spec.relative else list(self.choices.values())
        # Zero is the default stop wherever it is safe.
        spanned = commands + [np.zeros(len(self.joints))] * (self.spec.interface != "position")
        bounds = []
        for key, outermost in (("low", np.min), ("high", np.max)):
            stated = getattr(self.spec, key)
            if stated is None and not commands:
                raise ValueError(f"{self.key}.{key}: this key is required")
            bounds.append(outermost(spanned, axis=0) if stated is None else self._spread(stated, key))
        low, high = bounds
        for name, command in zip(self.choices, commands, strict=False):
            if ((command < low) | (command > high)).any():
                raise ValueError(f"{self.key}.choices.{name}: is outside low..high")
        for joint, lowest, highest in zip(self.joints, low, high, strict=True):
            if lowest >= highest and not commands:
                raise ValueError(
                    f"{self.key}: low ({lowest:g}) must be below high ({highest:g}) for '{joint}'"
                )
        return low, high

    def _scaling(self, robot: Robot) -> tuple[Vector, Vector, float]:
        spec = self.spec
        if spec.relative and not (spec.interface == "position" or spec.pd):
            raise ValueError(f"{self.key}.relative: needs `interface: position`, or `pd`")
        if spec.relative and (spec.offset is not None or not (spec.scale or self.choices)):
            raise ValueError(
                f"{self.key}.relative: needs `scale`, the largest displacement, and takes no `offset`"
            )
        if self.choices:
            for key in ("scale", "offset", "clip", "smoothing_seconds"):
                if getattr(spec, key) is not None:
                    raise ValueError(f"{self.key}.{key}: does not apply to `choices`. Set it to null")
            return np.empty(0), np.empty(0), np.inf
        if spec.scale is None:
            if spec.pd or spec.offset is not None:
                raise ValueError(
                    f"{self.key}.scale: this key is required with {self.key}.offset or {self.key}.pd"
                )
            return (self.high - self.low) / 2, (self.high + self.low) / 2, spec.clip or 1.0
        scale = self._spread(spec.scale, "scale")
        if not scale.all():
            raise ValueError(f"{self.key}.scale: must not be 0")
        if spec.offset == "default_pose":
            return scale, default_pose(robot, self.joints, f"{self.key}.offset"), spec.clip or np.inf
        return (
            scale,
            self._spread(spec.offset or 0, "offset"),
            spec.clip or (1.0 if spec.relative else np.inf),
        )
