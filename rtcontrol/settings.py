"""The base of all typed settings, and validation errors in the user's terms."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from rtcontrol.errors import UserError, unknown


class Settings(BaseModel):
    """Frozen and strictly typed: `true` and `"3"` are no numbers, but 1e6 is an integer and 1 a float."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        types = {field.alias or name: field.annotation for name, field in cls.model_fields.items()}
        for key in values:
            if key not in types:
                raise ValueError(unknown("key", key, types))
        return {key: _as_meant(value, types[key]) for key, value in values.items()}


_SWITCH_WORDS = {"yes": True, "on": True, "no": False, "off": False}


def _as_meant(value: Any, wanted: Any) -> Any:
    """Read `1e6` as an integer, and `on` as true only where a switch is wanted: it may be a joint's name."""
    if isinstance(value, list):
        return [_as_meant(item, wanted) for item in value]
    if isinstance(value, str) and wanted in (bool, bool | None):
        return _SWITCH_WORDS.get(value.lower(), value)
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


SettingsT = TypeVar("SettingsT", bound=Settings)


def validate(model: type[SettingsT], values: Any, source: str, prefix: str = "") -> SettingsT:
    """Build `model`, or raise a UserError with one line for each wrong key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        lines = dict.fromkeys(_describe(problem, prefix) for problem in error.errors())
        raise UserError(f"{source}: " + "\n  ".join(lines)) from None


_COMPARISONS = {
    "greater_than": "greater than",
    "greater_than_equal": "greater than or equal to",
    "less_than": "less than",
    "less_than_equal": "less than or equal to",
}


def _describe(problem: Mapping[str, Any], prefix: str) -> str:
    key = ".".join(str(part) for part in (prefix, *problem["loc"]) if part != "")
    if problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        text = "this key is required"
    elif problem["type"] in _COMPARISONS:  # pydantic's own words spell 1e30 out in full
        (bound,) = problem["ctx"].values()
        text = f"should be {_COMPARISONS[problem['type']]} {bound:g}, not {problem['input']!r:.60}"
    elif problem["type"] == "model_type":
        text = f"expected keys and values, not {problem['input']!r:.60}"
    else:
        text = f"{problem['msg'].replace('Input should', 'should')}, not {problem['input']!r:.60}"
    return f"{key}: {text}" if key else text
