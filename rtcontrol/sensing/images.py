"""The image terms of an observation. Together they make one uint8 frame (channels, height, width) a tick."""

import math
from collections import deque
from typing import Any

import numpy as np

from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.values import MAX_FRAME_BYTES, Pixels, Vector32
from rtcontrol.sensing.encodings import Picture
from rtcontrol.vision.encoder import Encoder, Recipe

DETECTOR_FIELD = "detector.probability"
_CONTRACT_KEYS = {"source", "form", "crop", "value_range"}
_KEYS = {*_CONTRACT_KEYS, "resize", "observed"}
_KEYS_FOR_PIXELS = {*_KEYS, "frames"}
_KEYS_FOR_FEATURES = {*_KEYS, "encoder", "stage", "keypoints", "history"}


def cameras(robot: Robot) -> list[str]:
    return [name for name, sensor in robot.sensors.items() if sensor.kind.picture]


def pack_frame(pixels: Pixels, seen: Vector32, taken_at: float) -> bytes:
    """For the way from the camera node to the policy node. `taken_at` is time.monotonic() as the image arrived."""
    return np.float64(taken_at).tobytes() + seen.tobytes() + pixels.tobytes()


def unpack_frame(data: Any, seen_size: int) -> tuple[Pixels, Vector32, float]:
    start = 8 + 4 * seen_size
    if len(data) < start:
        return np.empty(0, np.uint8), np.empty(0, np.float32), -np.inf
    taken_at = np.frombuffer(data, np.float64, 1).item()
    return np.frombuffer(data, np.uint8)[start:], np.frombuffer(data, np.float32, seen_size, 8), taken_at


class FrameStack:
    """What a policy sees: an episode's last frames, oldest first. The first stands in for those before it."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._frames = deque[Pixels](maxlen=count)

    def push(self, frame: Pixels) -> Pixels:
        self._frames.extend([frame] * (1 if self._frames else self._count))
        return np.concatenate(self._frames)


class View:
    """One image term."""

    def __init__(self, robot: Robot, number: int, first_channel: int) -> None:
        self.number = number
        """Its place in the observation."""
        self.term = term = robot.observation[number]
        self.camera = term.source.partition(".")[0]
        self.width, self.height = _checked_size(term, self.camera, robot.sensors[self.camera].resolution)
        self.channels = slice(first_channel, first_channel + (1 if term.form else 3))
        """Among those of its camera."""
        self.picture_keys = term.model_dump(by_alias=True, exclude_none=True, include=_CONTRACT_KEYS)
        """All that decides its pixels."""
        self.picture_keys["resize"] = [self.width, self.height]
        self.encoder = None
        if term.encoder:
            stated = {"stage": term.stage, "keypoints": term.keypoints}
            recipe = Recipe(self.width, self.height)._replace(
                **{key: one for key, one in stated.items() if one}
            )
            self.encoder = Encoder(term.encoder, recipe, robot.realtime.provider)
        self.gives_pixels = not term.encoder and term.observed is not False
        """Whether the policy sees the picture itself."""


class FrameLayout:
    """The channels are in the order of the cameras, and for each camera in the order of its terms.

    A frame is as large as its largest picture. A smaller one lies in the middle of its channels, with black around it.
    """

    def __init__(self, robot: Robot) -> None:
        self._resolutions = {name: robot.sensors[name].resolution for name in cameras(robot)}
        self.views: list[View] = []
        self.channels: dict[str, slice] = {}
        count = 0
        for name in cameras(robot):
            own = 0
            for number, term in enumerate(robot.observation):
                if term.source.partition(".")[0] == name:
                    try:
                        self.views.append(View(robot, number, own))
                    except ValueError as error:
                        raise ValueError(f"observation.{number}: {error}") from None
                    own = self.views[-1].channels.stop
            if not own:
                raise ValueError(
                    f"sensors.{name}: no term reads this camera. Add {{from: {name}.image, resize: [84, 84]}}"
                )
            self.channels[name] = slice(count, count := count + own)
        self.gives_pixels = self.views[0].gives_pixels
        self.frames = self.views[0].term.frames or 1
        if any(view.gives_pixels != self.gives_pixels for view in self.views):
            raise ValueError(
                "observation: a policy sees the pixels of all image terms or of none. "
                "Give each of them an `encoder` or `observed: false`, or give none of them either"
            )
        if any((view.term.frames or 1) != self.frames for view in self.views):
            raise ValueError("observation: image terms are stacked, so all need the same `frames`")
        self.shape = count, max(view.height for view in self.views), max(view.width for view in self.views)
        if math.prod(self.shape) > MAX_FRAME_BYTES:
            raise ValueError(
                f"observation: a tick's images have {math.prod(self.shape):,} bytes, each counted at the size of "
                f"the largest, and the limit is {MAX_FRAME_BYTES:,}: lower `resize`"
            )

    @property
    def encoders(self) -> list[Encoder]:
        return [view.encoder for view in self.views if view.encoder]

    def feature_count(self, camera: str) -> int:
        return sum(view.encoder.recipe.size for view in self.views if view.encoder and view.camera == camera)

    def contract(self) -> dict[str, Any]:
        contract: dict[str, Any] = {"images.shape": list(self.shape), "images.frames": self.frames}
        for number, view in enumerate(self.views):
            keys = dict(view.picture_keys)
            if (view.height, view.width) == self.shape[1:]:
                del keys["resize"]
            if view.encoder:
                keys["encoder"] = view.encoder.digest
            if view.term.observed is False:
                keys["observed"] = False
            contract |= {f"images.{number}.{key}": value for key, value in keys.items()}
        return contract

    def picture(self, view: View, channels: Pixels) -> Pixels:
        """A term's own (channels, height, width), as a view into its camera's channels."""
        top = (self.shape[1] - view.height) // 2
        left = (self.shape[2] - view.width) // 2
        return channels[view.channels, top : top + view.height, left : left + view.width]

    def pictures(self, frame: Pixels) -> list[Pixels]:
        """Those of all `views`, as views into a whole frame, which may be flat."""
        frame = frame.reshape(self.shape)
        return [self.picture(view, frame[self.channels[view.camera]]) for view in self.views]

    def process(self, camera: str, picture: Picture) -> Pixels:
        """This camera's channels of a frame. Training and deployment, in lockstep and in the graph, all use it."""
        from PIL import Image

        own = self.channels[camera]
        channels = np.zeros((own.stop - own.start, *self.shape[1:]), np.uint8)
        for view in (view for view in self.views if view.camera == camera):
            term = view.term
            stated = self._resolutions[camera]
            found = [picture.shape[1], picture.shape[0]]
            if term.crop and stated not in (None, found):
                raise ValueError(
                    f"it has {found} pixels, but the crop is meant for the `resolution` {stated}"
                )
            left, top, width, height = term.crop or (0, 0, picture.shape[1], picture.shape[0])
            if left + width > picture.shape[1] or top + height > picture.shape[0]:
                raise ValueError(
                    f"the crop {term.crop} reaches outside its {picture.shape[1]}×{picture.shape[0]} pixels. "
                    "Make the crop smaller, or the camera's `resolution` larger"
                )
            pixels = _eight_bits(picture[top : top + height, left : left + width], term)
            image = Image.fromarray(np.ascontiguousarray(pixels))
            image = image.resize((view.width, view.height), Image.Resampling.BOX)
            shades = np.atleast_3d(np.asarray(image.convert("L" if term.form else "RGB")))
            self.picture(view, channels)[:] = shades.transpose(2, 0, 1)
        return channels


def _eight_bits(picture: Picture, term: Term) -> Pixels:
    """The range is stated, and never taken from a frame, so that a shade always means the same."""
    if picture.dtype == np.uint8:
        if term.value_range:
            raise ValueError(
                "it has 8 bits a pixel, so remove its term's `value_range`, which is for depth or 16 bits"
            )
        return picture
    if not term.value_range:
        raise ValueError(
            "it has over 8 bits a pixel, so its term needs `value_range: [low, high]`, the values that "
            "become black and white. Depth is in metres"
        )
    low, high = term.value_range
    shades = (picture.clip(low, high) - low) * (255 / (high - low))
    pixels: Pixels = np.fmax(shades, 0).round().astype(np.uint8)  # fmax makes NaN black
    return pixels


def _checked_size(term: Term, camera: str, resolution: list[int] | None) -> list[int]:
    if term.source != f"{camera}.image":
        raise ValueError(f"a camera's only field is {camera}.image")
    if term.encoder and term.frames:
        raise ValueError("`frames` stacks pixels. To stack an encoder's features, give the term a `history`")
    allowed = _KEYS if term.observed is False else _KEYS_FOR_FEATURES if term.encoder else _KEYS_FOR_PIXELS
    for key, field in Term.model_fields.items():
        if key not in allowed and getattr(term, key) != field.default:
            why = " with `observed: false`" if term.observed is False else " without an `encoder`"
            raise ValueError(f"`{key}` does not apply to {term.source}" + why * (key in _KEYS_FOR_FEATURES))
    if term.form not in (None, "gray"):
        raise ValueError(f"`as: {term.form}` does not apply to {term.source}, which takes only `as: gray`")
    if term.crop and min(term.crop[2:]) < 1:
        raise ValueError("crop: should be [left, top, width, height], with a width and a height above 0")
    if term.value_range and term.value_range[1] - term.value_range[0] < 1e-6:
        raise ValueError("value_range: should be [low, high], with high above low")
    size = term.resize or (term.crop[2:] if term.crop else resolution)
    if size is None:
        raise ValueError(f"{term.source} needs `resize: [width, height]`")
    return size
