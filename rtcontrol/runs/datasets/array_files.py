"""D4RL-style files: HDF5 or .npz, with one array for each field and one row for each step."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from rtcontrol.config.description import Description
from rtcontrol.control.step import Session
from rtcontrol.errors import UserError
from rtcontrol.extras import require
from rtcontrol.runs.datasets.blocks import BLOCK_BYTES, Blocks, Rows, check_contract, new_records

_REQUIRED = ("observations", "actions", "rewards", "terminals")
_FIELDS = (*_REQUIRED, "timeouts", "next_observations")


def read_arrays(path: Path, description: Description) -> Blocks:
    try:
        with _opened(path) as columns:
            check_contract(path, None, description)  # first, since a delay also widens the observation
            _check_shapes(path, columns, description)
            yield from _blocks(path, columns, description)
    except (OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is cut or damaged ({error!s:.200}): copy it again") from None


def _check_shapes(path: Path, columns: dict[str, Any], description: Description) -> None:
    for field in _REQUIRED:
        if field not in columns:
            raise UserError(
                f"{path} has no array '{field}'. It needs {', '.join(_REQUIRED)}, and may have timeouts"
            )
    rows = columns["observations"].shape[:1]
    for field, column in columns.items():
        if not column.shape or column.shape[:1] != rows:
            raise UserError(
                f"{path}: '{field}' has shape {column.shape}, "
                f"but 'observations' has {columns['observations'].shape}"
            )
    if rows == (0,):
        raise UserError(f"{path} is empty: 'observations' has no row")
    # Before any row is read, since a row of the wrong shape may be of any size.
    widths = dict.fromkeys(("observations", "next_observations"), description.observation.size)
    for field, column in columns.items():
        width = widths.get(field, description.actions.command_size if field == "actions" else 1)
        if math.prod(column.shape[1:]) != width:
            raise UserError(
                f"{path}: '{field}' has shape {column.shape}, but the robot needs {width} in each row"
            )


def _blocks(path: Path, columns: dict[str, Any], description: Description) -> Blocks:
    session = Session.begin(description, 0, "data")
    total = columns["rewards"].shape[0]
    width = description.observation.size
    count = max(1, BLOCK_BYTES // session.dtype.itemsize)
    episodes = 0
    for start in range(0, total, count):
        rows = Rows(path, start, description)
        block = slice(start, min(start + count, total))
        seen = rows.numbers("observations", columns["observations"][start : block.stop + 1], width)
        x = seen[: block.stop - start]
        following = np.vstack([seen[1:], seen[-1:]])[: block.stop - start]
        terminated = rows.flags("terminals", columns["terminals"][block])
        truncated = (
            rows.flags("timeouts", columns["timeouts"][block])
            if "timeouts" in columns
            else terminated & False
        )
        truncated[-1] |= block.stop == total
        if "next_observations" in columns:
            next_x = rows.numbers("next_observations", columns["next_observations"][block], width)
            learnable = True
            truncated |= (next_x != following).any(1)
        else:  # the next row is another episode's, so after a time limit there is nothing to bootstrap from
            next_x = np.where((terminated | truncated)[:, None], x, following)
            learnable = terminated | ~truncated
        ends = terminated | truncated
        records = new_records(
            session,
            observation=x,
            action=rows.actions_from_targets("actions", columns["actions"][block]),
            reward=rows.numbers("rewards", columns["rewards"][block], 1)[:, 0],
            next_observation=next_x,
            terminated=terminated,
            truncated=truncated & ~terminated,
            learnable=np.asarray(learnable),
            episode=episodes + np.cumsum(ends) - ends,
        )
        episodes += int(ends.sum())
        yield session, records, block.stop / total


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise UserError(f"{path} is empty")
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            present = (field for field in _FIELDS if f"{field}.npy" in archive.namelist())
            yield {field: _Stream(archive.open(f"{field}.npy"), f"{path}: '{field}'") for field in present}
        return
    if start != b"\x89HDF" and path.suffix.lower() not in (".h5", ".hdf5"):
        raise UserError(
            f"{path} is neither an HDF5 nor an .npz file. Pickles are never opened: save it with numpy.savez"
        )
    require("data", "an HDF5 file", only="h5py")
    import h5py

    with h5py.File(path, "r") as tables:
        yield {field: tables[field] for field in _FIELDS if isinstance(tables.get(field), h5py.Dataset)}


class _Stream:
    """One array of an .npz file, read forwards by slices of rows that may overlap. numpy would load it whole."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        old = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        self.shape, self._by_columns, self._dtype = header(file)
        if self._dtype.hasobject:
            raise UserError(
                f"{name} is a pickled array, and is never opened: save it as one array of numbers"
            )
        self._file = file
        self._name = name
        self._first = 0
        self._rows = np.empty((0, *self.shape[1:]), self._dtype)

    def __getitem__(self, rows: slice) -> np.ndarray:
        have = self._first + len(self._rows)
        count = (self.shape[0] if self._by_columns else min(rows.stop, self.shape[0])) - have
        if count > 0:
            size = count * math.prod(self.shape[1:]) * self._dtype.itemsize
            if len(data := self._file.read(size)) < size:
                raise UserError(f"{self._name} is cut at row {have + len(data) * count // size}")
            new = np.frombuffer(data, self._dtype).reshape(
                count, *self.shape[1:], order="F" if self._by_columns else "C"
            )
            self._rows = np.concatenate((self._rows, new))
        self._rows = self._rows[rows.start - self._first :]
        self._first = rows.start
        return self._rows[: rows.stop - rows.start]
