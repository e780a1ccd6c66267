"""A robot file's keys as ROS parameters, and back.

A parameter is a scalar, or a list of scalars of one type. So the terms of `observation` go by their numbers, and
any other value that does not fit is one parameter, which holds it as YAML text.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from rtcontrol.config.json_schema import Schema
from rtcontrol.config.loading import TEXT_KEYS, Values
from rtcontrol.config.yaml_text import parse_yaml

_TERMS = "observation"
_NAME_PART = re.compile(r"[\w/-]+")


def as_parameters(values: Values, prefix: str = "") -> Values:
    """By dotted name. What is empty is left out, since ROS has no type for it."""
    parameters: Values = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        if name == _TERMS:
            value = dict(enumerate(value))
        if isinstance(value, dict) and all(_NAME_PART.fullmatch(str(part)) for part in value):
            parameters |= as_parameters(value, f"{name}.")
        elif value is not None and value != []:
            parameters[name] = _parameter_value(value)
    return parameters


def _parameter_value(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    types = set(map(type, value))
    if isinstance(value, list) and types == {int, float}:
        return [float(item) for item in value]
    if isinstance(value, list) and types in ({bool}, {int}, {float}, {str}):
        return value
    return json.dumps(value, ensure_ascii=False)


def dotted(values: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested keys by their dotted names, as ROS reads a parameter file."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def as_assignments(parameters: Values, source: str) -> list[str]:
    """The parameters of one file, as the `KEY=VALUE` texts of `--set`."""
    values = {name: _key_value(name, value, source) for name, value in parameters.items()}
    return [
        f"{name}={value if name in TEXT_KEYS and isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in _with_whole_observation(values).items()
    ]


def _key_value(name: str, value: Any, source: str) -> Any:
    is_yaml = isinstance(value, str) and name not in TEXT_KEYS and value.startswith(("[", "{"))
    return parse_yaml(value, f"{source}: {name}") if is_yaml else value


def _with_whole_observation(values: Values) -> Values:
    """Terms that count up from 0, each with its `from`, are the whole list. Others change the terms that exist."""
    terms: dict[int, Values] = {}
    others = {}
    for name, value in values.items():
        if match := re.fullmatch(rf"{_TERMS}\.([0-9]{{1,5}})\.(.+)", name):
            *parents, last = match[2].split(".", 1)
            holder = terms.setdefault(int(match[1]), {})
            if parents and not isinstance(holder := holder.setdefault(parents[0], {}), dict):
                return values  # `--set` has the words for that
            holder[last] = value
        else:
            others[name] = value
    if terms and all("from" in terms.get(number, ()) for number in range(len(terms))):
        return others | {_TERMS: [terms[number] for number in range(len(terms))]}
    return values


def meaning(name: str, schema: Schema) -> str:
    """The description of the innermost key in a dotted name that has one, from `whole_robot_schema`."""
    text = ""
    key = schema
    for part in name.split("."):
        if "$ref" in key:
            key = schema["$defs"][key["$ref"].rpartition("/")[2]]
        inner = key.get("properties", {}).get(part) or key.get("items") or key.get("additionalProperties")
        if not isinstance(inner, dict):
            break
        key = inner
        text = key.get("description", text)
    return text
