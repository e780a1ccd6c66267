"""What a server is sent: x and the pictures, under the names and in the layouts of `policy.inputs`."""

from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.config.schema.running import PolicyInput
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.errors import UserError, unknown
from rtcontrol.policies.named_inputs import cut
from rtcontrol.sensing.images import FrameLayout, View

Value = Callable[[Vector32, Any], Any]
"""From x and the stacked frames."""


class RequestLayout:
    def __init__(self, description: Description) -> None:
        interface = description.robot.policy
        self._fields: list[tuple[list[str], Value]] = []
        for name, spec in interface.inputs.items():
            try:
                if not isinstance(spec, PolicyInput):
                    raise ValueError("a server is not asked at every tick, so it cannot count them")
                self._fields.append((spec.path or [name], _value(spec, description)))
            except ValueError as error:
                raise UserError(f"policy.inputs.{name}: {error}") from None
        if not interface.inputs:
            self._fields.append((["state"], lambda observation, image: observation))
            if description.spaces.frame:
                self._fields.append((["image"], lambda observation, image: image))
        if interface.prompt is not None:
            self._fields.append(([interface.prompt_name], lambda observation, image: interface.prompt))
        for (path, _), (other, _) in permutations(self._fields, 2):
            if other[: len(path)] == path:
                raise UserError(
                    f"policy.inputs: two things would be sent as {path}: give one another name or `path`"
                )

    def request(self, observation: Vector32, image: Pixels | None) -> dict[str, Any]:
        request: dict[str, Any] = {}
        for path, value in self._fields:
            holder = request
            for name in path[:-1]:
                holder = holder.setdefault(name, {})
            holder[path[-1]] = value(observation, image)
        return request


def _value(spec: PolicyInput, description: Description) -> Value:
    if spec.image is None:
        places = cut(spec, description.observation)
        return lambda observation, image: observation[places]
    if description.images is None:
        raise ValueError("the robot file has no camera")
    return _picture(spec, description.images, _view(spec.image, description.images))


def _view(name: str, images: FrameLayout) -> View:
    found = [view for view in images.views if view.term.source == name]
    if not found:
        raise ValueError(unknown("image term", name, {view.term.source for view in images.views}))
    if len(found) > 1:
        raise ValueError(f"'{name}' could be any of {len(found)} terms: keep one image term for that camera")
    return found[0]


def _picture(spec: PolicyInput, images: FrameLayout, view: View) -> Value:
    width, height = spec.pad_to or (view.width, view.height)
    if width < view.width or height < view.height:
        raise ValueError(
            f"pad_to is smaller than the term's picture, {[view.width, view.height]}: lower its `resize`"
        )
    top = (height - view.height) // 2
    left = (width - view.width) // 2
    margins = (0, 0), (top, height - view.height - top), (left, width - view.width - left)

    def value(observation: Vector32, image: Pixels) -> Pixels:
        newest = image[-images.shape[0] :]
        picture = np.pad(images.picture(view, newest[images.channels[view.camera]]), margins)
        return picture if spec.channels == "first" else picture.transpose(1, 2, 0)

    return value
