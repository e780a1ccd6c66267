"""A run's steps as a LeRobot dataset of version 3.0."""

import contextlib
import json
import re
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.config.schema.dataset import Dataset
from rtcontrol.control.step import Outcome, Records, Session
from rtcontrol.runs.datasets.blocks import Blocks
from rtcontrol.runs.datasets.encoding import encoded_anew
from rtcontrol.runs.datasets.exporting import episodes_of, whole_folder
from rtcontrol.runs.datasets.lerobot import INFO_FILE, OWN_FILE
from rtcontrol.runs.datasets.lerobot.features import ACTION, STATE
from rtcontrol.runs.datasets.lerobot.own_export import COLUMNS, FORMAT, OWN_KEY, as_exported, video_views
from rtcontrol.runs.datasets.lerobot.statistics import Statistics
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.sources import task_identity

_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA_PATH = f"data/{_FILE}.parquet"
_EPISODES_PATH = f"meta/episodes/{_FILE}.parquet"
_VIDEO_PATH = f"videos/{{video_key}}/{_FILE}.mp4"
_FILES_IN_A_CHUNK = 1000
_SECONDS_IN_A_FILE = 300
"""LeRobot wants a frame within 1e-4 s of a float32 time, which much later times are too coarse for."""
_PIXEL_FORMAT = "yuv444p"
"""The frames are small and may have odd sides, so no colour is given up."""
_SAMPLED_PIXELS = 20_000


def write_lerobot(
    run: RunFolder, description: Description, folder: Path, notify: Callable[[str], None]
) -> int:
    """Every unbroken run of learnable steps becomes an episode. Returns the number of steps."""
    exported = as_exported(description)
    session = Session.begin(description, 0, description.robot.name)
    blocks: Blocks = ((session, steps, 0.0) for steps in episodes_of(run, description, notify))
    if description.observation.feature_terms:
        blocks = encoded_anew(blocks, description, exported)
    with whole_folder(folder) as partial, contextlib.closing(_Writer(partial, exported)) as writer:
        for _, steps, _ in blocks:
            writer.add(steps)
        writer.finish()
    if writer.fps != description.robot.rate_hz:
        notify(
            f"LeRobot's fps is a whole number, so {folder} states {writer.fps} for {description.robot.rate_hz:g} Hz"
        )
    return writer.frames


class _Writer:
    def __init__(self, folder: Path, description: Description) -> None:
        robot = description.robot
        self._folder = folder
        self._description = description
        self._instruction = (robot.dataset or Dataset()).instruction or _in_words(robot.task or robot.name)
        self._views = video_views(description)
        self.fps = max(1, round(robot.rate_hz))
        self.frames = 0
        self._episodes = 0
        self._features: dict[str, dict[str, Any]] = {}
        self._statistics: dict[str, Statistics] = {}
        self._random = np.random.default_rng(0)
        self._endings: pq.ParquetWriter | None = None
        self._file_count = 0
        self._files: _Files | None = None

    def add(self, steps: Records) -> None:
        if self._files is None or self._files.frames >= _SECONDS_IN_A_FILE * self.fps:
            self._close_files()
            self._files = _Files(self._folder, self._file_count, self.fps)
            self._file_count += 1
        files = self._files
        columns = self._columns(steps)
        row: dict[str, Any] = {
            "episode_index": self._episodes,
            "tasks": [self._instruction],
            "length": len(steps),
            "dataset_from_index": self.frames,
            "dataset_to_index": self.frames + len(steps),
        }
        for prefix in ("data", "meta/episodes", *(f"videos/{key}" for key in self._views)):
            row |= {f"{prefix}/{name}": number for name, number in files.numbers.items()}
        for key, values in columns.items():
            shape = values.shape[1:] or (1,)
            self._features[key] = {"dtype": values.dtype.name, "shape": shape, "names": self._names(key)}
            row |= self._count(key, shape, values, len(steps))
        for key in self._views:
            row[f"videos/{key}/from_timestamp"] = files.frames / self.fps
            row[f"videos/{key}/to_timestamp"] = (files.frames + len(steps)) / self.fps
            row |= self._film(files, key, steps)
        files.add(pa.table({key: _as_column(values) for key, values in columns.items()}), row)
        self._add_ending(steps)
        self.frames += len(steps)
        self._episodes += 1

    def finish(self) -> None:
        info = {
            "codebase_version": "v3.0",
            "robot_type": self._description.robot.name,
            "total_episodes": self._episodes,
            "total_frames": self.frames,
            "total_tasks": 1,
            "chunks_size": _FILES_IN_A_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self.fps,
            "splits": {"train": f"0:{self._episodes}"},
            "data_path": _DATA_PATH,
            "video_path": _VIDEO_PATH if self._views else None,
            "features": self._features,
        }
        statistics = {key: one.values() for key, one in self._statistics.items()}
        (self._folder / INFO_FILE).write_text(json.dumps(info, indent=4))
        (self._folder / "meta" / "stats.json").write_text(json.dumps(statistics, indent=4))
        # LeRobot reads this with pandas, and takes the text from the index.
        columns = [
            {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": dtype, "metadata": None}
            for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
        ]
        pandas = {"index_columns": ["task"], "column_indexes": [], "columns": columns}
        tasks = pa.table(
            {"task_index": [0], "task": [self._instruction]}, metadata={"pandas": json.dumps(pandas)}
        )
        pq.write_table(tasks, self._folder / "meta" / "tasks.parquet")

    def close(self) -> None:
        with self._endings or contextlib.nullcontext():
            self._close_files()

    def _close_files(self) -> None:
        files = self._files
        self._files = None
        if files:
            files.close()

    def _columns(self, steps: Records) -> dict[str, np.ndarray]:
        numbers = np.arange(len(steps), dtype=np.int64)
        columns = {key: steps[field] for key, field in COLUMNS.items()}
        return columns | {
            "command": steps["command"].astype(np.float32),
            "next.done": numbers == len(steps) - 1,
            "next.success": steps["outcome"] == Outcome.SUCCESS,
            "timestamp": (numbers / self.fps).astype(np.float32),
            "frame_index": numbers,
            "episode_index": np.full_like(numbers, self._episodes),
            "index": self.frames + numbers,
            "task_index": np.zeros_like(numbers),
        }

    def _names(self, key: str) -> list[str] | None:
        actions = self._description.actions
        if key == STATE:
            parts = self._description.observation.parts
            return [f"{name}.{place}" for name, size in parts.items() for place in range(size)]
        if key == ACTION:
            choices = [
                f"{part.key.rpartition('.')[2]}.{name}" for part in actions.parts for name in part.choices
            ]
            return actions.continuous_names + choices
        return actions.joints if key == "command" else None

    def _count(self, key: str, shape: tuple[int, ...], values: np.ndarray, frames: int) -> dict[str, list]:
        """Add an episode's values to the dataset's statistics, and return its own."""
        own = Statistics(shape)
        own.add(values, frames)
        self._statistics.setdefault(key, Statistics(shape)).add(values, frames)
        return {f"stats/{key}/{name}": value for name, value in own.values().items()}

    def _film(self, files: "_Files", key: str, steps: Records) -> dict[str, list]:
        images = self._description.images
        assert images
        place = images.views.index(self._views[key])
        planes = np.array([images.pictures(frame)[place] for frame in steps["frame"]])
        height, width = planes.shape[2:]
        pictures = np.broadcast_to(planes.transpose(0, 2, 3, 1), (len(steps), height, width, 3))
        files.film(key, pictures)
        video = {"height": height, "width": width, "codec": "h264", "pix_fmt": _PIXEL_FORMAT}
        video |= {"is_depth_map": False, "fps": self.fps, "channels": 3}
        self._features[key] = {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": value for name, value in video.items()} | {"has_audio": False},
        }
        count = min(_SAMPLED_PIXELS, 100 * len(steps))
        sampled = tuple(self._random.integers(side, size=count) for side in pictures.shape[:3])
        return self._count(key, (3, 1, 1), pictures[sampled] / 255, len(steps))

    def _add_ending(self, steps: Records) -> None:
        last = steps[-1]
        ending = {
            "episode_index": self._episodes,
            "length": len(steps),
            "terminated": bool(last["terminated"]),
            "outcome": int(last["outcome"]),
            "last_state": last["next_observation"].tolist(),
            "last_frame": last["next_frame"].tobytes(),
        }
        table = pa.Table.from_pylist([ending])
        if self._endings is None:
            task = task_identity(self._description.robot.task, self._description.robot.detector)
            ours = {"format": FORMAT, "contract": contract_of(self._description), "task": task}
            schema = table.schema.with_metadata({OWN_KEY: json.dumps(ours)})
            self._endings = pq.ParquetWriter(_with_folder(self._folder / OWN_FILE), schema)
        self._endings.write_table(table)


class _Files:
    """The data, the videos and the list of episodes that share one number."""

    def __init__(self, folder: Path, number: int, fps: int) -> None:
        self._folder = folder
        self._fps = fps
        self.numbers = dict(
            zip(("chunk_index", "file_index"), divmod(number, _FILES_IN_A_CHUNK), strict=True)
        )
        self.frames = 0
        self._stack = contextlib.ExitStack()
        self._data: pq.ParquetWriter | None = None
        self._streams: dict[str, Any] = {}
        self._episodes: list[dict[str, Any]] = []

    def film(self, key: str, pictures: np.ndarray) -> None:
        if key not in self._streams:
            container = self._stack.enter_context(av.open(str(self._path(_VIDEO_PATH, key)), "w"))
            # A keyframe every 2, as LeRobot has it, since training reads single frames at random.
            stream: Any = container.add_stream("h264", self._fps, options={"crf": "0", "g": "2"})
            stream.height, stream.width = pictures.shape[1:3]
            stream.pix_fmt = _PIXEL_FORMAT
            self._stack.callback(lambda: container.mux(stream.encode()))
            self._streams[key] = stream
        stream = self._streams[key]
        for number, picture in enumerate(pictures, self.frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts = number
            frame.time_base = Fraction(1, self._fps)
            stream.container.mux(stream.encode(frame))

    def add(self, rows: pa.Table, episode: dict[str, Any]) -> None:
        if self._data is None:
            self._data = self._stack.enter_context(pq.ParquetWriter(self._path(_DATA_PATH), rows.schema))
        self._data.write_table(rows)
        self._episodes.append(episode)
        self.frames += len(rows)

    def close(self) -> None:
        with self._stack:
            pq.write_table(pa.Table.from_pylist(self._episodes), self._path(_EPISODES_PATH))

    def _path(self, template: str, key: str = "") -> Path:
        return _with_folder(self._folder / template.format(video_key=key, **self.numbers))


def _with_folder(file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def _as_column(values: np.ndarray) -> pa.Array:
    """LeRobot keeps a feature of one value as a scalar."""
    flat = pa.array(np.ascontiguousarray(values).ravel())
    return flat if values.size == len(values) else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def _in_words(name: str) -> str:
    """`tasks.py:LiftCube` and `lift_cube` are both `lift cube`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name.rpartition(":")[2]).lower()
