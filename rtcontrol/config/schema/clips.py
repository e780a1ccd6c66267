"""The keys of a clip, which is one number for ± that, or else a low and a high."""

from typing import Annotated, Any

from pydantic import WrapValidator, model_validator

from rtcontrol.config.numbers import MAGNITUDE, Numbers, Positive, is_number
from rtcontrol.config.schema.keys import key
from rtcontrol.settings import Settings


class Bounds(Settings):
    low: Numbers | None = key("The lowest values. Without it, there is no lowest.")
    high: Numbers | None = key("The highest values. Without it, there is no highest.")

    @model_validator(mode="after")
    def _bounds_something(self) -> "Bounds":
        if self.low is None and self.high is None:
            raise ValueError("needs a `low`, a `high` or both")
        return self


class TermBounds(Bounds):
    before_scale: bool = key("Clip after the offset and before the scale, and not after both.", False)


def _size_or(keys: type[Bounds]) -> WrapValidator:
    """Pydantic's own union would complain once for each of its forms."""

    def check(value: Any, handler: Any) -> Any:
        if isinstance(value, dict | keys):
            return keys.model_validate(value)
        if not is_number(value) or value <= 0:
            raise ValueError(f"should be a number greater than 0, or {{low: A, high: B}}, not {value!r:.60}")
        return float(MAGNITUDE.check(value))

    return WrapValidator(check)


ActionClip = Annotated[Positive | Bounds, _size_or(Bounds)]
TermClip = Annotated[Positive | TermBounds, _size_or(TermBounds)]
