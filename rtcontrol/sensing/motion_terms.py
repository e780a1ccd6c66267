"""The terms that show a policy its reference motion."""

from collections.abc import Sequence

import numpy as np

from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.values import Vector32
from rtcontrol.sensing.geometry import Quaternion, heading, inverse, product, turn, two_columns
from rtcontrol.sensing.motion import ORIENTATION, Motion
from rtcontrol.sensing.reading_layout import ReadingLayout
from rtcontrol.sensing.sensor_terms import orientation_through
from rtcontrol.sensing.sources import Source, Values

MOTION_KEYS = {
    "motion.position": ("joints", "zeroed"),
    "motion.velocity": ("joints", "zeroed"),
    ORIENTATION: ("seen_from", "through"),
    "motion.phase": (),
}
"""Each source, and the keys that it takes."""
_UP = (0.0, 0.0, 1.0)


def motion_values(robot: Robot, term: Term, layout: ReadingLayout, motion: Motion) -> Values:
    if term.source == ORIENTATION:
        return _orientation(term, layout, motion)
    if term.source == "motion.phase":
        return _phase(motion)
    moved = [joint for joint in robot.moved_joints if joint in motion.joints]
    joints = term.joints or moved or motion.joints
    columns = np.array(motion.columns(joints, "joints"))

    def begin() -> Source:
        reference = motion.load()
        table = reference.positions if term.source == "motion.position" else reference.velocities
        last = motion.ticks - 1
        return lambda readings, action, ticks: table[min(ticks, last)][columns].tolist()

    return Values(len(joints), begin, joints)


def _phase(motion: Motion) -> Values:
    def begin() -> Source:
        last = max(1, motion.ticks - 1)
        return lambda readings, action, ticks: [min(ticks / last, 1.0)]

    return Values(1, begin)


def _orientation(term: Term, layout: ReadingLayout, motion: Motion) -> Values:
    """The reference's anchor in the frame of the robot's, with the motion turned to start the way the robot faces."""
    measure = orientation_through(f"{term.seen_from}.orientation", term.through or [], layout)

    def begin() -> Source:
        table = motion.load().orientations
        last = motion.ticks - 1
        alignment: Quaternion | None = None

        def source(readings: list[float], action: Vector32, ticks: int) -> Sequence[float]:
            nonlocal alignment
            measured = measure(readings, action, ticks)
            wanted = table[min(ticks, last)].tolist()
            if alignment is None:
                alignment = turn(_UP, heading(measured) - heading(wanted))
            return two_columns(product(inverse(measured), product(alignment, wanted)))

        return source

    return Values(6, begin)
