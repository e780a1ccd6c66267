"""YAML as people write and save it."""

import codecs
import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import yaml

from rtcontrol.errors import UserError

MAX_BYTES = 128 * 1024
MAX_DEPTH = 20
MAX_VALUES = 100_000
"""With aliases expanded."""

_TAG = "tag:yaml.org,2002:"
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
# YAML 1.2's scalars. PyYAML's own read 3e-4 as text, `on` as true, 010 as 8 and 1:30 as 90.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": rf"[-+]?{_DIGITS}",
    "float": rf"[-+]?(?:{_DIGITS}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        _refuse_duplicate_keys(node)
        return node

    def construct_list(self, node: Any) -> list[Any]:
        return self.construct_sequence(node, deep=True)


class PythonTag(NamedTuple):
    """What stands for a Python object that a program dumped. Nothing is imported or called."""

    name: str
    value: Any


class _TagLoader(_Loader):
    def construct_python_tag(self, name: str, node: Any) -> Any:
        value: Any = node.value
        if isinstance(node, yaml.SequenceNode):
            value = self.construct_sequence(node, deep=True)
        elif isinstance(node, yaml.MappingNode):
            value = self.construct_mapping(node, deep=True)
        return PythonTag(name, value)


def _check_limits(text: str, parser: Any) -> None:
    """On the events alone, so that nothing is built or expanded first."""
    values = 0
    sizes = dict[str, int]()
    begun: list[tuple[str, int]] = []
    for event in yaml.parse(text, parser):
        mark: Any = event.start_mark
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, before = begun.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.NodeEvent):
            if len(begun) >= MAX_DEPTH:
                raise _PastLimitError(problem=f"nested more than {MAX_DEPTH} deep", problem_mark=mark)
            anchor = event.anchor or ""
            if isinstance(event, yaml.CollectionStartEvent):
                begun.append((anchor, values))
                sizes[anchor] = MAX_VALUES + 1  # an alias inside its own anchor never ends
            values += sizes.get(anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if values > MAX_VALUES:
                raise _PastLimitError(problem=f"expands to over {MAX_VALUES:,} values", problem_mark=mark)


class _PastLimitError(yaml.MarkedYAMLError):
    pass


def _refuse_duplicate_keys(mapping: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in lines:
                problem = f"duplicate key '{key.value}', first given on line {lines[key.value]}: keep one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            lines[key.value] = key.start_mark.line + 1


class _Dumper(yaml.SafeDumper):
    """Quotes the text that our loader would take for a number."""


for _kind, _pattern in _SCALARS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor(_TAG + "int", lambda loader, node: int(node.value))
# ROS 2's launch marks the lists in a node's parameters so.
_Loader.add_constructor(_TAG + "python/tuple", _Loader.construct_list)
_TagLoader.add_multi_constructor(_TAG + "python/", _TagLoader.construct_python_tag)


def parse_yaml(text: str, source: str, python_tags: bool = False) -> Any:
    """With `python_tags`, those are read as `PythonTag`s. Otherwise they are refused."""
    try:
        try:  # libyaml is many times as fast, and the plain parser has the clearer words for a mistake
            _check_limits(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        except _PastLimitError:
            raise
        except (yaml.YAMLError, ValueError):
            _check_limits(text, yaml.SafeLoader)
        return yaml.load(text, _TagLoader if python_tags else _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tabs = ": indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        context = f" ({error.context})" if error.context and not tabs else ""
        raise UserError(f"{source}{line}: {error.problem}{context}{tabs}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{source} is not YAML text: {error}") from None


def read_yaml(path: Path, python_tags: bool = False) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is larger than the {MAX_BYTES // 1024} KiB that a YAML file may have")
    try:
        text = data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")  # what older Windows editors save
    # Pasting from a web page brings these, and nobody means them.
    text = text.replace("\u00a0", " ").replace("\u2212", "-")
    return parse_yaml(
        "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", text)), str(path), python_tags
    )


def dump_yaml(values: Any, width: int = 80, flow: bool | None = None) -> str:
    """Without `flow`, only the innermost lists and mappings are written in brackets."""
    return yaml.dump(
        values, Dumper=_Dumper, sort_keys=False, default_flow_style=flow, allow_unicode=True, width=width
    )
