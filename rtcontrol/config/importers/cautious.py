"""The cautious ranges and limits that a joint gets, from what is known of it."""

import math

from rtcontrol.config.importers.draft import Joint

SHARE = 0.25
"""Of a real joint's rated speed or effort."""
_MARGIN = 0.05


class Caution:
    def __init__(self, joint: Joint, simulated: bool) -> None:
        """A simulated joint cannot break, and gets all its strength: with a quarter it might not hold itself up."""
        self.joint = joint
        unit = 0.1 if joint.is_slide else 1.0
        share = 1.0 if simulated else SHARE
        low, high = joint.range or (-math.inf, math.inf)
        if (
            joint.range or joint.interface == "position"
        ):  # or it is a wheel, which turns on whatever is stated
            lowest, highest = joint.allowed_for("position")
            low = max(low, lowest)
            high = min(high, highest)
        has_ends = math.isfinite(high - low)
        self.pose = _default_pose(joint, low, high)
        margin = _MARGIN * (high - low) if has_ends else 0.0
        self.inner = min(low + margin, self.pose), max(high - margin, self.pose)
        """Its range less a margin, unless it stands in that."""
        reach = (0.5 if has_ends or simulated else 0.2) * unit
        self.near = max(self.inner[0], self.pose - reach), min(self.inner[1], self.pose + reach)
        speeds = _share_of(
            joint.speed, joint.allowed_for("velocity"), share, (4.0 if simulated else 0.5) * unit
        )
        self.speed = max(-speeds[0], speeds[1])
        if joint.interface == "position":
            self.speed = self.speed if simulated else min(self.speed, unit)
            is_gripper = joint.is_on_tendon and has_ends  # one that cannot shut is of no use
            self.command = (low, high) if is_gripper else self.near
        elif joint.interface == "velocity":
            self.command = speeds
        else:
            self.command = _share_of(joint.effort, joint.allowed_for("effort"), share, 1.0)
        self.following_error = 0.3 * unit
        self.goal = (
            self.pose
            + max((self.near[0] - self.pose, self.near[1] - self.pose), key=lambda way: (abs(way), way)) / 2
        )
        # A soft limit that it starts on would end each episode before its first step.
        self.soft = (
            (
                self.inner[0] if self.inner[0] < self.pose else low - margin,
                self.inner[1] if self.inner[1] > self.pose else high + margin,
            )
            if joint.range and joint.interface != "position"
            else None
        )
        self.hard = None
        if joint.range:  # the joint's own ends: it may well be parked beyond its controller's
            first, last = joint.range
            slack = _MARGIN * (last - first) / 5
            stands = self.pose if joint.pose is None else joint.pose
            self.hard = min(first, stands) - slack, max(last, stands) + slack


def _default_pose(joint: Joint, low: float, high: float) -> float:
    if joint.pose is not None:
        is_endless = math.isinf(low) and math.isinf(high)
        lowest, highest = (low, high) if is_endless else joint.allowed_for("position")
        return min(max(joint.pose, lowest), highest)
    if low < 0 < high or math.isinf(high - low):
        return min(max(0.0, low), high)
    return (low + high) / 2


def _share_of(
    rated: float | None, allowed: tuple[float, float], share: float, guess: float
) -> tuple[float, float]:
    """The range of a speed or an effort. The `guess` is for a direction of which nothing is known."""
    down, up = (min(abs(bound), rated or math.inf) for bound in allowed)
    return -(share * down if down < math.inf else guess), share * up if up < math.inf else guess
