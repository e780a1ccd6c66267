"""Which export a path holds, and in which format."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from rtcontrol.config.importers.exports.export import Export
from rtcontrol.config.importers.exports.formats import holosoma, isaac_lab, mjlab, rl_gym, rl_sar, unitree
from rtcontrol.config.importers.exports.source import YAML_SUFFIXES, Source, policy_near, read_source
from rtcontrol.config.importers.exports.target import Target
from rtcontrol.errors import UserError

MAX_ENTRIES = 20_000
MAX_CANDIDATES = 200
_WHAT_IS_READ = (
    "init reads Unitree's deploy.yaml, rl_sar's config.yaml, unitree_rl_gym's configs, Isaac Lab's IO "
    "descriptors, and ONNX files with the metadata of mjlab or holosoma"
)


class Format(Protocol):
    @property
    def recognizes(self) -> Callable[[Source], bool]: ...

    @property
    def read(self) -> Callable[[Source, Target], Export]: ...


_FORMATS: tuple[Format, ...] = unitree, rl_sar, rl_gym, isaac_lab, mjlab, holosoma


def find_export(path: Path) -> tuple[Source, Format]:
    if path.is_dir():
        return _in_folder(path)
    if not path.is_file():
        raise UserError(f"--export: there is no file or folder {path}")
    if path.suffix.lower() in (*YAML_SUFFIXES, ".onnx"):
        source = read_source(path)
        if form := _format_of(source):
            return source, form
    raise UserError(f"{path} does not describe a policy: name the export's folder. {_WHAT_IS_READ}")


def _format_of(source: Source) -> Format | None:
    return next((form for form in _FORMATS if form.recognizes(source)), None)


def _in_folder(folder: Path) -> tuple[Source, Format]:
    files = sorted(_files(folder))
    unreadable = []
    found: dict[Path, tuple[Source, Format]] = {}
    for suffixes in YAML_SUFFIXES, (".onnx",):
        # A description says more than the metadata of the model that goes with it.
        described = {policy_near(description).resolve() for description in found}
        candidates = [
            file for file in files if file.suffix.lower() in suffixes and file.resolve() not in described
        ]
        if len(candidates) > MAX_CANDIDATES:
            raise UserError(f"{folder} has over {MAX_CANDIDATES} {suffixes[0]} files: name the export's own")
        for file in candidates:
            try:
                source = read_source(file)
            except UserError as error:
                unreadable.append(str(error))
                continue
            if form := _format_of(source):
                found[file.resolve()] = source, form
    sources = [
        (source, form)
        for source, form in found.values()
        if not (form is rl_gym and rl_gym.real_twin(source.path) in found)
    ]
    if len(sources) > 1:
        paths = "".join(f"\n  {source.path}" for source, _ in sources)
        raise UserError(f"{folder} holds {len(sources)} exports. Name one of them:{paths}")
    if not sources:
        causes = "".join(f"\n  {error}" for error in unreadable[:5])
        raise UserError(f"{folder} holds no export that can be read. {_WHAT_IS_READ}{causes}")
    return sources[0]


def _files(folder: Path) -> Iterator[Path]:
    entries = 0
    for parent, folders, names in os.walk(folder):
        entries += len(folders) + len(names)
        if entries > MAX_ENTRIES:
            raise UserError(f"{folder} has over {MAX_ENTRIES:,} files: name the export's own folder")
        folders[:] = [name for name in folders if not name.startswith(".")]
        files = (Path(parent, name) for name in names if not name.startswith("."))
        yield from (file for file in files if file.is_file())
