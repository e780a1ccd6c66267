"""Logged steps as a robot with another encoder, or with none, would have seen the same frames."""

import numpy as np

from rtcontrol.config.contract import contract_of
from rtcontrol.config.description import Description
from rtcontrol.config.values import Pixels, Vector32
from rtcontrol.control.step import Records, Session
from rtcontrol.runs.datasets.blocks import Blocks

_HOW_IT_IS_SEEN = ("encoder", "stage", "keypoints", "frames", "history")


def differs_only_in_encoders(recorded: Description, wanted: Description) -> bool:
    if not (recorded.images and wanted.images) or contract_of(recorded) == contract_of(wanted):
        return False
    return contract_of(blind(recorded)) == contract_of(blind(wanted))


def blind(description: Description) -> Description:
    """The same robot, with its pictures only logged."""
    assert description.images
    changes: dict[str, object] = {}
    for view in description.images.views:
        changes |= {f"observation.{view.number}.{key}": None for key in _HOW_IT_IS_SEEN}
        changes[f"observation.{view.number}.observed"] = False
    return description.changed(changes)


def encoded_anew(blocks: Blocks, recorded: Description, wanted: Description) -> Blocks:
    """`blocks` hold whole episodes."""
    for old_session, old, share in blocks:
        session = Session.begin(wanted, old_session.id, old_session.robot).model_copy(
            update={"sensors": old_session.sensors}
        )
        records = np.zeros(len(old), session.dtype)
        for field in session.dtype.names or ():
            if not field.endswith("observation"):
                records[field] = old[field]
        starts = np.flatnonzero(old["terminated"] | old["truncated"])[:-1] + 1
        for before, after in zip(np.split(old, starts), np.split(records, starts), strict=True):
            if len(before):
                x = _states(before, recorded, wanted)
                after["observation"] = x[:-1]
                after["next_observation"] = x[1:]
        yield session, records, share


def _states(episode: Records, recorded: Description, wanted: Description) -> Vector32:
    """Each step's x, and then the one that the last step led to."""
    old_x = np.concatenate((episode["observation"], episode["next_observation"][-1:]))
    old = recorded.observation
    new = wanted.observation
    x = np.zeros((len(old_x), new.size), np.float32)
    x[:, new.stacked_size :] = old_x[:, old.stacked_size :]
    # Where nothing else is observed, one of the two has a constant 0 and the other has nothing.
    for source, number in zip(old.plain_terms, new.plain_terms, strict=False):
        for age in new.terms[number].ticks.ages:
            x[:, new.find(number, age)] = old_x[:, old.find(source, age)]

    frames = [*episode["frame"], episode["next_frame"][-1]]
    for place, number in new.feature_terms.items():
        features = _features(frames, wanted, place)
        ticks = new.terms[number].ticks
        for age in ticks.ages:
            earlier = np.arange(len(x)) - age
            is_known = (earlier >= 0) | ticks.repeats
            x[:, new.find(number, age)] = features[np.maximum(earlier, 0)] * is_known[:, None]
    return x


def _features(frames: list[Pixels], description: Description, place: int) -> Vector32:
    """Of the image term at this place in the robot file's observation."""
    images = description.images
    assert images
    index, view = next((index, view) for index, view in enumerate(images.views) if view.number == place)
    assert view.encoder
    return np.array([view.encoder.encode(images.pictures(frame)[index]) for frame in frames])
