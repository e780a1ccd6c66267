"""A dataset's Parquet files, one episode at a time."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rtcontrol.config.description import Description
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.blocks import Rows
from rtcontrol.runs.datasets.lerobot.metadata import Episode, refusing_damage

_ROWS_AT_ONCE = 256
_BUFFER_BYTES = 1 << 20


class Frames:
    """One episode's rows. Refusals count rows from the start of its file."""

    def __init__(self, episode: Episode, table: pa.Table, first: int, description: Description) -> None:
        self.episode = episode
        self._table = table
        self._first = first
        self.rows = Rows(episode.data_file, first, description)

    def __len__(self) -> int:
        return len(self._table)

    def place(self, row: int) -> str:
        return f"{self.episode.data_file}, row {self._first + row} (episode {self.episode.index})"

    def numbers(self, field: str, width: int = 1, columns: list[int] | None = None) -> np.ndarray:
        """As finite float32, (n, width), or only these of its columns."""
        values = self._table[field].combine_chunks()
        self.rows.refuse_where(_as_array(values.is_null()), field, "is missing")
        while hasattr(values, "value_lengths"):
            if len(values) == len(self) and not pa.types.is_nested(values.type.value_type):
                lengths = _as_array(values.value_lengths())
                self.rows.refuse_where(lengths != width, field, f"does not have {width} values")
            values = values.flatten()
        if len(values) != len(self) * width:
            raise UserError(f"{self.place(0)}: '{field}' does not have {width} values in each row")
        chosen = _as_array(values).reshape(len(self), width)[:, columns or slice(None)]
        return self.rows.numbers(field, chosen, chosen.shape[1])

    def flags(self, field: str) -> np.ndarray:
        return self.rows.flags(field, self.numbers(field))

    def image_file(self, field: str, row: int) -> bytes:
        """Of a feature whose pictures are kept in the rows."""
        image = self._table[field][row].as_py()
        data = image.get("bytes") if isinstance(image, dict) else image
        if not isinstance(data, bytes):
            raise UserError(f"{self.place(row)}: '{field}' holds no picture")
        return data


def frames_of(episodes: list[Episode], columns: list[str], description: Description) -> Iterator[Frames]:
    """Rows of episodes that the metadata does not list are passed over, as deleting one may leave them."""
    columns = list(dict.fromkeys(["episode_index", *columns]))
    for file, group in groupby(sorted(episodes, key=attrgetter("index")), attrgetter("data_file")):
        awaited = {episode.index: episode for episode in group}
        for index, first, table in _stretches(file, columns, description):
            if episode := awaited.pop(index, None):
                if len(table) != episode.length:
                    raise UserError(
                        f"{file}: episode {index} has {len(table)} rows from row {first}, "
                        f"but its 'length' in meta/episodes is {episode.length}"
                    )
                yield Frames(episode, table, first, description)
        if awaited:
            raise UserError(
                f"{file}: no row has the 'episode_index' {min(awaited)}, which meta/episodes puts there"
            )


def _stretches(
    file: Path, columns: list[str], description: Description
) -> Iterator[tuple[int, int, pa.Table]]:
    """Successive rows of one episode: its index, the number of the first, and the rows."""
    first = 0
    for index, pieces in groupby(_pieces(file, columns, description), lambda piece: piece[0]):
        table = pa.Table.from_batches([batch for _, batch in pieces])
        yield index, first, table
        first += len(table)


def _pieces(file: Path, columns: list[str], description: Description) -> Iterator[tuple[int, pa.RecordBatch]]:
    with refusing_damage(file), pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False) as rows:
        for column in columns:
            if column not in rows.schema_arrow.names:
                raise UserError(f"{file} has no column '{column}', which meta/info.json promises")
        first = 0
        for batch in rows.iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False):
            stated = np.array(batch["episode_index"].to_pylist(), float)
            indices = Rows(file, first, description).numbers("episode_index", stated, 1)[:, 0]
            starts = np.flatnonzero(np.diff(indices, prepend=np.nan) != 0).tolist()
            for start, stop in zip(starts, [*starts[1:], len(batch)], strict=True):
                yield int(indices[start]), batch.slice(start, stop - start)
            first += len(batch)


def _as_array(values: pa.Array) -> np.ndarray:
    return np.asarray(values.to_numpy(zero_copy_only=False))
