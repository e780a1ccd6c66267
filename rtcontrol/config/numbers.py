"""The kinds of number that a robot file holds, and the sizes that each may have.

A number outside these is a slip of the keyboard, and would overflow or vanish somewhere far from its key.
"""

from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, WithJsonSchema

from rtcontrol.errors import unknown


class Sizes(NamedTuple):
    """How small and how large a number other than 0 may be."""

    smallest: float
    largest: float
    unit: str = ""

    def check(self, value: float) -> float:
        if abs(value) > self.largest:
            raise ValueError(
                f"{value!r:.30} is too large: its size may be {self.largest:.2g}{self.unit} at most"
            )
        if 0 < abs(value) < self.smallest:
            raise ValueError(
                f"{value!r} is too small: its size should be {self.smallest:.2g}{self.unit} at least"
            )
        return value


ANY_SIZE = Sizes(1.2e-38, 3.4028235e38)
"""What a float32 holds, as observations, actions and logs do. Poses may have rounding errors such as 1e-17."""
MAGNITUDE = Sizes(1e-12, ANY_SIZE.largest)
"""Of a scale or a limit, which other numbers are divided by."""
FACTOR = Sizes(1e-6, 1e6)
SECONDS = Sizes(1e-6, 1e9, " s")
"""Clocks count nanoseconds in 64 bits, which last for 9e9 s."""
MILLISECONDS = Sizes(1e-3, 1e12, " ms")


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def _number_schema(sizes: Sizes) -> dict[str, Any]:
    return {"type": "number", "minimum": -sizes.largest, "maximum": sizes.largest}


def _sized(sizes: Sizes) -> AfterValidator:
    return AfterValidator(sizes.check)


def _shown_up_to(sizes: Sizes) -> Any:
    """For editors alone: pydantic's own message would spell the bound out in full."""
    return Field(json_schema_extra={"maximum": sizes.largest})


class PerJoint:
    """Annotates one number for all joints, a list in order, or a number for each joint by name.

    With `any_word`, the valid words depend on other keys, and are checked with them.
    """

    def __init__(self, *words: str, sizes: Sizes = ANY_SIZE, any_word: bool = False) -> None:
        self._words = words
        self._sizes = sizes
        self._any_word = any_word

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return AfterValidator(self._check).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, Any]:
        one = _number_schema(self._sizes)
        by_name = {"type": "object", "additionalProperties": one}
        forms: list[dict[str, Any]] = [one, {"type": "array", "items": one}, by_name]
        forms += [{"enum": list(self._words)}] if self._words else []
        forms += [{"type": "string"}] if self._any_word else []
        return {"anyOf": forms}

    def _check(self, value: Any) -> Any:
        if isinstance(value, str) and (self._any_word or value in self._words):
            return value
        if isinstance(value, str) and self._words:
            raise ValueError(unknown("value", value, self._words) + ", or numbers")
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        if not all(map(is_number, items)):
            raise ValueError(
                f"should be a finite number, a list of them, or one for each joint, not {value!r:.60}"
            )
        for item in items:
            self._sizes.check(item)
        return value


def _range(sizes: Sizes) -> AfterValidator:
    def check(value: Any) -> list[float]:
        pair = value if isinstance(value, list) else [value, value]
        if len(pair) != 2 or not all(map(is_number, pair)):
            raise ValueError(f"should be a number or [low, high], not {value!r:.60}")
        if pair[0] > pair[1]:
            raise ValueError(f"low ({pair[0]}) is above high ({pair[1]})")
        return [float(sizes.check(bound)) for bound in pair]

    return AfterValidator(check)


def _range_schema(sizes: Sizes) -> WithJsonSchema:
    one = _number_schema(sizes)
    return WithJsonSchema({"anyOf": [one, {"type": "array", "items": one, "minItems": 2, "maxItems": 2}]})


def _above_zero(pair: list[float]) -> list[float]:
    if pair[0] <= 0:
        raise ValueError(f"should be factors above 0, such as [0.8, 1.2], not {pair}")
    return pair


Number = Annotated[float, _sized(ANY_SIZE), WithJsonSchema(_number_schema(ANY_SIZE))]
Positive = Annotated[float, Field(gt=0), _shown_up_to(MAGNITUDE), _sized(MAGNITUDE)]
PositiveOrZero = Annotated[float, Field(ge=0), _shown_up_to(MAGNITUDE), _sized(MAGNITUDE)]
Seconds = Annotated[float, Field(gt=0), _shown_up_to(SECONDS), _sized(SECONDS)]
SecondsOrZero = Annotated[float, Field(ge=0), _shown_up_to(SECONDS), _sized(SECONDS)]
Milliseconds = Annotated[float, Field(gt=0), _shown_up_to(MILLISECONDS), _sized(MILLISECONDS)]
Rate = Annotated[float, Field(ge=0.1, le=10_000)]
Chance = Annotated[float, Field(ge=0, lt=1), _sized(MAGNITUDE)]
Share = Annotated[float, Field(ge=0, le=1), _sized(MAGNITUDE)]
Count = Annotated[int, Field(ge=0, le=2**53)]

Numbers = Annotated[Any, PerJoint()]
Magnitudes = Annotated[Any, PerJoint(sizes=MAGNITUDE)]
Pose = Annotated[Any, PerJoint("default_pose")]
Range = Annotated[Any, _range(ANY_SIZE), _range_schema(ANY_SIZE)]
MillisecondRange = Annotated[Any, _range(MILLISECONDS), _range_schema(MILLISECONDS)]
Factors = Annotated[Any, _range(FACTOR), AfterValidator(_above_zero), _range_schema(FACTOR)]
