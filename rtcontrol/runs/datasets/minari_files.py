"""Minari datasets, read and written."""

import json
import re
import tempfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import minari
import numpy as np
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from minari.storage.datasets_root_dir import get_dataset_path

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.control.step import Outcome, Records, Session
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.blocks import Blocks, Rows, check_contract, new_records
from rtcontrol.runs.datasets.exporting import episodes_of, whole_folder
from rtcontrol.runs.folder import RunFolder

FORMAT = 1
_KEY = "rtcontrol"
_EPISODES_AT_ONCE = 16
_BYTES_AN_EPISODE = 128 << 10
"""More than HDF5 needs for an episode besides its values."""
_SPARE_BYTES = 1 << 20
_INFOS = ("command", "periods", "action_goes_on", "by_person", "outcome")
"""Fields of ours that Minari has no place for. Like observations, infos have one row more than there are steps."""


def read_minari(name: str, description: Description) -> Blocks:
    path = Path(name).expanduser() if Path(name).expanduser().is_dir() else get_dataset_path(name)
    data = path if (path / "metadata.json").is_file() else path / "data"
    if not (data / "metadata.json").is_file():
        raise UserError(
            f"{name} is neither a run folder nor a Minari dataset, nor a bag or a LeRobot dataset: "
            f"there is no {data / 'metadata.json'}. `minari download ID` fetches a public one"
        )
    try:
        metadata = MinariStorage.read_raw_metadata(data)
        if not {"observation_space", "action_space"} <= set(metadata):
            # Minari would find them by running the environment that the file names.
            raise UserError(
                f"{name} does not state its observation and action spaces: save it with a newer Minari"
            )
        ours = json.loads(metadata.get(_KEY, "null"))
        if ours and ours["format"] != FORMAT:
            raise UserError(f"{name} has dataset format {ours['format']}, not {FORMAT}: upgrade rtcontrol")
        check_contract(name, ours and ours["contract"], description)
        dataset = minari.MinariDataset(data)
        session = Session.begin(description, 0, "data")
        for number, episode in enumerate(_episodes(dataset)):
            records = _records(
                f"{name}, episode {episode.id}", episode, dataset, session, description, bool(ours)
            )
            records["episode"] = number
            yield session, records, (number + 1) / dataset.total_episodes
    except UserError:
        raise
    except Exception as error:  # the library raises whatever the files lead it to
        raise UserError(f"Minari cannot read {name} ({type(error).__name__}: {error!s:.200})") from None


def _episodes(dataset: Any) -> Iterator[Any]:
    """A few at a time: HDF5's caches grow for as long as a file stays open."""
    indices = dataset.episode_indices
    for start in range(0, len(indices), _EPISODES_AT_ONCE):
        yield from dataset.iterate_episodes(indices[start : start + _EPISODES_AT_ONCE])


def _records(
    source: str, episode: Any, dataset: Any, session: Session, description: Description, ours: bool
) -> Records:
    rows = Rows(source, 0, description)
    count = len(episode.rewards)
    seen = episode.observations
    fields = {name: episode.infos[name][1:] for name in _INFOS} if ours else {}
    if ours and description.images:
        frames = seen["frame"].reshape(count + 1, -1)
        seen = [seen["state"]]
        fields |= {"frame": frames[:-1], "next_frame": frames[1:]}
    else:
        seen = [
            values if sizes is None else values[:, None] == np.arange(sizes)
            for values, sizes in _columns(dataset.observation_space, seen)
        ]
    parts = list(_columns(dataset.action_space, episode.actions))
    x, continuous = (
        np.hstack(seen),
        np.hstack([np.empty((len(parts[0][0]), 0)), *(v for v, sizes in parts if sizes is None)]),
    )
    lengths = {"observations": len(x) - 1, "actions": len(continuous)}
    lengths |= {name: len(getattr(episode, name)) for name in ("terminations", "truncations")}
    for field, length in lengths.items():
        if length != count or not count:
            raise UserError(f"{source}: '{field}' covers {length} steps, and 'rewards' {count}")
    if tuple(sizes for _, sizes in parts if sizes is not None) != description.actions.choices:
        raise UserError(
            f"{source}: 'actions' are in {dataset.action_space}, which does not have the robot's choices"
        )
    x = rows.numbers("observations", x, description.observation.size)
    continuous = rows.numbers("actions", continuous, len(description.actions.continuous))
    terminated, truncated = (
        rows.flags(name, getattr(episode, name)) for name in ("terminations", "truncations")
    )
    truncated[-1] |= not terminated[-1]
    return new_records(
        session,
        observation=x[:-1],
        action=rows.actions("actions", continuous, [values for values, sizes in parts if sizes is not None]),
        reward=rows.numbers("rewards", episode.rewards, 1)[:, 0],
        next_observation=x[1:],
        terminated=terminated,
        truncated=truncated,
        **fields,
    )


def _columns(space: Any, values: Any) -> Iterator[tuple[np.ndarray, int | None]]:
    """Each Box as (n, width) and None, and each whole number as (n,), counted from 0, with how many it may be."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _columns(part, values[key])
        return
    values = np.asarray(values).reshape(len(values), -1)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
        yield from zip((values - np.ravel(space.start)).T, counts, strict=True)
    else:
        yield values, None


def write_minari(
    run: RunFolder, description: Description, folder: Path, notify: Callable[[str], None]
) -> int:
    """Every unbroken run of learnable steps becomes an episode. Returns the number of steps."""
    actions = description.actions
    size = description.observation.size
    bounds = (actions.offset + side * np.abs(actions.scale) for side in (-1, 1))
    parts: list[Any] = [spaces.Box(*bounds, dtype=np.float64)] if len(actions.continuous) else []
    parts += map(spaces.Discrete, actions.choices)
    seen: Any = spaces.Box(-np.inf, np.inf, (size,))
    if description.images:
        seen = spaces.Dict(state=seen, frame=spaces.Box(0, 255, description.images.shape, np.uint8))
    with whole_folder(folder) as partial:
        action_space = parts[0] if len(parts) == 1 else spaces.Tuple(parts)
        _prove_room(partial, [])
        storage = MinariStorage.new(partial / "data", seen, action_space, jpeg_encoding=False)
        name = re.sub(r"[^\w-]", "_", folder.resolve().name)
        storage.update_metadata(
            {
                "dataset_id": name if re.search(r"-v\d+$", name) else f"{name}-v0",
                "minari_version": minari.__version__,
                _KEY: json.dumps({"format": FORMAT, "contract": contract_of(description)}),
            }
        )
        episodes = episodes_of(run, description, notify)
        while batch := list(islice(episodes, _EPISODES_AT_ONCE)):
            _prove_room(partial, batch)
            storage.update_episodes(_episode(piece, description) for piece in batch)
        return int(storage.total_steps)


def _prove_room(folder: Path, episodes: list[Records]) -> None:
    """HDF5 does not survive a write that fails, so a plain file tries first, and raises OSError in its place."""
    needed = _SPARE_BYTES + sum(2 * episode.nbytes + _BYTES_AN_EPISODE for episode in episodes)
    written = sum(file.stat().st_size for file in folder.glob("data/*"))
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.seek(written)  # a limit on the size of one file counts too
        probe.write(bytes(needed))
        probe.flush()


def _episode(steps: Records, description: Description) -> EpisodeBuffer:
    def with_the_last(field: str) -> np.ndarray:
        return np.concatenate((steps[field], steps[f"next_{field}"][-1:]))

    actions = description.actions
    seen = with_the_last("observation")
    count = len(actions.continuous)
    parts = [actions.offset + actions.scale * steps["action"][:, :count]] if count else []
    parts += [steps["action"][:, group].argmax(1) for group, _, _ in actions.groups]
    truncations = steps["truncated"].copy()
    truncations[-1] |= not steps["terminated"][-1]
    infos = {name: np.concatenate((np.zeros_like(steps[name][:1]), steps[name])) for name in _INFOS}
    frame = description.images.shape if description.images else None
    return EpisodeBuffer(
        observations={"state": seen, "frame": with_the_last("frame").reshape(-1, *frame)} if frame else seen,
        actions=parts[0] if len(parts) == 1 else tuple(parts),
        rewards=steps["reward"],
        terminations=steps["terminated"],
        truncations=truncations,
        infos=infos | {"is_success": infos["outcome"] == Outcome.SUCCESS},
    )
