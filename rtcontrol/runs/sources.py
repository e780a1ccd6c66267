"""A run's own copies of the user's code, scene, motion, arms' models and base policy, so that it can be moved."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from rtcontrol.config.assets import PACKAGE_URL
from rtcontrol.config.loading import FileKey
from rtcontrol.config.schema.detector import SuccessDetector
from rtcontrol.errors import UserError
from rtcontrol.policies.onnx_files import external_files
from rtcontrol.runs.bundles import Bundle, code_bundle, scene_bundle, single_file
from rtcontrol.runs.files import unused, write_atomically, write_json
from rtcontrol.settings import Settings, validate
from rtcontrol.vision.encoder import digest_of

FORMAT = 1
_DATA = ("scene", "motion", "model", "base")
"""The kinds that are not code."""
_URDF_ROOT = re.compile(rb"<robot[\s>]")


class _Source(Settings):
    origin: str
    """The file that was copied, as an absolute path."""
    copy_name: str = Field(alias="copy")
    """The copy, as a path inside the run folder."""
    digest: str = ""
    """Of a task's code as the run last used it."""


class _Record(Settings):
    format: int = FORMAT
    made_in: str
    sources: dict[str, _Source] = Field(default_factory=dict)


class Sources:
    """A setting is `FILE` for data, and `FILE:NAME` for code. Any that names no file passes unchanged."""

    def __init__(self, run: Path) -> None:
        self._run = run.resolve()
        self.file = run / "sources.json"
        self._record = self._read()

    @property
    def has_moved(self) -> bool:
        return self._record.made_in != str(self._run)

    def keep(self, kind: FileKey, setting: str) -> str:
        """Copy its files into the run, and return the setting for the copy. No earlier copy is ever replaced."""
        path, name = _split(kind, setting)
        if path is None or not path.is_file():
            return setting
        source = self._record.sources.get(kind)
        bundle = self._bundle(kind, path)
        if path.is_relative_to(self._run):
            origin = source.origin if source else str(path)
            copy = path
        else:
            origin = source.origin if source and path == self._origin(source) else str(path)
            copy = self._find_copy(kind, bundle) or self._write(kind, bundle)
        inside = copy.relative_to(self._run).as_posix()
        digest = bundle.code_digest() if kind == "task" else ""
        self._record.sources[kind] = _Source(origin=origin, copy=inside, digest=digest)
        return inside + name

    def adopt(self, task: str | None) -> None:
        """Note where the task of a folder from the first release came from, as its robot file says."""
        path, _ = _split("task", task or "")
        if path and "task" not in self._record.sources and (pair := self._task_files(path)):
            inside = pair[1].relative_to(self._run).as_posix()
            self._record.sources["task"] = _Source(origin=str(pair[0]), copy=inside)

    def save(self) -> None:
        if self._record.sources:
            write_json(self.file, self._record.model_dump(by_alias=True))

    def task_to_use(self, setting: str) -> str:
        """The run's copy of the task that its robot file names.

        While the original is the same, that serves, as the task may need more of the project than was copied.
        """
        path, name = _split("task", setting)
        if path is None or not (pair := self._task_files(path)):
            return setting
        origin, copy = pair
        if not _is_readable(origin):
            return f"{copy}{name}"
        # The first release's copy cannot stand alone where the task imports its neighbours.
        lacks_its_modules = origin == path and len(code_bundle(origin).files) > 1
        return f"{copy if self._edited('task', origin, copy) and not lacks_its_modules else origin}{name}"

    def extra_loss_to_use(self, setting: str) -> str:
        """The original while that is the same as the copy, as for a task."""
        path, name = _split("extra_loss", setting)
        source = self._record.sources.get("extra_loss")
        if source is None or path != self._run / source.copy_name or path is None:
            return setting
        origin = self._origin(source)
        return (
            f"{origin}{name}"
            if _is_readable(origin) and not self._edited("extra_loss", origin, path)
            else setting
        )

    def task_to_resume(self, stored: str | None, given: str | None) -> str | None:
        """Steps that two tasks have rewarded must not be learned from as one, so a resume keeps its own."""
        stored_path, stored_name = _split("task", stored or "")
        path, name = _split("task", given or "")
        pair = self._task_files(stored_path) if stored_path else None
        if pair is None and given == stored:
            return given
        if stored and pair and path and name == stored_name:
            # The original may have been edited, and then the copy is meant.
            task = self.task_to_use(stored) if path in pair else f"{path}{name}"
            file = Path(task.removesuffix(name))
            if file.is_file() and self._has_the_code_of(file, pair[1]):
                return task
        way = f", or copy it over {pair[1]} to mix them on purpose" if pair and path else ""
        raise UserError(
            f"the task {given} is not the one that {self._run} was started with, and a resume would mix two "
            f"rewards. Start a new run with --init-from{way}"
        )

    def edits(self, task: str | None) -> Iterator[tuple[FileKey, str]]:
        """Words for each original that is no longer what the run has. `task` is as its robot file names it."""
        pairs: dict[FileKey, tuple[Path, Path] | None] = {}
        path, _ = _split("task", task or "")
        pairs["task"] = self._task_files(path) if path else None
        for kind in ("extra_loss", "scene"):
            if source := self._record.sources.get(kind):
                pairs[kind] = self._origin(source), self._run / source.copy_name
        for kind, pair in pairs.items():
            if pair and (names := self._edited(kind, *pair)):
                origin, copy = pair
                changed = f"the {kind.replace('_', ' ')} {origin} has changed since the run copied it"
                is_used = kind != "task" or self.task_to_use(task or "").startswith(str(copy))
                using = f". The run uses its own copy, {copy}" if is_used else ""
                yield kind, f"{changed} (in {', '.join(names[:5])}){using}"

    def own_task_was_edited(self) -> bool:
        source = self._record.sources.get("task")
        if source is None or not (self._run / source.copy_name).is_file():
            return False
        return self._bundle("task", self._run / source.copy_name).code_digest() != source.digest

    def _task_files(self, path: Path) -> tuple[Path, Path] | None:
        """The original and the copy. The first release named the original, and copied only that one file."""
        if not path.is_relative_to(self._run):
            return (path, self._run / "task.py") if (self._run / "task.py").is_file() else None
        source = self._record.sources.get("task")
        if source is None or self._run / source.copy_name != path or not path.is_file():
            return (path, path) if path.is_file() else None
        return self._origin(source), path

    def _origin(self, source: _Source) -> Path:
        """In a project that was copied or renamed with the run inside it, that project's own file."""
        moved = Path(os.path.normpath(self._run / os.path.relpath(source.origin, self._record.made_in)))
        return moved if _is_readable(moved) else Path(source.origin)

    def _has_the_code_of(self, file: Path, copy: Path) -> bool:
        return self._comparable("task", file).code_digest() == self._comparable("task", copy).code_digest()

    def _comparable(self, kind: FileKey, path: Path) -> Bundle:
        """As much as the run has copied."""
        return self._bundle(kind, path) if kind in self._record.sources else single_file(path)

    def _edited(self, kind: FileKey, origin: Path, copy: Path) -> list[str]:
        with contextlib.suppress(OSError):
            if origin.is_file() and copy.is_file():
                return self._comparable(kind, origin).differences(self._comparable(kind, copy))
        return []

    def _bundle(self, kind: FileKey, path: Path) -> Bundle:
        if kind == "scene":
            return scene_bundle(path)
        if kind == "model":  # of a URDF, only the links and joints are read
            return single_file(path) if _URDF_ROOT.search(path.read_bytes()) else scene_bundle(path)
        if kind in ("motion", "base"):
            weights = external_files(path) if path.suffix.lower() == ".onnx" else []
            files = [file for file in (path, *weights) if file.is_file()]
            return Bundle(
                path.name, {file.relative_to(path.parent).as_posix(): file.read_bytes() for file in files}
            )
        return single_file(path) if path.parent == self._run else code_bundle(path)

    def _find_copy(self, kind: FileKey, bundle: Bundle) -> Path | None:
        places = (place / bundle.entry if place.is_dir() else place for place in self._run.glob(f"{kind}*"))
        copies = (copy for copy in sorted(places) if copy.is_file())
        return next((copy for copy in copies if not bundle.differences(self._bundle(kind, copy))), None)

    def _write(self, kind: FileKey, bundle: Bundle) -> Path:
        if kind not in _DATA and len(bundle.files) == 1:
            copy = unused(self._run / f"{kind}.py")
            write_atomically(copy, bundle.files[bundle.entry])
            return copy
        folder = unused(self._run / kind)
        for name, data in bundle.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / name, data)
        return folder / bundle.entry

    def _read(self) -> _Record:
        try:
            values: Any = json.loads(self.file.read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            return _Record(made_in=str(self._run))
        except (OSError, ValueError) as error:
            raise UserError(
                f"cannot read {self.file} ({error}): delete it, and the run uses its copies"
            ) from None
        if isinstance(values, dict) and values.get("format") != FORMAT:
            raise UserError(f"{self.file} has format {values.get('format')}, not {FORMAT}: upgrade rtcontrol")
        return validate(_Record, values, str(self.file))


def task_identity(setting: str | None, detector: SuccessDetector | None = None) -> str:
    """The same for the same code, wherever its files lie. Nothing is run. A detector judges in the task's place."""
    if detector:
        file = Path(detector.file)
        content = digest_of(file.read_bytes()) if _is_readable(file) else ""
        return f"detector {content} {detector.model_dump_json(exclude={'file'})}"
    path, name = _split("task", setting or "")
    return code_bundle(path).code_digest() + name if path and _is_readable(path) else setting or ""


def _is_readable(path: Path) -> bool:
    """On another computer, even asking about the original's path may be forbidden."""
    return os.access(path, os.R_OK) and path.is_file()


def _split(kind: FileKey, setting: str) -> tuple[Path | None, str]:
    """The user's file, if the setting names one, and the rest of the setting."""
    if kind in _DATA:
        return None if setting.startswith(PACKAGE_URL) else Path(setting).resolve(), ""
    where, colon, name = setting.rpartition(":")
    if where.isidentifier() and Path(f"{where}.py").is_file():  # a module of the working folder
        where += ".py"
    return Path(where).resolve() if where.endswith(".py") else None, colon + name
