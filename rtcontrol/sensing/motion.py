"""A reference motion for a policy to follow, with a row for each tick."""

import math
from typing import NamedTuple

import numpy as np

from rtcontrol.config.assets import locate
from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Vector
from rtcontrol.errors import UserError, unknown
from rtcontrol.sensing.hinges import HingeChain
from rtcontrol.sensing.motion_files import Frames, read_frames

MAX_TICKS = 500_000
ORIENTATION = "motion.orientation"


class Reference(NamedTuple):
    positions: Vector
    velocities: Vector
    orientations: Vector
    """Of the anchor, as x, y, z, w. Level where no term reads them."""


class Motion:
    """The file is read when it is first needed: a learner or a watchdog does without it."""

    def __init__(self, robot: Robot) -> None:
        assert robot.motion
        self._spec = spec = robot.motion
        self._rate_hz = robot.rate_hz
        self._needs_orientation = any(term.source == ORIENTATION for term in robot.observation)
        self._reference: Reference | None = None
        self.joints = spec.joints or robot.moved_joints
        self.first_tick = round(spec.start_seconds * robot.rate_hz)
        """Counted from the file's first frame."""
        self._chain = HingeChain(spec.through or [])
        self._hinge_columns = self.columns(self._chain.joints, "motion.through")
        if "motion" in robot.sensors:
            raise ValueError("sensors.motion: that name stands for the reference motion here. Choose another")
        if spec.end_seconds is not None and spec.end_seconds <= spec.start_seconds:
            raise ValueError("motion.end_seconds: must be after start_seconds")

    @property
    def ticks(self) -> int:
        """After this many it has ended, and its last row stays."""
        return len(self.load().positions)

    def columns(self, joints: list[str], key: str) -> list[int]:
        for joint in joints:
            if joint not in self.joints:
                raise ValueError(f"{key}: in the motion, {unknown('joint', joint, self.joints)}")
        return [self.joints.index(joint) for joint in joints]

    def load(self) -> Reference:
        if self._reference is None:
            path = locate(self._spec.file)
            try:
                self._reference = self._at_ticks(read_frames(path).in_order_of(self.joints))
            except OSError as error:
                raise UserError(f"motion.file: cannot read {path}: {error.strerror}") from None
            except ValueError as error:
                raise UserError(f"motion.file: {path}: {error}") from None
        return self._reference

    def _at_ticks(self, frames: Frames) -> Reference:
        count, joints = frames.positions.shape
        if joints != len(self.joints):
            raise ValueError(f"it has {joints} joints, not {len(self.joints)}: list them in motion.joints")
        frames.check_heading(self.joints)
        rate_hz = self._spec.rate_hz or frames.rate_hz or self._rate_hz
        orientations = self._orientations(frames)
        for table in (frames.positions, frames.velocities, orientations):
            if table is not None and not np.isfinite(table).all():
                raise ValueError(f"frame {np.isfinite(table).all(1).argmin() + 1} holds NaN or infinity")
        velocities = frames.velocities
        if velocities is None:  # towards the next frame, and at the last as at the one before
            steps = np.diff(frames.positions, axis=0) * rate_hz
            velocities = np.concatenate((steps, steps[-1:])) if count > 1 else np.zeros((1, joints))

        moments = self._moments(count, rate_hz)
        before = moments.astype(np.intp)
        after = np.minimum(before + 1, count - 1)
        share = (moments - before)[:, None]
        # q and −q are one orientation, and the way between two frames must be the short one.
        sides = np.where((orientations[before] * orientations[after]).sum(1) < 0, -1.0, 1.0)[:, None]
        between = (1 - share) * orientations[before] + share * sides * orientations[after]
        between /= np.linalg.norm(between, axis=1, keepdims=True)
        positions = (1 - share) * frames.positions[before] + share * frames.positions[after]
        if self._hinge_columns:
            pairs = zip(between.tolist(), positions[:, self._hinge_columns].tolist(), strict=True)
            between = np.array([self._chain.orientation(body, angles) for body, angles in pairs])
        return Reference(positions, (1 - share) * velocities[before] + share * velocities[after], between)

    def _moments(self, count: int, rate_hz: float) -> Vector:
        """Where each tick falls, in frames."""
        seconds = (count - 1) / rate_hz
        start = self._spec.start_seconds
        if start > seconds:
            raise ValueError(f"it lasts {seconds:g} s, and motion.start_seconds is {start:g}")
        end = min(seconds, self._spec.end_seconds or seconds)
        if (end - start) * self._rate_hz >= MAX_TICKS:
            raise ValueError(f"it lasts over {MAX_TICKS:,} ticks: cut it with motion.end_seconds")
        ticks = math.floor((end - start) * self._rate_hz + 1e-6) + 1
        return np.minimum(start * rate_hz + np.arange(ticks) * (rate_hz / self._rate_hz), count - 1)

    def _orientations(self, frames: Frames) -> Vector:
        if not self._needs_orientation:
            return np.tile([0.0, 0.0, 0.0, 1.0], (len(frames.positions), 1))
        if frames.orientations is None:
            raise ValueError(f"it has neither body_quat_w nor ref_quat_xyzw, which {ORIENTATION} needs")
        bodies = frames.orientations.shape[1]
        body = self._spec.body
        if (body is None and bodies > 1) or (body or 0) >= bodies:
            raise ValueError(f"say in motion.body which of its bodies is the anchor, from 0 to {bodies - 1}")
        orientations = frames.orientations[:, body or 0]
        lengths = np.linalg.norm(orientations, axis=1)
        if (is_wrong := np.abs(lengths - 1) > 0.1).any():
            raise ValueError(f"the orientation in frame {is_wrong.argmax() + 1} is not a unit quaternion")
        return orientations / lengths[:, None]
