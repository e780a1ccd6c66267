"""An export of ours holds x and the actions as the policy had them, so it is read back as the run's own steps."""

import contextlib
import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from rtcontrol.config.description import Description
from rtcontrol.control.step import Outcome, Records, Session
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets.blocks import TOLERANCE, Blocks, check_contract, new_records
from rtcontrol.runs.datasets.encoding import blind, encoded_anew
from rtcontrol.runs.datasets.lerobot import OWN_FILE
from rtcontrol.runs.datasets.lerobot.features import ACTION, IMAGES, STATE
from rtcontrol.runs.datasets.lerobot.frames import Frames, frames_of
from rtcontrol.runs.datasets.lerobot.metadata import Metadata, refusing_damage
from rtcontrol.runs.datasets.lerobot.videos import VideoReader
from rtcontrol.runs.datasets.rewards import with_rewards_for
from rtcontrol.sensing.images import FrameLayout, View

FORMAT = 1
OWN_KEY = b"rtcontrol"
COLUMNS = {
    STATE: "observation",
    ACTION: "action",
    "next.reward": "reward",
    "command": "command",
    "periods": "periods",
    "by_person": "by_person",
    "next.same_action": "action_goes_on",  # LeRobot would take any name that starts with `action` for one
}
"""The field of a step that each holds."""


def video_views(description: Description) -> dict[str, View]:
    """A video for each image term."""
    videos = {}
    counts: Counter[str] = Counter()
    for view in description.images.views if description.images else ():
        counts[view.camera] += 1
        number = counts[view.camera]
        videos[IMAGES + view.camera + f"_{number}" * (number > 1)] = view
    return videos


def as_exported(description: Description) -> Description:
    """Its x has no encoder's features, since LeRobot's policies look at the pictures themselves."""
    return blind(description) if description.images else description


def read_own_export(metadata: Metadata, description: Description, notify: Callable[[str], None]) -> Blocks:
    file = metadata.folder / OWN_FILE
    with refusing_damage(file):
        ours = dict(json.loads((pq.read_schema(file).metadata or {}).get(OWN_KEY, "{}")))
        contract = dict(ours.get("contract", {}))
    if ours.get("format") != FORMAT or not contract:
        raise UserError(f"{file} has dataset format {ours.get('format')}, not {FORMAT}: upgrade rtcontrol")
    exported = as_exported(description)
    check_contract(metadata.folder, contract, exported)
    blocks = _episodes(metadata, exported)
    if description.observation.feature_terms:
        blocks = encoded_anew(blocks, exported, description)
    return with_rewards_for(description, blocks, str(ours.get("task", "")), metadata.folder, notify)


def _episodes(metadata: Metadata, description: Description) -> Blocks:
    session = Session.begin(description, 0, "data")
    keys = list(video_views(description))
    episodes = metadata.episodes(keys)
    file = metadata.folder / OWN_FILE
    endings = _endings(metadata)
    with contextlib.ExitStack() as stack:
        videos = {
            key: stack.enter_context(contextlib.closing(VideoReader(metadata.info.fps))) for key in keys
        }
        for number, frames in enumerate(frames_of(episodes, ["timestamp", *COLUMNS], description)):
            records = _records(frames, session)
            records["episode"] = number
            if description.images:
                _add_pictures(records, description.images, frames, videos)
            index = frames.episode.index
            ending = next((row for row in endings if row.get("episode_index") == index), {})
            if ending.get("length") != len(frames):
                raise UserError(
                    f"{file} does not describe episode {index} as it is now: export the run again"
                )
            with refusing_damage(file):
                _end(records, ending)
            frames.rows.refuse_where(~np.isfinite(records["next_observation"]), STATE, "leads to NaN")
            yield session, records, (number + 1) / len(episodes)


def _endings(metadata: Metadata) -> Iterator[dict[str, Any]]:
    file = metadata.folder / OWN_FILE
    with refusing_damage(file), pq.ParquetFile(file, pre_buffer=False) as rows:
        for batch in rows.iter_batches(16):
            yield from batch.to_pylist()


def _records(frames: Frames, session: Session) -> Records:
    fields = {}
    for column, field in COLUMNS.items():
        shape = session.dtype[field].shape
        fields[field] = frames.numbers(column, *shape).reshape(len(frames), *shape)
    frames.rows.refuse_where(np.abs(fields["action"]) > 1 + TOLERANCE, ACTION, "is outside ±1")
    frames.rows.refuse_where(fields["periods"] <= 0, "periods", "is not above 0")
    return new_records(session, **fields)


def _add_pictures(
    records: Records, images: FrameLayout, frames: Frames, videos: dict[str, VideoReader]
) -> None:
    for row, seconds in enumerate(frames.numbers("timestamp")[:, 0].tolist()):
        for (key, video), place in zip(videos.items(), images.pictures(records["frame"][row]), strict=True):
            picture = video.picture(frames.episode.clips[key], seconds, frames.place(row))
            if picture.shape[:2] != place.shape[1:]:
                raise UserError(f"{frames.place(row)}: '{key}' does not have the size of the robot's images")
            place[:] = picture.transpose(2, 0, 1)[: len(place)]


def _end(records: Records, ending: dict[str, Any]) -> None:
    last_frame = np.frombuffer(ending.get("last_frame", b""), np.uint8)
    records["next_observation"] = np.vstack((records["observation"][1:], ending.get("last_state", [])))
    records["next_frame"] = np.vstack((records["frame"][1:], last_frame))
    records["terminated"][-1] = bool(ending.get("terminated"))
    records["truncated"][-1] = not ending.get("terminated")
    records["outcome"][-1] = Outcome(ending.get("outcome", 0))
