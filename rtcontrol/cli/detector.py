"""`rtcontrol detector`."""

import io
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from rich.markup import escape
from rich.progress import Progress

from rtcontrol.cli.printing import say, warn
from rtcontrol.config.description import Description
from rtcontrol.config.schema.detector import DEFAULT_THRESHOLD
from rtcontrol.control.step import Outcome, Records
from rtcontrol.errors import UserError, printable, unknown
from rtcontrol.runs.files import write_output
from rtcontrol.runs.folder import RunFolder
from rtcontrol.runs.stored_steps import StoredSteps
from rtcontrol.sensing.images import View
from rtcontrol.vision.detector import detector_file
from rtcontrol.vision.detector_training import (
    FOLDS,
    LabelledEpisode,
    Verdict,
    cross_validate,
    fit,
    label_episode,
    precision_and_recall,
)
from rtcontrol.vision.encoder import DEFAULT, Encoder, Recipe

_FEWEST_EPISODES = FOLDS
_UNSURE_SECONDS = 1.0
"""A person marks a success only some time after it, while a task that ends an episode does so at once."""
_SHOWN_MISTAKES = 8
_BLOCK_BYTES = 16 << 20


def run(args: Namespace) -> None:
    out: Path = args.out
    pictures = out.with_name(f"{out.stem}-mistakes.png")
    if out.suffix != ".onnx":
        raise UserError(
            f"--out: a detector is an ONNX file, so name one such as {out.stem or 'detector'}.onnx"
        )
    if os.path.lexists(out):
        raise UserError(f"{out} already exists, and a run may depend on it: choose another --out")
    if len({path.resolve() for path in args.runs}) < len(args.runs):
        raise UserError(
            "a run is named twice, so the detector would be judged on episodes that it trained on"
        )
    folders = [RunFolder.existing(path) for path in args.runs]
    robots = [Description(folder.robot_values(), str(folder.robot_file)) for folder in folders]
    views = _views(folders[0], robots[0], args.camera)
    encoders = [view.encoder or _default_encoder(view) for view in views]
    for encoder in encoders:
        encoder.load()
    episodes: list[LabelledEpisode] = []
    for folder, description in zip(folders, robots, strict=True):
        episodes += _labelled(folder, description, views, encoders, args.unsure)

    successes = sum(episode.succeeded for episode in episodes)
    failures = len(episodes) - successes
    if min(successes, failures) < _FEWEST_EPISODES:
        raise UserError(
            f"the runs have {successes} successes and {failures} failures, and a detector needs at least "
            f"{_FEWEST_EPISODES} of each. Record 20 of each, with near misses among the failures, and end each "
            "episode with the key s or f"
        )
    verdicts = cross_validate(episodes, DEFAULT_THRESHOLD)
    stated = [(view.picture_keys, encoder) for view, encoder in zip(views, encoders, strict=True)]
    write_output(out, detector_file(stated, *fit(episodes)))
    write_output(pictures, _worst(verdicts))
    precision, recall = precision_and_recall(verdicts)
    say(f"learned from {successes} successes and {failures} failures")
    say(f"on episodes that it did not train on: precision {precision:.2f}, recall {recall:.2f}")
    say(f"its worst mistakes: {pictures}")
    say(f"wrote {out}. Name it in the robot file, as detector: {{file: {out}}}")


def _default_encoder(view: View) -> Encoder:
    return Encoder(DEFAULT, Recipe(view.width, view.height), "CPUExecutionProvider")


def _views(folder: RunFolder, description: Description, cameras: list[str] | None) -> list[View]:
    images = description.images
    if images is None:
        raise UserError(
            f"{folder.path} has no camera frames. Record with an image term, such as "
            "{from: side.image, resize: [128, 128], observed: false}"
        )
    for camera in cameras or ():
        if camera not in images.channels:
            raise UserError(f"--camera: {unknown('camera', camera, images.channels)}")
    return [view for view in images.views if not cameras or view.camera in cameras]


def _labelled(
    folder: RunFolder,
    description: Description,
    views: list[View],
    encoders: list[Encoder],
    unsure: float | None,
) -> Iterator[LabelledEpisode]:
    robot = description.robot
    images = description.images
    own = [view.picture_keys for view in images.views] if images else []
    for view in views:
        if view.picture_keys not in own:
            raise UserError(f"{folder.path} has no pictures of {view.picture_keys}, as the first run has")
    assert images
    places = [own.index(view.picture_keys) for view in views]
    if robot.detector:
        warn(f"{folder.path} was judged by a detector, whose mistakes this one will learn")
    is_judged = robot.task is not None or robot.detector is not None
    random = np.random.default_rng(0)
    with Progress(transient=True) as bar:
        task = bar.add_task(f"encoding {escape(printable(str(folder.path)))}", total=None)
        for steps in _whole_episodes(StoredSteps(folder, description, warn)):
            last = steps[-1]
            is_exact = is_judged and last["terminated"]
            usual = 0.0 if is_exact else _UNSURE_SECONDS
            frames = [images.pictures(frame) for frame in (steps["frame"][0], *steps["next_frame"])]
            yield label_episode(
                f"{folder.path.name}, episode {last['episode'] + 1}",
                [[pictures[place] for place in places] for pictures in frames],
                encoders,
                bool(last["outcome"] == Outcome.SUCCESS),
                round((usual if unsure is None else unsure) * robot.rate_hz),
                random,
            )
            bar.advance(task)


def _whole_episodes(stored: StoredSteps) -> Iterator[Records]:
    """Those with a verdict. One that ran out of time is a failure, and one that was cut or discarded is neither."""
    begun: dict[int, list[Records]] = {}
    for session, records in stored.blocks(_BLOCK_BYTES):
        ends = np.flatnonzero(records["terminated"] | records["truncated"])
        *finished, rest = np.split(records, ends + 1)
        for piece in finished:
            steps = np.concatenate((*begun.pop(session.id, ()), piece))
            if steps["outcome"][-1] not in (Outcome.CUT, Outcome.DISCARD):
                yield steps[steps["episode"] == steps["episode"][-1]]
        begun.setdefault(session.id, []).append(rest)


def _worst(verdicts: Sequence[Verdict]) -> bytes:
    """A PNG of the frames that it was most wrong, or least sure, about."""
    from PIL import Image, ImageDraw

    worst = sorted(verdicts, key=lambda one: -one.wrongness)[:_SHOWN_MISTAKES]
    frames = [Image.open(io.BytesIO(one.episode.thumbnails[one.frame])) for one in worst]
    width, height = frames[0].size
    row = max(height, 64) + 4
    sheet = Image.new("RGB", (width + 330, row * len(worst)), "white")
    for number, (verdict, frame) in enumerate(zip(worst, frames, strict=True)):
        episode = verdict.episode
        truth = (
            "success" if verdict.frame >= episode.undone else "not yet" if episode.succeeded else "failure"
        )
        judged = "WRONG" if verdict.wrongness >= DEFAULT_THRESHOLD else "right"
        name = episode.name.encode("ascii", "replace").decode()[-50:]  # the font has no more
        caption = (
            f"{name}\nframe {verdict.frame + 1} of {len(episode.features)}: {truth}\n"
            f"probability of success {verdict.probability:.2f}: {judged}"
        )
        sheet.paste(frame, (0, number * row))
        ImageDraw.Draw(sheet).text((width + 8, number * row + 4), caption, "black")
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()
