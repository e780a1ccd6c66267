"""A user's Python file or scene, together with the files that it needs."""

import ast
import contextlib
import hashlib
import html
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

_MAX_DATA_BYTES = 64 << 20
_XML_TAGS = ("include", "model")
_FOLDER_KEYS = ("assetdir", "meshdir", "texturedir")


@dataclass(frozen=True)
class Bundle:
    entry: str
    files: dict[str, bytes]
    """By their paths inside the bundle. The entry is one of them."""

    def differences(self, other: "Bundle") -> list[str]:
        """The files that are not the same in both. Their entries may differ in name."""
        theirs = {self.entry if name == other.entry else name: data for name, data in other.files.items()}
        return [name for name in self.files | theirs if self.files.get(name) != theirs.get(name)]

    def code_digest(self) -> str:
        """Without its data files, which the code may itself write."""
        others = sorted(name for name in self.files if name.endswith(".py") and name != self.entry)
        digest = hashlib.sha256()
        for name in (self.entry, *others):
            digest.update(hashlib.sha256(self.files[name]).digest())
        return digest.hexdigest()


def single_file(path: Path) -> Bundle:
    return Bundle(path.name, {path.name: path.read_bytes()})


def code_bundle(path: Path) -> Bundle:
    """With the modules that it imports from its own folder, and the files there that it names. Nothing is run."""
    files: dict[Path, bytes] = {}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        if file not in files:
            files[file] = file.read_bytes()
            if file.suffix == ".py":
                waiting += _needed_by(file, files[file], path.parent)
    return Bundle(path.name, {file.relative_to(path.parent).as_posix(): data for file, data in files.items()})


def _needed_by(file: Path, source: bytes, root: Path) -> Iterator[Path]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # loading the file tells of its faults
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(root, alias.name)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.relative_to(root).parts):
            package = file.parents[node.level - 1] if node.level else root
            for alias in node.names:
                yield from _module_files(package, ".".join(filter(None, (node.module, alias.name))))
    if any(isinstance(node, ast.Name) and node.id == "__file__" for node in nodes):
        texts = {
            node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
        }
        yield from _named_files(file.parent, texts)


def _module_files(folder: Path, name: str) -> Iterator[Path]:
    for part in name.split("."):
        yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder = folder / part


def _named_files(folder: Path, texts: set[str]) -> Iterator[Path]:
    """As in `Path(__file__).parent / "data" / "goals.csv"`."""
    for text in sorted(texts):
        parts = Path(text).parts
        if not parts or Path(text).is_absolute() or ".." in parts:
            continue
        path = folder / text
        with contextlib.suppress(OSError):  # most texts are no names, and some are too long for one
            if path.is_dir():
                yield from _named_files(path, texts - {text})
            elif path.is_file() and path.stat().st_size <= _MAX_DATA_BYTES:
                yield path


def scene_bundle(path: Path) -> Bundle:
    """With its includes, meshes, textures and the like, laid out as they are. Absolute paths become relative."""
    files: dict[Path, bytes] = {}
    _add_model(path, files)
    root = os.path.commonpath([file.parent for file in files])
    inside = {file.relative_to(root).as_posix(): data for file, data in files.items()}
    return Bundle(path.relative_to(root).as_posix(), inside)


class _Tags(HTMLParser):
    """As lenient as MuJoCo's own parser, which takes files that are not well-formed XML."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self.found: list[tuple[str, str, str]] = []
        """The tag, key and value of each attribute."""
        self.feed(os.fsdecode(data))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found += [(tag, key, value) for key, value in attrs if value]


def _add_model(main: Path, files: dict[Path, bytes]) -> None:
    parts = _with_includes(main)
    files |= {file: file.read_bytes() for file in parts}
    stated = [entry for attributes in parts.values() for entry in attributes]
    compiler = {key: value for tag, key, value in stated if tag == "compiler"}
    for file, attributes in parts.items():
        for tag, key, value in attributes:
            if tag == "compiler" and key in _FOLDER_KEYS:
                files[file] = _made_relative(files[file], value, main.parent)
            elif key.startswith("file"):
                folder_key = "texturedir" if tag == "texture" else "meshdir"
                folder = "" if tag in _XML_TAGS else compiler.get(folder_key, compiler.get("assetdir", ""))
                files[file] = _made_relative(files[file], value, main.parent / folder)
                # Where MuJoCo looks depends on its version, and on `strippath`.
                places = main.parent / folder, file.parent / folder, file.parent
                for needed in _existing([*(place / value for place in places), places[0] / Path(value).name]):
                    if needed in files:
                        continue
                    if tag == "model":
                        _add_model(needed, files)
                    else:
                        files[needed] = needed.read_bytes()


def _with_includes(main: Path) -> dict[Path, list[tuple[str, str, str]]]:
    parts: dict[Path, list[tuple[str, str, str]]] = {}
    waiting = [main]
    while waiting:
        file = waiting.pop(0)
        if file not in parts:
            parts[file] = _Tags(file.read_bytes()).found if file.suffix.lower() != ".mjb" else []
            for tag, key, value in parts[file]:
                if (tag, key) == ("include", "file"):
                    waiting += _existing([main.parent / value, file.parent / value])[:1]
    return parts


def _existing(paths: list[Path]) -> list[Path]:
    return [Path(plain) for plain in map(os.path.normpath, paths) if Path(plain).is_file()]


def _made_relative(data: bytes, value: str, base: Path) -> bytes:
    if Path(value).is_absolute():
        relative = html.escape(os.path.relpath(value, base))
        for quote in "\"'":
            for written in value, html.escape(value, quote=False):
                data = data.replace(
                    os.fsencode(quote + written + quote), os.fsencode(quote + relative + quote)
                )
    return data
