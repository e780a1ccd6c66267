"""The keys of a learned detector of success."""

from typing import Annotated

from pydantic import Field, model_validator

from rtcontrol.config.numbers import Count, Number, Share
from rtcontrol.config.schema.keys import key, required
from rtcontrol.settings import Settings

DEFAULT_THRESHOLD = 0.5


class StateCheck(Settings):
    source: str = required("The field to check, such as `tool.position`.", alias="from")
    select: Annotated[list[Count], Field(min_length=1)] | None = key(
        "The positions to take from the field, counted from 0."
    )
    low: Number | None = key("The least that each value may be.")
    high: Number | None = key("The most that each value may be.")

    @model_validator(mode="after")
    def _has_a_bound(self) -> "StateCheck":
        if self.low is None and self.high is None:
            raise ValueError("give `low`, `high` or both")
        return self


class SuccessDetector(Settings):
    file: str = required("The file that `rtcontrol detector` wrote.")
    threshold: Share = key(
        "The probability from which a frame looks like success.", DEFAULT_THRESHOLD, gt=0, lt=1
    )
    frames: int = key("For how many ticks in a row the newest frames have to look like it.", 2, ge=1, le=1000)
    checks: list[StateCheck] = key(
        "What the robot's own state has to be as well, at each of those ticks.", []
    )
