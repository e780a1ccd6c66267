"""What a dataset's `meta` folder says: its features, its episodes, and the files that they are in."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field, model_validator

from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.lerobot import INFO_FILE
from rtcontrol.settings import Settings, validate

_VERSIONS = ("v3.0", "v2.1", "v2.0")
_PLACEHOLDER = re.compile(r"\{(\w+)(?::(0\dd))?\}")


class _Foreign(Settings):
    """Keys that we do not read may come and go with LeRobot's releases."""

    @model_validator(mode="wrap")
    @classmethod
    def _without_other_keys(cls, values: Any, handler: Any) -> Any:
        if isinstance(values, dict):
            values = {key: value for key, value in values.items() if key in cls.model_fields}
        return handler(values)


class Feature(_Foreign):
    dtype: str
    shape: list[int]
    names: Any = None

    @property
    def is_picture(self) -> bool:
        return self.dtype in ("video", "image")

    @property
    def value_names(self) -> list[str]:
        """Older datasets group them, as in `{"motors": [...]}`, and some give each its place."""
        names = self.names
        if isinstance(names, dict) and all(isinstance(place, int) for place in names.values()):
            names = sorted(names, key=names.__getitem__)
        elif isinstance(names, dict):
            names = [name for group in names.values() if isinstance(group, list) for name in group]
        return list(map(str, names)) if isinstance(names, list) and [len(names)] == self.shape else []


class Info(_Foreign):
    codebase_version: str
    fps: float = Field(gt=0, le=1e6)
    features: dict[str, Feature]
    data_path: str
    video_path: str | None = None
    chunks_size: int = Field(1000, ge=1)


class Clip(NamedTuple):
    file: Path
    start: float
    """Where in the file the episode begins, in seconds."""


class Episode(NamedTuple):
    index: int  # type: ignore[assignment]
    length: int
    data_file: Path
    clips: dict[str, Clip]
    """By feature."""


class Metadata:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / INFO_FILE
        with refusing_damage(self.file):
            values = json.loads(self.file.read_text(encoding="utf-8-sig"))
        version = values.get("codebase_version") if isinstance(values, dict) else None
        if version not in _VERSIONS:
            raise UserError(
                f"{self.file}: 'codebase_version' is {version!r:.40}, and only {', '.join(_VERSIONS)} are read: "
                "convert the dataset with LeRobot"
            )
        self.info = validate(Info, values, str(self.file))

    def episodes(self, videos: list[str]) -> list[Episode]:
        """With their clips of these features."""
        is_v3 = self.info.codebase_version == "v3.0"
        episodes = list(self._episodes_v3(videos) if is_v3 else self._episodes_v2(videos))
        if not episodes:
            raise UserError(
                f"{self.folder} lists no episodes in meta/episodes: download all of it, or finalize its recording"
            )
        return episodes

    def _episodes_v3(self, videos: list[str]) -> Iterator[Episode]:
        for file in sorted(self.folder.glob("meta/episodes/*/[!.]*.parquet")):
            with refusing_damage(file), pq.ParquetFile(file) as table:
                columns = [name for name in table.schema_arrow.names if not name.startswith("stats/")]
                rows = table.read(columns).to_pylist()
            for number, values in enumerate(rows):
                row = _Row(file, number, values)
                clips = {
                    key: Clip(
                        self._path("video_path", video_key=key, **row.file_numbers(f"videos/{key}")),
                        row.number(f"videos/{key}/from_timestamp"),
                    )
                    for key in videos
                }
                data_file = self._path("data_path", **row.file_numbers("data"))
                yield Episode(row.whole("episode_index"), row.whole("length"), data_file, clips)

    def _episodes_v2(self, videos: list[str]) -> Iterator[Episode]:
        file = self.folder / "meta" / "episodes.jsonl"
        with refusing_damage(file):
            lines = [line for line in file.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
        for number, line in enumerate(lines):
            with refusing_damage(f"row {number} of {file}"):
                row = _Row(file, number, dict(json.loads(line)))
            index = row.whole("episode_index")
            numbers = {"episode_index": index, "episode_chunk": index // self.info.chunks_size}
            clips = {key: Clip(self._path("video_path", video_key=key, **numbers), 0.0) for key in videos}
            yield Episode(index, row.whole("length"), self._path("data_path", **numbers), clips)

    def _path(self, key: str, **values: int | str) -> Path:
        """Links in the folder are followed, as Hugging Face's cache is made of them."""
        template = getattr(self.info, key) or ""
        try:
            path = _PLACEHOLDER.sub(lambda found: format(values[found[1]], found[2] or ""), template)
        except (KeyError, ValueError):
            raise UserError(f"{self.file}: '{key}' may hold only the names {', '.join(values)}") from None
        parsed = PureWindowsPath(path)  # which splits at either kind of slash
        if not parsed.parts or parsed.anchor or ".." in parsed.parts:
            raise UserError(
                f"{self.file}: '{key}' gives '{path:.200}', which is not inside the dataset's folder"
            )
        return self.folder.joinpath(*parsed.parts)


class _Row(NamedTuple):
    file: Path
    place: int
    values: dict[str, Any]

    def number(self, field: str) -> float:
        value = self.values.get(field)
        if not (isinstance(value, int | float) and 0 <= value < 2**53):
            raise UserError(
                f"{self.file}: '{field}' is {value!r:.40} in row {self.place}, and not a number from 0 up"
            )
        return value

    def whole(self, field: str) -> int:
        return int(self.number(field))

    def file_numbers(self, prefix: str) -> dict[str, int]:
        return {name: self.whole(f"{prefix}/{name}") for name in ("chunk_index", "file_index")}


@contextlib.contextmanager
def refusing_damage(file: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"there is no {file}: download the whole dataset") from None
    except (OSError, ValueError, TypeError, RecursionError, pa.ArrowException) as error:
        raise UserError(
            f"cannot read {file} ({error!s:.200}). It is cut or damaged, or a pointer that `git lfs pull` "
            "replaces: download it again"
        ) from None
