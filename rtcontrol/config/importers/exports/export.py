"""What is known of a policy that others trained, in whichever format it came."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rtcontrol.config.loading import Values
from rtcontrol.config.values import spread

ByJoint = dict[str, float]


@dataclass
class Notes:
    """All that the export itself does not settle."""

    assumed: list[str] = field(default_factory=list)
    """What was taken from the trainer's conventions."""
    doubts: list[str] = field(default_factory=list)
    """What the user has to check."""
    missing: dict[str, str] = field(default_factory=dict)
    """The robot file's keys that the user has to give, each with its meaning."""


@dataclass
class Export:
    """A joint's target is offset + scale · action."""

    trainer: str
    policy: Path
    """Where the policy's file should be."""
    rate_hz: float
    joints: list[str]
    """All that are commanded, in the order of the hardware where the export tells it."""
    policy_joints: list[str]
    """Those that the policy moves, in the order of its action. The others are held."""
    default_pose: ByJoint | None
    kp: ByJoint
    kd: ByJoint
    scale: ByJoint
    observation: list[Values]
    notes: Notes
    offset: ByJoint = field(default_factory=dict)
    """A joint that is left out has its default pose, and a wheel has 0."""
    wheels: list[str] = field(default_factory=list)
    """The joints whose target is a speed."""
    max_effort: ByJoint = field(default_factory=dict)
    target_ranges: dict[str, list[float]] = field(default_factory=dict)
    lowest_action: ByJoint = field(default_factory=dict)
    highest_action: ByJoint = field(default_factory=dict)
    history: Values = field(default_factory=dict)
    history_is_unstated: bool = False
    """Its length then follows from the size of the model's input."""
    frame_size: int | None = None
    """How many values the terms of one tick have, if the export says."""
    inputs: Values = field(default_factory=dict)
    motion: Values = field(default_factory=dict)
    imu_site: str | None = None
    damping: ByJoint = field(default_factory=dict)
    """The kd of a limp robot."""
    keyframes: list[Values] = field(default_factory=list)
    """The way to stand up."""
    standing_gains: dict[str, ByJoint] = field(default_factory=dict)

    def limit_targets(self, joints: list[str], ranges: list[list[float]], key: str) -> None:
        if ranges and len(ranges) != len(joints):
            raise ValueError(f"{key}: needs a [low, high] for each of the {len(joints)} joints")
        self.target_ranges |= dict(zip(joints, ranges, strict=False))

    def with_names(self, names: list[str]) -> "Export":
        """For a robot that calls some joints otherwise. `names` are in the order of `joints`."""
        new = dict(zip(self.joints, names, strict=False))
        if len(names) != len(self.joints) or any(new.get(name, name) != name for name in names):
            raise ValueError(
                "to rename joints, --set action.joints needs a name for each of these, in this order: "
                + ", ".join(self.joints)
            )
        return replace(self, **{key: _renamed(value, new) for key, value in vars(self).items()})


def _renamed(value: Any, new: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {new.get(key, key): _renamed(item, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, new) for item in value]
    return new.get(value, value) if isinstance(value, str) else value


def by_joint(values: Any, joints: Sequence[str], key: str) -> ByJoint:
    """One number for all, or one for each in their order."""
    return dict(zip(joints, spread(values, joints, key).tolist(), strict=True))


def picked(items: Sequence[Any], indices: Sequence[int], key: str) -> list[Any]:
    for index in indices:
        if not 0 <= index < len(items):
            raise ValueError(f"{key}: {index} is no joint's number, as those go from 0 to {len(items) - 1}")
    if len(set(indices)) < len(indices):
        raise ValueError(f"{key}: a number stands in it twice")
    return [items[index] for index in indices]
