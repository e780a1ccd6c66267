"""The image terms of an observation. Together they make one uint8 frame (channels, height, width) a tick."""

from collections import deque
from typing import Any

import numpy as np

from rtcontrol.config.schema import Robot, Term
from rtcontrol.config.values import MAX_FRAME_BYTES, Pixels
from rtcontrol.sensing.encodings import Picture

_CONTRACT_KEYS = {"source", "form", "crop", "value_range"}
_KEYS = {*_CONTRACT_KEYS, "resize", "frames"}


def cameras(robot: Robot) -> list[str]:
    return [name for name, sensor in robot.sensors.items() if sensor.kind.picture]


def is_image_term(robot: Robot, term: Term) -> bool:
    return term.source.partition(".")[0] in cameras(robot)


def pack_frame(pixels: Pixels, taken_at: float) -> bytes:
    """For the way from the camera node to the policy node. `taken_at` is time.monotonic() as the image arrived."""
    return np.float64(taken_at).tobytes() + pixels.tobytes()


def unpack_frame(data: Any) -> tuple[Pixels, float]:
    taken_at = np.frombuffer(data, np.float64, 1).item() if len(data) >= 8 else -np.inf
    return np.frombuffer(data, np.uint8)[8:], taken_at


class FrameStack:
    """What a policy sees: an episode's last frames, oldest first. The first stands in for those before it."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._frames = deque[Pixels](maxlen=count)

    def push(self, frame: Pixels) -> Pixels:
        self._frames.extend([frame] * (1 if self._frames else self._count))
        return np.concatenate(self._frames)


class FrameLayout:
    """The channels are in the order of the cameras, and for each camera in the order of its terms."""

    def __init__(self, robot: Robot) -> None:
        self._terms: dict[str, list[Term]] = {name: [] for name in cameras(robot)}
        self._resolutions = {name: robot.sensors[name].resolution for name in self._terms}
        layouts = set()
        for number, term in enumerate(robot.observation):
            if is_image_term(robot, term):
                name = term.source.partition(".")[0]
                try:
                    layouts.add(
                        (*_checked_size(term, name, robot.sensors[name].resolution), term.frames or 1)
                    )
                except ValueError as error:
                    raise ValueError(f"observation.{number}: {error}") from None
                self._terms[name].append(term)
        self.channels: dict[str, slice] = {}
        count = 0
        for name, terms in self._terms.items():
            if not terms:
                raise ValueError(
                    f"sensors.{name}: no term reads this camera. Add {{from: {name}.image, resize: [84, 84]}}"
                )
            self.channels[name] = slice(count, count := count + sum(1 if t.form else 3 for t in terms))
        if len(layouts) > 1:
            raise ValueError(
                "observation: image terms are stacked, so all need the same `resize` and `frames`"
            )
        width, height, self.frames = layouts.pop()
        self.shape = count, height, width
        if count * height * width > MAX_FRAME_BYTES:
            raise ValueError(
                f"observation: a tick's images have {count * height * width:,} bytes, "
                f"and the limit is {MAX_FRAME_BYTES:,}: lower `resize`"
            )

    def contract(self) -> dict[str, Any]:
        contract: dict[str, Any] = {"images.shape": list(self.shape), "images.frames": self.frames}
        for number, term in enumerate(term for terms in self._terms.values() for term in terms):
            keys = term.model_dump(by_alias=True, exclude_none=True, include=_CONTRACT_KEYS)
            contract |= {f"images.{number}.{key}": value for key, value in keys.items()}
        return contract

    def process(self, camera: str, picture: Picture) -> Pixels:
        """This camera's channels of a frame. Training and deployment, in lockstep and in the graph, all use it."""
        from PIL import Image

        channels = []
        for term in self._terms[camera]:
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
            image = image.resize((self.shape[2], self.shape[1]), Image.Resampling.BOX)
            channels.append(
                np.atleast_3d(np.asarray(image.convert("L" if term.form else "RGB"))).transpose(2, 0, 1)
            )
        return np.concatenate(channels)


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
    for key, field in Term.model_fields.items():
        if key not in _KEYS and getattr(term, key) != field.default:
            raise ValueError(f"`{key}` does not apply to {term.source}")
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
