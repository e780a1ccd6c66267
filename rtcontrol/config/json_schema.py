"""The robot file's JSON Schema, with which editors complete and check its keys."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from rtcontrol.config.schema import Robot, Term

Schema = dict[str, Any]

_EXTENDS = {
    "type": "string",
    "description": "A built-in robot's name, or another robot file's path. This file's keys are laid over its keys.",
}


class _Plain(GenerateJsonSchema):
    """Keys in the order of the code, without made-up titles, and without null as a form or a default."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Schema:
        is_absent = schema.get("default") is None
        return self.generate_inner(schema["schema"]) if is_absent else super().default_schema(schema)

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value


def whole_robot_schema() -> Schema:
    """Of a robot with every key in place, once `extends` and nulls have been resolved."""
    schema = Robot.model_json_schema(schema_generator=_Plain)
    schema["properties"] = {"extends": dict(_EXTENDS)} | schema["properties"]
    return schema


def robot_json_schema() -> Schema:
    """Of one file, which may inherit any key, or drop it with null. What keys mean together is not checked."""
    schema = whole_robot_schema()
    required = schema["required"]
    for section in (schema, *schema["$defs"].values()):
        section["additionalProperties"] = False
        if section["title"] != Term.__name__:  # a list is replaced whole, so a term inherits nothing
            section.pop("required", None)
            section["type"] = ["object", "null"]
        section["properties"] = {name: _or_null(key) for name, key in section["properties"].items()}
    head = {"$schema": GenerateJsonSchema.schema_dialect, "title": "rtcontrol robot file", "type": "object"}
    del schema["title"], schema["type"]
    return head | schema | {"if": {"not": {"required": ["extends"]}}, "then": {"required": required}}


def _or_null(key: Schema) -> Schema:
    key = dict(key)
    if isinstance(key.get("additionalProperties"), dict):
        key["additionalProperties"] = _or_null(key["additionalProperties"])
    if "anyOf" in key:
        key["anyOf"] = [_or_null(form) for form in key["anyOf"]]
    if "enum" in key:
        key["enum"] = [*key["enum"], None]
    if "type" in key:
        key["type"] = [key["type"], "null"]
    return key
