"""Write the manual's generated files from the code: `python docs/make_reference.py`."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rtcontrol.cli.parser import build_parser
from rtcontrol.config.json_schema import Schema, robot_json_schema, whole_robot_schema
from rtcontrol.config.numbers import ANY_SIZE, FACTOR, MAGNITUDE, SECONDS
from rtcontrol.launcher.launch_arguments import ARGUMENTS

DOCS = Path(__file__).parent

_NOTICE = "<!-- Made by docs/make_reference.py from the descriptions in the code. Change those, and run it again. -->"
_KEYS_HEAD = f"""# Robot file reference

{_NOTICE}

This page lists every key. [The robot file](robot-file.md) shows how they fit together, and
[robot.schema.json](robot.schema.json) gives an editor the same descriptions.

Units are SI and radians, unless the key's name says otherwise. A key that takes *numbers* takes one number for all
joints, a list in the joints' order, or a mapping by joint name. A *range* is `[low, high]`, or one number for both.

Numbers must be finite, and one that is not 0 must have a size within these bounds:

| Kind of number | Smallest | Largest |
|---|---|---|
| A duration | {SECONDS.smallest:g} s | {SECONDS.largest:g} s |
| A scale, a tolerance, or a limit on speed | {MAGNITUDE.smallest:g} | {MAGNITUDE.largest:.2g} |
| A factor in `sim.randomize` | {FACTOR.smallest:g} | {FACTOR.largest:g} |
| Any other | {ANY_SIZE.smallest:g} | {ANY_SIZE.largest:.2g} |
"""
_COMMANDS_HEAD = f"""# Command reference

{_NOTICE}

This page lists every command and flag, as `rtcontrol COMMAND --help` does. [Commands](commands.md) explains what they
have in common.

The *parameter* beside a flag is its name under ROS. `ros2 run` takes it as `--ros-args -p steps:=100`, and the launch
files for `train`, `deploy` and `sim` take it as the launch argument `steps:=100`. A switch takes `true` or `false`.
The robot file's keys are [parameters too](ros.md#set-parameters).
"""
_WORDS = {"string": "text", "boolean": "true or false", "integer": "whole number", "number": "number"}
_LARGEST_SHOWN = 100_000
"""The page's head gives the larger bounds."""


def generated() -> dict[str, str]:
    """Each file's name and text."""
    return {
        "robot-file-reference.md": "\n".join([_KEYS_HEAD, *_key_tables()]),
        "command-reference.md": "\n".join([_COMMANDS_HEAD, *_command_tables()]),
        "robot.schema.json": json.dumps(robot_json_schema(), indent=1, ensure_ascii=False) + "\n",
    }


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]]) + "\n"


def _key_tables() -> Iterator[str]:
    schema = whole_robot_schema()
    sections = schema["$defs"]
    # A section that occurs twice, such as `safety.soft` and `safety.hard`, is listed at its first place.
    places: dict[str, str] = {}

    def rows(section: Schema, prefix: str) -> Iterator[list[str]]:
        for name, key in section["properties"].items():
            inner, between = _inner_section(key)
            default = "required" if name in section.get("required", ()) else _default(key)
            takes = f"the keys of `{places[inner]}`" if inner in places else _takes(key)
            takes += (
                {".N": ", in a list", ".NAME": ", by name"}[between] if inner in places and between else ""
            )
            yield [f"`{prefix}{name}`", takes, default, key["description"]]
            if inner and inner not in places:
                places[inner] = prefix + name
                yield from rows(sections[inner], f"{prefix}{name}{between}.")

    groups: dict[str, list[list[str]]] = {}
    for row in rows(schema, ""):
        groups.setdefault(row[0].strip("`").partition(".")[0], []).append(row)
    head = ["Key", "Takes", "Default", "Meaning"]
    yield "## Top-level keys\n"
    yield _table(head, [group[0] for group in groups.values()])
    for name, (own, *inner_rows) in groups.items():
        if inner_rows:
            yield f"## `{name}`\n\n{own[-1]}\n"
            yield _table(head, inner_rows)


def _inner_section(key: Schema) -> tuple[str | None, str]:
    """The section that a key holds, and what stands between the key and that section's keys."""
    key = next((form for form in key.get("anyOf", ()) if "items" in form or "patternProperties" in form), key)
    by_name = key.get("additionalProperties") or next(iter(key.get("patternProperties", {}).values()), None)
    for holder, between in ((key, ""), (key.get("items"), ".N"), (by_name, ".NAME")):
        for form in holder.get("anyOf", [holder]) if isinstance(holder, dict) else ():
            if "$ref" in form:
                return form["$ref"].rpartition("/")[2], between
    return None, ""


def _default(key: Schema) -> str:
    value = key.get("default")
    if value in (None, {}, []):
        return ""
    if isinstance(value, float):
        return f"`{value:g}`"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _takes(key: Schema) -> str:
    if "$ref" in key:
        return "keys"
    if "enum" in key or "examples" in key:
        words = [f"`{word}`" for word in key.get("enum") or [*key["examples"], "package/Type"]]
        return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
    if "anyOf" in key:
        return _one_of_several(key["anyOf"])
    if key["type"] == "array":
        return f"list of {key['minItems']}" if key.get("minItems", 0) == key.get("maxItems") else "list"
    if key["type"] == "object":
        return "mapping"
    return _WORDS[key["type"]] + _bounds(key)


def _one_of_several(forms: list[Schema]) -> str:
    if forms[0]["type"] == "string":
        return "a path, or a list of them"
    if "$ref" in forms[-1]:
        return ", or ".join(map(_takes, forms))
    if forms[1].get("maxItems") == 2:
        return "*range*"
    return ", or ".join(["*numbers*", *(_takes(form) for form in forms if "enum" in form)])


def _bounds(key: Schema) -> str:
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    shown = [name for name in signs if name in key and abs(key[name]) <= _LARGEST_SHOWN]
    return " and".join(f" {signs[name]} {key[name]:,g}" for name in shown)


def _command_tables() -> Iterator[str]:
    commands: Any = next(action for action in build_parser()._actions if action.dest == "command")
    jobs = [
        [f"[`{name}`](#{name})", _sentence(parser.description)] for name, parser in commands.choices.items()
    ]
    yield _table(["Command", "Job"], jobs)
    for name, parser in commands.choices.items():
        example = parser.epilog.removeprefix("example: ")
        yield f"## `{name}`\n\n{_sentence(parser.description)}\n\n```sh\n{example}\n```\n"
        actions = [action for action in parser._actions if action.dest != "help"]
        actions.sort(key=lambda action: bool(action.option_strings))
        if name in ARGUMENTS:
            yield _table(["Argument", "Parameter", "Meaning"], list(_rows_with_parameters(name, actions)))
        else:
            yield _table(["Argument", "Meaning"], [[_usage(one), _meaning(one)] for one in actions])


def _rows_with_parameters(command: str, actions: list[argparse.Action]) -> Iterator[list[str]]:
    by_flag = {argument.flag: argument for argument in ARGUMENTS[command].values()}
    for action in actions:
        argument = by_flag.pop("".join(action.option_strings), None)
        inverted = ":=false" if argument and argument.switch_on is False else ""
        yield [_usage(action), f"`{argument.name}{inverted}`" if argument else "", _meaning(action)]
    for flag, argument in by_flag.items():
        yield [f"`{flag}`", f"`{argument.name}`", _sentence(argument.meaning)]


def _usage(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else str(action.metavar or "")
    value = {"+": f"{value}...", "?": f"[{value}]"}.get(str(action.nargs), value)
    return "`" + " ".join([*action.option_strings, value]).strip() + "`"


def _meaning(action: argparse.Action) -> str:
    return _sentence(str(action.help)) + (" Required." if action.required and action.option_strings else "")


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


if __name__ == "__main__":
    for file_name, text in generated().items():
        (DOCS / file_name).write_text(text, encoding="utf-8")
