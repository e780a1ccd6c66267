"""What the sections share: ways to state a key with its description."""

from typing import Annotated, Any

from pydantic import Field

from rtcontrol.config.field_paths import full_type
from rtcontrol.settings import Settings

FieldName = Annotated[str, Field(pattern=r"^\w{1,60}$")]
WidthAndHeight = Annotated[list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=2, max_length=2)]


def key(description: str, default: Any = None, **rest: Any) -> Any:
    return Field(default, description=description, **rest)


def required(description: str, **rest: Any) -> Any:
    return Field(description=description, **rest)


def section(description: str, keys: type[Settings]) -> Any:
    return Field(description=description, default_factory=keys)


def shortened(values: Any, known: dict[str, str]) -> Any:
    """A type that we know goes by its short name, however it was written, unless `fields` maps it anew."""
    if not isinstance(values, dict) or not isinstance(values.get("type"), str):
        return values
    full = known.get(values["type"]) or full_type(values["type"]) or values["type"]
    short = None if values.get("fields") else next((name for name in known if known[name] == full), None)
    return values | {"type": short or full}
