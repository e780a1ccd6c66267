"""What the frozen networks make of each frame. The camera's process runs it, and in lockstep the loop itself."""

from pathlib import Path

import numpy as np

from rtcontrol.config.schema import Robot
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.errors import UserError
from rtcontrol.sensing.images import FrameLayout, View
from rtcontrol.vision.detector import Detector
from rtcontrol.vision.encoder import Encoder


class Sight:
    def __init__(self, robot: Robot, images: FrameLayout) -> None:
        self._images = images
        self._detector = (
            Detector(Path(robot.detector.file), robot.realtime.provider) if robot.detector else None
        )
        self._detected: list[tuple[View, Encoder]] = []
        for keys, encoder in self._detector.views if self._detector else ():
            view = next((view for view in images.views if view.picture_keys == keys), None)
            if view is None:
                raise UserError(
                    f"detector.file: it was trained on pictures of {keys}, and no image term gives those. "
                    "Add such a term, with `observed: false` if the policy is not to see it"
                )
            self._detected.append((view, encoder))
        self._encoded = [(view, view.encoder) for view in images.views if view.encoder]
        for _, encoder in self._encoded + self._detected:
            encoder.load()
        self._newest: dict[tuple[View, str], Vector32] = {}

    def probability(self, frame: Pixels) -> float:
        """Of success, in a whole frame, which may be flat. It needs a detector."""
        assert self._detector
        pictures = dict(zip(self._images.views, self._images.pictures(frame), strict=True))
        return self._detector.probability(
            [encoder.encode(pictures[view]) for view, encoder in self._detected]
        )

    def see(self, camera: str, channels: Pixels) -> Vector32:
        """The camera's features and then, with a detector, the probability of success by all cameras' newest."""
        fresh: dict[tuple[View, str], Vector32] = {}
        for view, encoder in self._encoded + self._detected:
            if view.camera == camera and (view, encoder.digest) not in fresh:
                fresh[view, encoder.digest] = encoder.encode(self._images.picture(view, channels))
        self._newest |= fresh
        values = [fresh[view, encoder.digest] for view, encoder in self._encoded if view.camera == camera]
        if self._detector:
            keys = [(view, encoder.digest) for view, encoder in self._detected]
            has_seen_all = all(key in self._newest for key in keys)
            probability = (
                self._detector.probability([self._newest[key] for key in keys]) if has_seen_all else 0
            )
            values.append(np.array([probability], np.float32))
        return np.concatenate([np.empty(0, np.float32), *values])
