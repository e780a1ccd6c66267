"""What an IMU would read on another body, from the hinges between the two. A humanoid's waist is such a chain."""

from collections.abc import Sequence

from rtcontrol.config.schema.observation import Hinge
from rtcontrol.sensing.geometry import inverse, product, turn

_AXES = {
    "x": (1.0, 0.0, 0.0),
    "y": (0.0, 1.0, 0.0),
    "z": (0.0, 0.0, 1.0),
    "-x": (-1.0, 0.0, 0.0),
    "-y": (0.0, -1.0, 0.0),
    "-z": (0.0, 0.0, -1.0),
}


class HingeChain:
    """The bodies' frames are parallel when all its joints are at 0."""

    def __init__(self, hinges: Sequence[Hinge]) -> None:
        self.joints = [hinge.joint for hinge in hinges]
        self._axes = [_AXES[hinge.axis] for hinge in hinges]

    def orientation(self, first: Sequence[float], angles: Sequence[float]) -> Sequence[float]:
        """Of the last body, from that of the first."""
        orientation = first
        for axis, angle in zip(self._axes, angles, strict=True):
            orientation = product(orientation, turn(axis, angle))
        return orientation

    def angular_velocity(
        self, first: Sequence[float], angles: Sequence[float], speeds: Sequence[float]
    ) -> Sequence[float]:
        """Of the last body, from that of the first. Each is in its body's own frame."""
        velocity = first
        for axis, angle, speed in zip(self._axes, angles, speeds, strict=True):
            step = turn(axis, angle)
            carried = product(product(inverse(step), (*velocity, 0.0)), step)
            velocity = [carried[index] + axis[index] * speed for index in range(3)]
        return velocity
