"""The keys of the observation's terms and their history."""

from typing import Annotated, Literal

from pydantic import Field

from rtcontrol.config.numbers import (
    Count,
    Magnitudes,
    Number,
    Pose,
    Positive,
    Range,
    Seconds,
)
from rtcontrol.config.schema.keys import WidthAndHeight, key, required
from rtcontrol.config.values import Joints
from rtcontrol.settings import Settings


class Term(Settings):
    source: str = required(
        "Where the values come from: `SENSOR.FIELD`, `previous_action`, `constant` or `clock`.", alias="from"
    )
    joints: Joints | None = key("The joints to take from the field. Without it, they are the action's.")
    select: Annotated[list[Count], Field(min_length=1)] | None = key(
        "The positions to take from the field, counted from 0."
    )
    form: Literal["cos_sin", "sin_cos", "projected_gravity", "distance_bearing", "gray"] | None = key(
        "A conversion. `cos_sin` gives all cosines and then all sines, and `sin_cos` the reverse. "
        "`projected_gravity` turns an orientation into the unit vector of gravity in its frame. "
        "`distance_bearing` turns a position into its distance and bearing from the sensor `seen_from`. "
        "`gray` gives an image one channel in place of three.",
        alias="as",
    )
    seen_from: str | None = key(
        "For `distance_bearing`: the sensor from whose pose the position is seen. Both must be in the same "
        "frame."
    )
    offset: Pose = key("What is subtracted from the values.", 0)
    scale: Magnitudes = key("What the values are multiplied by, after the offset.", 1)
    clip: Positive | None = key("The largest size of a value, after the scale.")
    value: Annotated[list[Number], Field(min_length=1)] | None = key("For `constant`: the values.")
    period_seconds: Seconds | None = key("For `clock`: the time that one turn takes.")
    phases: Annotated[list[Number], Field(min_length=1)] | None = key(
        "For `clock`: where each of its hands starts, in turns."
    )
    crop: Annotated[list[Count], Field(min_length=4, max_length=4)] | None = key(
        "For an image: the part to keep, as `[left, top, width, height]` in the camera's pixels."
    )
    resize: WidthAndHeight | None = key(
        "For an image: the `[width, height]` that the policy sees. Each pixel is the mean of those that it "
        "covers. Without it, the size is the crop's, or else the sensor's `resolution`."
    )
    frames: Annotated[int, Field(ge=1, le=16)] | None = key(
        "For an image: the policy sees the images of this many of its last decisions, or else one. An "
        "episode's first image is repeated."
    )
    value_range: Range | None = key(
        "Required for an image of over 8 bits a pixel: the `[low, high]` values that become black and white. "
        "Depth is in metres, and `mono16` in the camera's counts."
    )


class History(Settings):
    length: int = key("How many ticks are stacked.", 1, ge=1, le=1000)
    stack: Literal["frame", "term"] = key(
        "`frame` puts all terms of one tick before those of the next. `term` puts all ticks of one term "
        "before those of the next.",
        "frame",
    )
    order: Literal["oldest_first", "newest_first"] = key("The order of the ticks.", "oldest_first")
    start: Literal["repeat", "zeros"] = key(
        "What stands for the ticks before an episode began: its first tick, or zeros.", "repeat"
    )
