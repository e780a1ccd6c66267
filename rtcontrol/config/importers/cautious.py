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
        self.pose = joint.pose if joint.pose is not None else 0.0 if low < 0 < high else (low + high) / 2
        margin = _MARGIN * (high - low) if joint.range else 0.0
        self.inner = min(low + margin, self.pose), max(high - margin, self.pose)
        """Its range less a margin, unless it stands in that."""
        reach = (0.5 if joint.range or simulated else 0.2) * unit
        self.near = max(self.inner[0], self.pose - reach), min(self.inner[1], self.pose + reach)
        self.speed = share * joint.speed if joint.speed else (4.0 if simulated else 0.5) * unit
        if joint.interface == "position":
            self.speed = self.speed if simulated else min(self.speed, unit)
            self.command = self.near
        else:
            most = (
                self.speed if joint.interface == "velocity" else share * joint.effort if joint.effort else 1.0
            )
            self.command = -most, most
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
        self.hard = (
            (min(low, self.pose) - margin / 5, max(high, self.pose) + margin / 5) if joint.range else None
        )
